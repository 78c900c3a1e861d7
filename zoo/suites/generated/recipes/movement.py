"""Operators that move, pick or repeat elements."""

from __future__ import annotations

import math

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import END, Sketch, require


@recipe("Reshape")
def reshape(s: Sketch) -> Call:
    shape = s.shape()
    size = math.prod(shape)
    to = s.named(
        "to",
        flat=[size],
        inferred=[-1, 1],
        copied=[0, -1],
        same=list(shape),
        reversed=list(shape[::-1]),
        copied_inside=[-1, 0, 1],
        scalar=[],
    )
    s.together("ones", "to_scalar")
    s.together("empty", "to_reversed")
    s.together("empty", "to_reversed", "folded")
    allowzero = 1 if s.flag("allowzero_1") or not size else None
    require(size or -1 not in to)
    require(to or size == 1)
    require(to != [-1, 0, 1] or len(shape) > 1)
    return call(s.data("x", shape), shape=np.array(to, np.int64), allowzero=allowzero)


@recipe("Flatten")
def flatten(s: Sketch) -> Call:
    return call(s.data("x", s.shape(least=1)), axis=s.pick("axis", None, 0, 2, 3, -1, -3))


@recipe("Squeeze")
def squeeze(s: Sketch) -> Call:
    shape = (1, *s.shape(2), 1)
    s.cross("opset11")
    axes = s.pick("axes", [0], [-1], [0, -1], [3, 0], None)
    if axes == [3, 0]:
        s.needs(11)  # Before, onnx inferred the shape only for axes in order.
    return call(s.data("x", shape), axes=axes)


@recipe("Unsqueeze")
def unsqueeze(s: Sketch) -> Call:
    return call(s.data("x", s.shape()), axes=s.pick("axes", [0], [-1], [2], [3, 0], [-1, -4]))


@recipe("Transpose")
def transpose(s: Sketch) -> Call:
    shape = s.shape()
    axes = list(range(len(shape)))
    perm = s.named(
        "perm", rolled=axes[1:] + axes[:1], default=None, identity=axes, reversed=axes[::-1]
    )
    return call(s.data("x", shape), perm=perm or None)


@recipe("Concat")
def concat(s: Sketch) -> Call:
    shape = s.shape(least=1)
    axis = s.pick("axis", 0, 1, -1)
    require(axis < len(shape))
    inputs = []
    for index, size in enumerate(s.named("parts", two=[2, 1], one=[2], with_empty=[2, 0, 3])):
        part_shape = list(shape)
        part_shape[axis] = size
        inputs.append(s.data(f"x{index}", part_shape))
    if s.flag("same_operand"):
        inputs = [inputs[0], inputs[0]]
    return call(*inputs, axis=axis)


@recipe("Split")
def split(s: Sketch) -> Call:
    shape = list(s.shape(least=1, empty=False))
    axis = s.pick("axis", None, 1, -1)
    require((axis or 0) < len(shape))
    length, sizes = s.named(
        "parts",
        given=(6, [1, 3, 2]),
        with_empty=(6, [4, 0, 2]),
        even=(6, None),
        uneven=(7, None),
        one=(6, [6]),
    )
    s.cross("axis_m1")
    shape[axis or 0] = length
    num_outputs = None
    if sizes is None and (length % 3 or s.opsets[""] >= 18):
        num_outputs = 3
    wanted = call(s.data("x", shape), split=sizes, axis=axis, num_outputs=num_outputs)
    return wanted._replace(outputs=len(sizes) if sizes else 3, kept=("split",))


@recipe("Slice")
def slice_(s: Sketch) -> Call:
    shape = s.shape(least=1)
    starts, ends, steps = s.named(
        "range",
        inner=([1], [3], None),
        to_end=([-2], [END], [1]),
        whole=([0], [END], None),
        strided=([0], [END], [2]),
        reversed=([-1], [-END], [-1]),
        beyond=([9], [99], None),
        two_axes=([1, 0], [END, -1], [1, 2]),
        from_end=([-2], [-1], None),
        before_start=([-99], [2], None),
        crossed=([2], [1], None),
        reversed_inner=([-1], [0], [-1]),
        reversed_strided=([99], [-99], [-2]),
        reversed_empty=([0], [1], [-1]),
    )
    axes = [s.pick("axis", 0, -1), 1][: len(starts)]
    s.cross("axis_m1")
    s.together("int32_indices", "all_fed")
    s.together("int32_indices", "ends_fed")
    return call(s.data("x", shape), starts=starts, ends=ends, axes=axes, steps=steps)


@recipe("Pad")
def pad(s: Sketch) -> Call:
    mode = s.pick("mode", None, "reflect", "edge", "wrap")
    shape = s.shape(least=1, empty=not mode)
    require(s.dtype != "object" and (min(shape) > 1 or mode != "reflect"))
    if mode == "wrap":
        s.needs(19)
    before, after = s.named("pads", both=(1, 1), one_side=(0, 1), zero=(0, 0), negative=(-1, 1))
    require(before >= 0 or min(shape) > 1)
    axes = [-1] if s.flag("axes") else None
    if not axes and s.flag("two_axes"):
        require(len(shape) > 1)
        axes = [-1, 0]
    padded = len(axes or shape)
    pads = [before] * padded + [after] * padded
    if s.flag("uneven_pads"):
        require(before >= 0)
        pads[0] = pads[-1] = 0
        if mode != "reflect":  # That mode cannot reach further than the axis does.
            pads[padded - 1] = 6
    s.cross("uneven_pads", "opset19")
    is_left_out = s.opsets[""] < 11 and s.flag("no_value")  # It was an attribute.
    return call(
        s.data("x", shape),
        pads=pads,
        constant_value=None if is_left_out else np.array(1, s.dtype),
        mode=mode,
        axes=axes,
    )._replace(kept=("axes",))


@recipe("CenterCropPad")
def center(s: Sketch) -> Call:
    axes = s.pick("axes", None, [0, -1])
    require(not s.form("indices", {"": False, "int32_indices": True}))  # Its body takes none.
    return call(s.data("x", (4, 5, 3)), [2, 8] if axes else [7, 2, 3], axes=axes)


@recipe("Expand")
def expand(s: Sketch) -> Call:
    shape = s.shape(2)
    to = s.named(
        "to",
        wider=[2, *shape, 3],
        same=[*shape, 1],
        ones=[1],
        empty=[0],
        higher_rank=[1, *shape, 1],
        both_ways=[2, *[1] * len(shape), 3],
        lower_rank=[3],
    )
    s.cross("shape_of_sizes")
    return call(s.data("x", (*shape, 1)), to)


@recipe("Tile")
def tile(s: Sketch) -> Call:
    shape = s.shape(least=1)
    first, last = s.named("repeats", both=(2, 3), none=(1, 1), first=(2, 1), zero=(1, 0))
    repeats = [1] * len(shape)
    repeats[0] = first
    repeats[-1] = last
    if s.opsets[""] < 6:  # It took one count and one axis, in the dtype of the data.
        require("float" in s.dtype)
        return call(s.data("x", shape), float(first), 0.0)
    return call(s.data("x", shape), repeats)


def _indices(s: Sketch, values: np.ndarray[tuple[int, ...], np.dtype[np.int64]], size: int) -> str:
    if s.template == "Gather":
        s.cross("negative_indices")
    s.together("negative_indices", "int32_indices")
    if s.flag("negative_indices"):
        s.needs(11)
        values = np.asarray(values - size)
    return s.setting("indices", values)


@recipe("Gather")
def gather(s: Sketch) -> Call:
    shape = s.shape(least=1, empty=False)
    axis = s.pick("axis", None, 1, -1)
    require((axis or 0) < len(shape))
    size = shape[axis or 0]
    taken = s.named("indices", list=(3,), scalar=(), matrix=(2, 2), empty=(0,))
    indices = _indices(s, s.values("indices", taken, 0, size - 1, "int64"), size)
    return call(s.data("x", shape), indices, axis=axis)


@recipe("GatherElements Scatter ScatterElements")
def by_elements(s: Sketch) -> Call:
    shape = s.shape(least=1, empty=False)
    axis = s.pick("axis", None, 1, -1)
    along = axis or 0
    require(along < len(shape))
    # No place is written twice, as the order of writes is free.
    order = np.argsort(s.values("indices", shape, dtype="float64"), along).astype(np.int64)
    places = order.take(range(max(shape[along] - 1, 1)), along)
    if s.flag("fewer_indices"):  # along the other axes too
        places = places[tuple(slice(max(size - 1, 1)) for size in places.shape)]
    operands = s.data("x", shape), _indices(s, places, shape[along])
    if s.template == "GatherElements":
        return call(*operands, axis=axis)
    reduction = None if s.template == "Scatter" else _reduction(s)
    if reduction and s.flag("repeated_indices"):
        s.operands["indices"].value = s.operands["indices"].value // 2
    return call(*operands, s.data("updates", places.shape), axis=axis, reduction=reduction)


def _reduction(s: Sketch) -> str | None:
    reduction = s.pick("reduction", None, "add", "mul", "max", "min")
    if reduction in ("max", "min"):
        s.needs(18)
    return reduction


@recipe("GatherND ScatterND")
def by_coordinates(s: Sketch) -> Call:
    x = s.data("x", (3, 3, 4))
    depth = s.pick("depth", 2, 1, 3)
    places = np.array([[0, 2, 1], [2, 0, 0], [1, 1, 2]])[:, :depth]
    if s.template == "GatherND":
        return call(x, _indices(s, places, 3), batch_dims=s.pick("batch_dims", None, 1))
    updates = s.data("updates", (3, *(3, 3, 4)[depth:]))
    reduction = _reduction(s)
    if reduction and s.flag("repeated_indices"):
        places[2] = places[0]
    return call(x, _indices(s, places, 3), updates, reduction=reduction)


@recipe("TensorScatter")
def tensor_scatter(s: Sketch) -> Call:
    mode = s.pick("mode", None, "circular")
    axis = s.pick("axis", None, 1)
    update = s.data("update", (2, 2, 4, 3) if axis else (2, 4, 2, 3))
    return call(s.data("cache", (2, 4, 4, 3)), update, [3 if mode else 2, 0], mode=mode, axis=axis)


@recipe("Compress")
def compress(s: Sketch) -> Call:
    kept = s.named("condition", some=[False, True], none=[False, False])
    x = s.data("x", s.sizes(3))
    axis = s.pick("axis", 0, -1, None)
    return call(x, np.array(kept), axis=axis)._replace(ranks=(1 if axis is None else 3,))


@recipe("DepthToSpace SpaceToDepth")
def blocks(s: Sketch) -> Call:
    size = s.pick("blocksize", 2, 3, 1)
    is_deep = s.template == "DepthToSpace"
    shape = (2, 2 * size * size, 2, 3) if is_deep else (2, 2, 2 * size, 3 * size)
    return call(s.data("x", shape), blocksize=size, mode=s.pick("mode", None, "CRD"))


@recipe("ReverseSequence")
def reverse_sequence(s: Sketch) -> Call:
    batch, time = (0, 1) if s.flag("batch_first") else (None, None)
    lengths = s.named("lengths", mixed=[1, 4, 2, 3], full=[4] * 4, with_zero=[0, 4, 2, 1])
    return call(s.data("x", (4, 4, 2)), lengths, batch_axis=batch, time_axis=time)


@recipe("Trilu")
def triangle(s: Sketch) -> Call:
    return call(s.data("x", s.shape(least=2)), s.pick("k", 1, -1, 9, -9))


@recipe("OneHot", typed_by=2)
def one_hot(s: Sketch) -> Call:
    s.is_continuous = False
    negative = s.flag("negative_indices")
    if negative:
        s.needs(11)
    dtype = s.pick("indices", "int64", "int32", "float32")
    values = s.values("indices", s.shape(2, least=1), -4 if negative else 0, 3, "int64")
    indices = s.fed("indices", values.astype(dtype))
    return call(indices, 4, s.weights("values", [2], 1, 0, 3), axis=s.pick("axis", None, 0, 1, -2))


@recipe("Shape")
def shape_of(s: Sketch) -> Call:
    x = s.data("x", s.shape())
    s.cross("start_1")
    start = s.pick("start", None, 1, -1, 9, -9)
    return call(x, start=start, end=s.pick("end", None, 1, -1, 0, 9))


@recipe("Size")
def size_of(s: Sketch) -> Call:
    return call(s.data("x", s.shape()))
