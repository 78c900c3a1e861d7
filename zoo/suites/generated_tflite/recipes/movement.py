"""Operators that reshape, join, cut and pad tensors, and compute nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...tflite_graph import schema
from ..sketch import ALL_DTYPES, INDICES, NUMBERS, Sketch
from ..templates import Outputs, recipe


@recipe("RESHAPE")
def reshape(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    shape, target = s.named(
        "to",
        "target",
        matrix=((3, 4, 5), [6, 10]),
        inferred=((3, 4, 5), [2, -1, 3]),
        flat=((3, 4, 5), [-1]),
        scalar=((1, 1), []),
        ones=((), [1, 1]),
    )
    x = s.data("x", shape)
    if s.flag("in_options", about="target"):
        return s.op(s.name, x, newShape=target)
    return s.op(s.name, x, s.setting("shape", target), newShape=target)


@recipe("SQUEEZE")
def squeeze(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.form("shape", {"": (1, 3, 1, 4, 1), "ones": (1, 1, 1, 1, 1)}))
    return s.op(s.name, x, squeezeDims=s.pick("axes", [2], [0, 4], [-1, -3], []))


@recipe("EXPAND_DIMS")
def expand_dims(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(0))
    axis = s.named("axis", first=0, last=len(x.shape), m1=-1, m2=-2, vector=[1])
    return s.op(s.name, x, s.setting("axis", axis, *INDICES))


@recipe("TRANSPOSE")
def transpose(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(1, 2, 5))
    axes = np.arange(len(x.shape))
    rolled = np.roll(axes, 1)
    order = s.named(
        "order", rolled=rolled, same=axes, reversed=axes[::-1], negative=rolled - axes.size
    )
    return s.op(s.name, x, s.setting("order", order))


@recipe("REVERSE_V2")
def reverse(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    axes = s.pick("axes", [0], [1], [-1], [1, 2])
    return s.op(s.name, s.data("x", s.shape(1)), s.setting("axes", axes))


@recipe("REVERSE_SEQUENCE")
def reverse_sequence(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    x = s.data("x", (3, 4, 5))
    batch, sequence = s.pick("axes", (0, 1), (1, 0), (0, 2), (2, 1))
    longest = x.shape[sequence]
    lengths = np.resize([2, longest, s.pick("shortest", 1, 0)], x.shape[batch])
    lengths_tensor = s.setting("lengths", lengths, *INDICES)
    return s.op(s.name, x, lengths_tensor, batchDim=batch, seqDim=sequence)


@recipe("CONCATENATION", crosses_int8=True)
def concatenation(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    first = s.data("x", s.shape(1, 5))
    axis = s.pick("axis", 0, 1, -1, -2)
    # Only the kernel for uint8 rescales.
    like = None if s.dtype == "uint8" and s.flag("own_scales") else first
    parts = [first]
    for number, size in enumerate(s.pick("others", [2], [], [1, 3])):
        shape = list(first.shape)
        shape[axis] = size
        parts.append(s.data(f"y{number}", shape, -2, 3, like))
    if s.flag("repeated"):
        parts.append(first)
    return s.op(s.name, *parts, axis=axis)


@recipe("PACK")
def pack(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    parts = [s.data("x", s.shape(0))]
    for number in range(s.pick("others", 1, 0, 2)):
        parts.append(s.data(f"y{number}", parts[0].shape, like=parts[0]))
    return s.op(s.name, *parts, valuesCount=len(parts), axis=s.pick("axis", 0, 2, 3, -1, -3))


@recipe("UNPACK")
def unpack(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(1))
    axis = s.pick("axis", 0, 1, -1)
    return s.many(s.name, [x], [s.dtype] * x.shape[axis], num=x.shape[axis], axis=axis)


@recipe("SPLIT")
def split(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    x = s.data("x", s.form("shape", {"": (6, 2, 4), "rank1": (6,)}))
    count = s.pick("parts", 2, 1, 3)
    axis = s.setting("axis", s.named("axis", first=0, second=1, m1=-1, vector=[0]))
    return s.many(s.name, [axis, x], [s.dtype] * count, numSplits=count)


@recipe("SPLIT_V")
def split_v(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    x = s.data("x", (5, 5, 5))
    sizes = s.pick("sizes", [2, 3], [5], [1, 3, 1], [1, -1, 2], [2, -1])
    inputs = [x, s.setting("sizes", sizes, *INDICES), s.setting("axis", s.pick("axis", 1, 0, -1))]
    return s.many(s.name, inputs, [s.dtype] * len(sizes), numSplits=len(sizes))


@recipe("SLICE")
def slice_(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(1, 5))
    shape = np.array(x.shape)
    begin = shape // 3
    size = s.named(
        "size", inner=(shape + 1) // 2, rest=shape - begin, open=shape * 0 - 1, one=shape // shape
    )
    dtype = s.form("index", {"": "int32", "index_int64": "int64"})
    return s.op(s.name, x, s.setting("begin", begin, dtype), s.setting("size", size, dtype))


# Slices of a tensor of shape (3, 4, 5), as NumPy spells them.
_SLICES: dict[str, Any] = {
    "inner": np.s_[1:3, 1:3, 2:4],
    "stepped": np.s_[0:3:2, 1:4:2, 0:5:3],
    "negative": np.s_[-2:-1, -3:4, 1:-1],
    "beyond": np.s_[-9:2, 1:9, 0:99],
    "backwards": np.s_[2:0:-1, 3:0:-2, -1:-5:-1],
    "backwards_beyond": np.s_[9:0:-1, 3:-9:-1, 4:1:-1],
    "open_begin": np.s_[:2, 1:3, :4],
    "open_end": np.s_[1:, 1:3, 2:],
    "open_backwards": np.s_[::-1, :1:-1, 3::-2],
    "fewer_axes": np.s_[1:3, 1:2],
    "shrunk": np.s_[1, 1:3, 2:4],
    "shrunk_last": np.s_[:, :, -1],
    "shrunk_all": np.s_[1, -2, 0],
    "new_axis": np.s_[1:3, None, 1:3, 2:4],
    "new_last_axis": np.s_[1:3, 1:3, 2:4, None],
    "new_and_shrunk": np.s_[None, 1, :, 2],
    "ellipsis": np.s_[..., 1:3],
    "inner_ellipsis": np.s_[1:, ..., 2],
    "ellipsis_and_new": np.s_[..., None, 1:3],
}


@recipe("STRIDED_SLICE")
def strided_slice(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    masks = dict.fromkeys(["begin", "end", "ellipsis", "newAxis", "shrinkAxis"], 0)
    rows = []  # of a begin, an end and a stride
    for axis, part in enumerate(s.named("slice", **_SLICES)):
        if isinstance(part, slice):
            # What a mask hides is not 0, so that it shows if it is read.
            begin = 1 if part.start is None else part.start
            end = 1 if part.stop is None else part.stop
            rows.append((begin, end, part.step or 1))
            masks["begin"] |= (part.start is None) << axis
            masks["end"] |= (part.stop is None) << axis
        elif isinstance(part, int):
            rows.append((part, part + 1, 1))
            masks["shrinkAxis"] |= 1 << axis
        else:
            rows.append((0, 0, 1))
            masks["newAxis" if part is None else "ellipsis"] |= 1 << axis
    begins, ends, strides = np.transpose(rows)
    is_offset = s.flag("offset")
    if is_offset:
        ends = ends - begins
    return s.op(
        s.name,
        s.data("x", (3, 4, 5)),
        s.setting("begin", begins),
        s.setting("end", ends),
        s.setting("strides", strides),
        offset=is_offset,
        **{f"{name}Mask": mask for name, mask in masks.items()},
    )


@recipe("PAD", "PADV2", "MIRROR_PAD")
def pad(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    x = s.data("x", s.form("shape", {"": (3, 4, 5), "rank1": (5,), "rank4": (2, 3, 4, 5)}))
    amounts = s.named(
        "amounts",
        uneven=[[1, 0], [2, 1], [0, 3], [1, 2]],
        last=[[0, 0], [0, 0], [2, 2]],
        none=[[0, 0]] * 3,
    )
    inputs = [x, s.setting("amounts", amounts[: len(x.shape)], *INDICES)]
    if s.name == "MIRROR_PAD":
        mode = s.pick("mode", "reflect", "symmetric")
        return s.op(s.name, *inputs, mode=getattr(schema.MirrorPadMode, mode.upper()))
    if s.name == "PADV2":
        value = np.full(s.pick("value", (), (1,)), 2.5, x.value.dtype)
        if s.form("value", {"": False, "value_fed": True}):
            inputs.append(s.fed("value", value, x.quantization))
        else:
            inputs.append(s.constant(value, x.quantization))
    return s.op(s.name, *inputs)


@recipe("DILATE")
def dilate(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int8", quantizes=False)
    x = s.data("x", s.form("shape", {"": (3, 4), "ones": (1, 1), "rank1": (5,)}))
    dilations = s.pick("dilations", (2, 3), (1, 2))[: len(x.shape)]
    return s.op(s.name, x, s.setting("dilations", dilations), s.setting("value", 7, s.dtype))


@recipe("TILE")
def tile(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(1))
    counts = s.pick("counts", (2, 1, 3), (1, 1, 1))[: len(x.shape)]
    return s.op(s.name, x, s.setting("counts", counts, *INDICES))


@recipe("BROADCAST_TO")
def broadcast_to(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.pick("from", (3, 1, 5), (5,), (), (3, 4, 5)))
    return s.op(s.name, x, s.setting("shape", (3, 4, 5), *INDICES))


@recipe("MATRIX_DIAG")
def matrix_diag(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64", "int8", quantizes=False)
    return s.op(s.name, s.data("x", s.shape(1)))


@recipe("MATRIX_SET_DIAG")
def matrix_set_diag(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    shape = s.named("matrix", square=(2, 4, 4), wide=(3, 5), tall=(2, 5, 3))
    x = s.data("x", shape)
    return s.op(s.name, x, s.data("diagonal", (*shape[:-2], min(shape[-2:])), like=x))
