"""What simplifiers remove, merge or fold."""

from __future__ import annotations

from typing import Callable

import numpy as np
from onnx.numpy_helper import from_array

from ..sketch import END, FLOATS, ML, Sketch, require
from .registry import pattern

_NUMBERS = (*FLOATS, "int32", "int64")


def _inside(s: Sketch, y: str) -> str:
    """By default adds a step after `y`, since a node that makes an output is seldom removed."""
    if s.flag("last"):
        return y
    return s.op("Abs", y)


@pattern
def neutral_operand(s: Sketch) -> str:
    s.typed(*_NUMBERS)
    shape = s.shape()
    operator = s.pick("by", "Add", "Sub", "Mul", "Div", "Pow")
    neutral = 0 if operator in ("Add", "Sub") else 1
    value = neutral + s.pick("off_by", 0, 1)
    operand = s.setting("operand", np.full(s.broadcast("operand", shape, "scalar"), value, s.dtype))
    return _inside(s, s.commuted(operator, s.data("x", shape, 1, 4), operand))


@pattern
def reciprocal_product(s: Sketch) -> str:
    s.typed(*_NUMBERS)
    shape = s.shape()
    one = np.full(s.broadcast("one", shape, "scalar"), s.pick("numerator", 1, 2), s.dtype)
    inverse = s.op("Div", s.setting("one", one), s.data("x", shape, 1, 4))
    s.takes_any_value = False
    return s.commuted("Mul", inverse, s.data("y", shape, -9, 9))


@pattern
def not_where(s: Sketch) -> list[str]:
    s.typed(*_NUMBERS)
    shape = s.shape()
    condition = s.data("condition", s.broadcast("condition", shape, "full"), dtype="bool")
    negated = s.op("Not", condition)
    x = s.data("x", shape)
    y = s.weights("y", s.broadcast("y", shape))
    outputs = [s.op("Where", negated, x, y)]
    if s.flag("used_twice"):
        outputs.append(s.op("Where", negated, y, x))
    return outputs


@pattern
def mask(s: Sketch) -> str:
    """Joins two conditions, one of which is known before the model runs."""
    s.typed(*_NUMBERS)
    x = s.data("x", (2, 3, 3))
    operator = s.pick("joined_by", "And", "Or", "Xor", "Equal")
    steps = s.op("Range", 0, s.op("Gather", s.op("Shape", x), 1), 1)
    comparison = s.pick("by", "LessOrEqual", "Less", "Equal")
    causal = s.op(comparison, steps, s.op("Unsqueeze", steps, [1]))
    given = s.cast(s.data("given", (2, 1, 3), 0, 1, "int64"), "bool")
    if s.flag("negated"):
        causal = s.op("Not", causal)
    if s.flag("starts_from_true"):
        causal = s.op(operator, np.array(True), causal)
    return s.op("Where", s.commuted(operator, causal, given), x, s.constant(-9, s.dtype))


@pattern
def cast_chain(s: Sketch) -> str:
    """Casts several times in a row. Some of these chains lose information, and must stay."""
    s.is_continuous = False
    first = s.typed(*_NUMBERS, "uint8", "bool")
    through = s.pick("through", "float16", "float32", "float64", "int32", "int8", "uint8", "bool")
    low = 0 if through == "uint8" else -6
    y = s.cast(s.data("x", s.shape(), low, 6), through)
    if again := s.pick("then", None, "float32", "int64", "bool"):
        y = s.cast(y, again)
    y = s.cast(y, s.pick("to", None, "float32", "int32", "bool") or first)
    if s.flag("last"):
        return y
    row = s.op("Unsqueeze", y, [0])
    return s.op("Concat", row, row, axis=0)


@pattern
def idle_step(s: Sketch) -> str:
    """Adds a step that does nothing. With the choice `changed`, it does something after all."""
    s.typed(*_NUMBERS)
    x = s.data("x", (1, 3, 4))
    changed = s.flag("changed")
    steps: dict[str, Callable[[], str]] = {
        "Expand": lambda: s.op(
            "Expand", x, s.setting("shape", [1, 1, 3, 4] if changed else [3, 1])
        ),
        "Slice": lambda: s.op("Slice", x, [0], s.setting("ends", [END]), [2], [1 + changed]),
        "Reshape": lambda: s.op(
            "Reshape", x, s.setting("shape", [0, 4, 3] if changed else [0, 3, -1])
        ),
        "Tile": lambda: s.op("Tile", x, s.setting("repeats", [1 + changed, 1, 1])),
        "Transpose": lambda: s.op("Transpose", x, perm=[1, 0, 2] if changed else [0, 1, 2]),
        "Pad": lambda: s.op("Pad", x, s.setting("pads", [0, 0, -changed, 0, 0, int(changed)])),
        "Concat": lambda: s.op("Concat", x, s.values("more", (int(changed), 3, 4)), axis=0),
        "Squeeze": lambda: s.op("Unsqueeze", s.op("Squeeze", x, [0]), [int(changed)]),
        "Identity": lambda: s.op("Identity", s.op("Identity", x) if changed else x),
        "Cast": lambda: s.cast(x, "int32" if changed else s.dtype),
        "Dropout": lambda: s.many("Dropout", 1 + changed, x)[0],
        "ReduceSum": lambda: s.op("ReduceSum", x, [int(changed)]),
    }
    s.is_continuous = False
    return _inside(s, s.named("of", **steps)())


@pattern
def relu_clip(s: Sketch) -> str:
    s.typed(*FLOATS, "int32", "int8")
    low = s.pick("min", -1, 0, 1, None, about="min")
    x = s.data("x", s.shape(), -8, 8)
    high = None if s.flag("no_max") else s.setting("max", 6, s.dtype)
    low_end = None if low is None else s.setting("min", low, s.dtype)
    if s.flag("clip_first"):
        return s.op("Relu", s.op("Clip", x, low_end, high))
    return s.op("Clip", s.op("Relu", x), low_end, high)


@pattern
def computed_reshape(s: Sketch) -> str:
    """Reshapes to a shape that is put together from sizes, as exporters do for `view`."""
    s.typed()
    x = s.data("x", s.named("shape", usual=(2, 3, 8), empty=(2, 0, 8), square=(4, 4, 8)))
    source = s.op("Shape", s.data("other", (3, 2, 1)) if s.flag("of_other") else x)

    def size(axis: int) -> str:
        if s.flag("sliced"):
            return s.op("Slice", source, [axis], [axis + 1])
        return s.op("Unsqueeze", s.op("Gather", source, axis), [0])

    first, second = s.pick("axes", (0, 1), (1, 0), (-3, -2))
    if s.flag("merged"):
        parts = [s.op("Mul", size(first), size(second))]
    else:
        parts = [size(first), size(second)]
    rest = s.setting("rest", s.pick("rest", [2, 4], [-1, 4], [8]))
    require(s.operands[x].value.size or -1 not in s.operands[rest].value)
    require(not s.flag("of_other") or s.operands[x].value.shape == (2, 3, 8))
    allowzero = 1 if s.flag("allowzero_1") or not s.operands[x].value.size else None
    return s.op("Reshape", x, s.op("Concat", *parts, rest, axis=0), allowzero=allowzero)


@pattern
def reshape_chain(s: Sketch) -> str:
    s.typed()
    is_empty = s.flag("empty")
    x = s.data("x", (2, 0 if is_empty else 3, 4))
    middle: Callable[[], str] = s.named(
        "through",
        Reshape=lambda: s.op("Reshape", x, [4, 0, 2]),
        Flatten=lambda: s.op("Flatten", x),
        Unsqueeze=lambda: s.op("Unsqueeze", x, [0]),
        Transpose=lambda: s.op("Transpose", x),
    )
    to = [0, 8] if is_empty else s.pick("to", [6, 4], [0, -1], [-1])
    return _inside(s, s.op("Reshape", middle(), s.setting("to", to), allowzero=int(is_empty)))


@pattern
def shape_of_result(s: Sketch) -> str:
    """Reads only the shape of a step's result, so that the step need not run."""
    s.typed()
    x = s.data("x", s.sizes(3))
    step: Callable[[], str] = s.named(
        "of",
        Cast=lambda: s.cast(x, "int32"),
        Transpose=lambda: s.op("Transpose", x, perm=[2, 0, 1]),
        Concat=lambda: s.op("Concat", x, x, axis=1),
        Slice=lambda: s.op("Slice", x, [-1], [-END], [1], [-2]),
    )
    sizes = s.op(
        "Shape", step(), start=s.pick("start", None, 1, -1), end=s.pick("end", None, -1, 9)
    )
    use = s.pick("then", None, "Div", "Mod", "Sub", "ReduceProd", "Max", "Equal", "Slice")
    if use is None:
        return sizes
    if use == "ReduceProd":
        return s.op(use, sizes)
    if use == "Slice":
        return s.op(use, sizes, [-1], [-END], [0], [-1])
    if s.flag("negated"):
        sizes = s.op("Neg", sizes)
    return s.op(use, sizes, s.setting("by", [3]))


@pattern
def parts(s: Sketch) -> list[str]:
    """Takes parts of a tensor with Gathers and Slices, which together may be one Split."""
    s.typed(*_NUMBERS)
    x = s.op("Neg", s.data("x", (3, 3, 3)))
    axis = s.pick("axis", 1, 0, -1)
    places = s.pick("places", [0, 1, 2], [2, 0, 1], [0, 1], [0, 1, 1], [0, 1, -1])
    by = s.pick("by", "scalars", "lists", "slices", "both", "strided")

    def part(place: int) -> str:
        if by in ("slices", "strided") or (by == "both" and place):
            step = 2 if by == "strided" else 1
            return s.op("Slice", x, [place], [place + 1 or END], [axis], [step])
        return s.op("Gather", x, [place] if by == "lists" else place, axis=axis)

    return list(map(part, places))


@pattern
def gather_range(s: Sketch) -> str:
    s.typed(*_NUMBERS)
    start, limit, delta = s.pick("range", (1, 4, 1), (0, 5, 2), (3, 0, -1), (-3, 0, 1), (-2, 2, 1))
    places = s.op("Range", start, s.setting("limit", limit), delta)
    return s.op("Gather", s.data("x", (5, 5)), places, axis=s.pick("axis", None, -1))


@pattern
def rejoined(s: Sketch) -> str:
    s.typed(*_NUMBERS)
    x = s.data("x", (1, 2, 4, 4))
    how = s.pick("cut_by", "Split", "Slice", "strides")
    if how == "Split":
        pieces = s.many("Split", 2, x, s.setting("sizes", [2, 2]), axis=2)
    elif how == "Slice":
        pieces = [s.op("Slice", x, [start], [start + 2], [2]) for start in (0, 2)]
    else:
        corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
        if s.flag("columns_first"):
            corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
        pieces = [s.op("Slice", x, corner, [END] * 2, [2, 3], [2, 2]) for corner in corners]
    usual_axis = 1 if how == "strides" else 2
    axis = s.pick("axis", None, 3, -2) or usual_axis
    if s.flag("reversed"):
        pieces.reverse()
    return _inside(s, s.op("Concat", *pieces, axis=axis))


def _looked_up(s: Sketch, word: str) -> str:
    """Gives `word` a number wherever an input has it, through attributes that are tensors."""
    s.needs(4, ML)
    y = s.op(
        f"{ML}.LabelEncoder",
        s.data("words", (3, 3), dtype="object"),
        keys_tensor=from_array(np.array([word], object)),
        values_tensor=from_array(np.array([2], np.float32)),
        default_tensor=from_array(np.array([-1], np.float32)),
    )
    return s.cast(y, s.dtype)


@pattern
def common_subexpression(s: Sketch) -> str:
    """Adds two nodes that are equal, or that differ in one detail."""
    s.typed()
    x = s.data("x", (3, 3))
    y = s.data("y", (3, 3))
    second_version = int(s.flag("differing"))
    for kind in ("tensor_attribute", "string_tensor_attribute"):
        s.together("differing", f"in_{kind}")
    # Each function builds version 0 or version 1 of its node.
    make: Callable[[int], str] = s.named(
        "in",
        float_attribute=lambda i: s.op("LeakyRelu", x, alpha=0.25 + i / 2),
        integer_attribute=lambda i: s.op("Softmax", x, axis=i),
        list_attribute=lambda i: s.op("Transpose", x, perm=[i, 1 - i]),
        text_attribute=lambda i: s.op("Pad", x, [1, 0, -1, 0], mode=("edge", "reflect")[i]),
        order=lambda i: s.op("Sub", y, x) if i else s.op("Sub", x, y),
        left_out_input=lambda i: s.op("Clip", x, None, 1.0) if i else s.op("Clip", x, 1.0),
        constant=lambda i: s.op("Mul", x, 1.5 + i),
        constant_shape=lambda i: s.op(
            "Mul", x, np.array([1, 2, 3], s.dtype).reshape(1 + 2 * i, -1)
        ),
        sign_of_zero=lambda i: s.op("Tanh", s.op("Div", x, (0.0, -0.0)[i])),
        output=lambda i: s.many("Split", 3, x)[i],
        tensor_attribute=lambda i: s.op(
            "ConstantOfShape", s.op("Shape", x), value=from_array(np.array([1.5 + i], s.dtype))
        ),
        string_tensor_attribute=lambda i: _looked_up(s, ("ant", "Bee")[i]),
    )
    s.is_continuous = False
    return s.op("Add", make(0), s.op("Mul", make(second_version), y))


@pattern
def transposed_reduction(s: Sketch) -> str:
    s.typed()
    x = s.op("Transpose", s.data("x", s.sizes(4)), perm=s.pick("perm", [0, 2, 3, 1], [3, 2, 1, 0]))
    operator = s.pick("by", "ReduceMean", "ReduceMax", "ReduceSum", "ArgMax")
    axes = s.pick("axes", [1, 2], [-1], [2, 0])
    keepdims = s.pick("keepdims", 1, 0)
    s.is_continuous = operator != "ArgMax"
    if operator == "ArgMax":
        axes = axes[:1]
        y = s.op(operator, x, axis=axes[0], keepdims=keepdims)
    elif operator == "ReduceSum":
        y = s.op(operator, x, s.setting("axes", axes), keepdims=keepdims)
    else:
        y = s.op(operator, x, axes=axes, keepdims=keepdims)
    rank = 4 if keepdims else 4 - len(axes)
    return s.op("Transpose", y, perm=[0, rank - 1, *range(1, rank - 1)])


@pattern
def label_encoders(s: Sketch) -> str:
    s.needs(2, ML)
    s.is_continuous = False
    x = s.fed("x", np.array([1, 2, 3, 4]))
    kind = s.named("through", int64s="int64", strings="string")
    middle: list[object] = [5, 6, 7] if kind == "int64" else ["a", "b", "c"]
    first = {"keys_int64s": [1, 2, 3], f"values_{kind}s": middle}
    if not s.flag("no_default"):
        first[f"default_{kind}"] = middle[0]
    y = s.declare(s.op(f"{ML}.LabelEncoder", x, **first), 1, "object" if kind == "string" else kind)
    second = {f"keys_{kind}s": middle[:2], "values_int64s": [8, 9], "default_int64": 11}
    return s.declare(s.op(f"{ML}.LabelEncoder", y, **second), 1, "int64")
