"""Arithmetic on sizes, which frontends do while they import, on numbers or on symbols."""

from __future__ import annotations

from typing import Callable

import numpy as np
from onnx import numpy_helper

from ..sketch import END, Sketch, require
from .registry import pattern

_SHAPE = (2, 7, 4)


def _data(s: Sketch) -> str:
    s.cross("symbolic")
    s.is_continuous = False
    return s.data("x", _SHAPE)


@pattern
def size_arithmetic(s: Sketch) -> str:
    """Computes a number from one size, or from two."""
    shape = s.op("Shape", _data(s))
    size = s.op("Gather", shape, s.pick("axis", 1, -2))
    operator = s.pick("by", "Mul", "Add", "Sub", "Div", "Mod", "Pow", "Max", "Min", "Equal", "Less")
    others: dict[str, Callable[[], object]] = {
        "number": lambda: 3,
        "size": lambda: s.op("Gather", shape, 2),
        "list": lambda: [3],
    }
    other = s.named("with", **others)()
    if s.flag("negated"):  # Division rounds towards zero, and a remainder has the divisor's sign.
        size = s.op("Neg", size)
    s.cross("negated", "with_size")
    s.together("negated", "by_Div", "symbolic")
    s.together("with_size", "by_Div", "symbolic")
    if dtype := s.pick("cast_to", None, "int32", "float32"):
        require(other == 3)
        size = s.cast(size, dtype)
        other = np.array(3, dtype)
    s.together("cast_to_float32", "by_Div")
    require(operator != "Pow" or "swapped" not in s.choices.taken)
    result = s.commuted(operator, size, other)
    if dtype or operator in ("Equal", "Less"):
        return s.cast(result, "int64")  # A compiler may return a bare number, which has no dtype.
    return result


@pattern
def shape_arithmetic(s: Sketch) -> str:
    """Applies one operator to a whole shape."""
    shape = s.op("Shape", _data(s))

    def first() -> str:
        return s.op("Slice", shape, [0], [1])

    steps: dict[str, Callable[[], str]] = {
        "Gather": lambda: s.op("Gather", shape, [2, 0]),
        "Gather_one": lambda: s.op("Gather", shape, [1]),
        "Gather_negative": lambda: s.op("Gather", shape, [-1, 0]),
        "Gather_matrix": lambda: s.op("Gather", shape, [[0, 1], [2, -1]]),
        "Gather_fed": lambda: s.op("Gather", shape, s.fed("index", np.array(-2))),
        "Slice": lambda: s.op("Slice", shape, [1], [END]),
        "Slice_negative": lambda: s.op("Slice", shape, [-2], [-1], [-1]),
        "Slice_reversed": lambda: s.op("Slice", shape, [-1], [-END], [0], [-2]),
        "Slice_empty": lambda: s.op("Slice", shape, [2], [1]),
        "Squeeze": lambda: s.op("Squeeze", first(), [0]),
        "Squeeze_all": lambda: s.op("Squeeze", first()),
        "Squeeze_nothing": lambda: s.op("Squeeze", shape),
        "Unsqueeze": lambda: s.op("Unsqueeze", shape, [0]),
        "Unsqueeze_size": lambda: s.op("Unsqueeze", s.op("Gather", shape, 1), [-1]),
        "Reshape": lambda: s.op("Reshape", shape, [-1]),
        "Reshape_matrix": lambda: s.op("Reshape", shape, [1, 3]),
        "Concat": lambda: s.op("Concat", [-1], shape, first(), axis=0),
        "Concat_fed": lambda: s.op("Concat", shape, s.fed("more", np.array([5])), axis=0),
        "Cast": lambda: s.cast(shape, "int32"),
        "Cast_float": lambda: s.cast(shape, "float32"),
        "Shape": lambda: s.op("Shape", shape),
        "Size": lambda: s.op("Size", shape),
        "Split": lambda: s.many("Split", 3, shape)[1],
        "Identity": lambda: s.op("Identity", shape),
        "Mul": lambda: s.op("Mul", shape, [1, 2, 3]),
        "ReduceProd": lambda: s.op("ReduceProd", shape, keepdims=0),
        "Equal": lambda: s.op("Equal", shape, [-1, 7, -1]),
        "Equal_scalar": lambda: s.op("Equal", shape, 7),
        "Where": lambda: s.op("Where", np.array([True, False, True]), shape, [1, 1, 1]),
    }
    return s.named("by", **steps)()


@pattern
def sized_by_shape(s: Sketch) -> str:
    """Makes a tensor whose sizes are those of another, and adds to it so that they are needed."""
    x = _data(s)
    shape = s.op("Shape", x)

    def size(axis: int) -> str:
        return s.op("Gather", shape, axis)

    def listed(*sizes: str | int) -> str:
        parts = [s.op("Unsqueeze", n, [0]) if isinstance(n, str) else [n] for n in sizes]
        return s.op("Concat", *parts, axis=0)

    def expanded_as_exported() -> str:
        """PyTorch's `expand` takes -1 for a size that stays, and its exporter puts 1 there."""
        wanted = listed(size(0), -1, size(2))
        is_kept = s.op("Equal", wanted, [-1, -1, -1])
        return s.op("Expand", s.weights("w", (1, 7, 1)), s.op("Where", is_kept, [1, 1, 1], wanted))

    def half() -> str:
        return listed(s.op("Div", size(2), 2))

    fill = numpy_helper.from_array(np.array([1.5], np.float32))
    steps: dict[str, Callable[[], str]] = {
        "ConstantOfShape": lambda: s.op("ConstantOfShape", shape, value=fill),
        "ConstantOfShape_row": lambda: s.op("ConstantOfShape", listed(size(2)), value=fill),
        "Expand": lambda: s.op("Expand", s.weights("w", (1, 1)), shape),
        "Expand_rank": lambda: s.op("Expand", x, listed(1, size(0), size(1), size(2))),
        "Expand_exported": expanded_as_exported,
        "Reshape": lambda: s.op("Reshape", s.op("Flatten", x, axis=2), shape),
        "Reshape_product": lambda: s.op("Reshape", x, listed(s.op("Mul", size(0), size(1)), -1)),
        "Range": lambda: s.cast(s.op("Range", 0, size(2), 1), "float32"),
        "Range_falling": lambda: s.cast(s.op("Range", size(2), 0, -1), "float32"),
        "Slice": lambda: s.op("Slice", s.weights("w", (9, 4)), [0], listed(size(1)), [0]),
        "Slice_half": lambda: s.op("Slice", x, half(), [END], [2]),
        "Slice_fed": lambda: s.op("Slice", x, s.fed("starts", np.array([1])), half(), [2]),
        "Tile": lambda: s.op("Tile", s.weights("w", (1, 1)), listed(size(1), size(2))),
        "scale": lambda: s.op("Div", x, s.op("Sqrt", s.cast(size(2), "float32"))),
    }
    y = s.named("by", **steps)()
    return s.op("Add", y, y)


@pattern
def after_unknown_sizes(s: Sketch) -> str:
    """Goes on from a tensor whose sizes depend on values, so that only its rank is known."""
    s.is_continuous = False
    x = s.data("x", _SHAPE)
    sources: dict[str, Callable[[], str]] = {
        "Slice": lambda: s.op("Slice", x, [1], s.fed("ends", np.array([4])), [1]),
        "Compress": lambda: s.op("Compress", x, s.fed("kept", np.arange(7) % 2 == 1), axis=1),
    }
    y = s.named("of", **sources)()
    s.cross("of_Compress")
    steps: dict[str, Callable[[], str]] = {
        "Shape": lambda: s.op("Shape", y),
        "Shape_part": lambda: s.op("Shape", y, start=1, end=-1),
        "size": lambda: s.op("Gather", s.op("Shape", y), 1),
        "Size": lambda: s.op("Size", y),
        "ConstantOfShape": lambda: s.op("ConstantOfShape", s.op("Shape", y)),
        "Add": lambda: s.op("Add", y, y),
        "Softmax": lambda: s.op("Softmax", y, axis=1),
        "ReduceSum": lambda: s.op("ReduceSum", y, [1]),
        "Gather": lambda: s.op("Gather", y, -1, axis=1),
        "Concat": lambda: s.op("Concat", y, x, axis=1),
        "Unsqueeze": lambda: s.op("Unsqueeze", y, [0]),
    }
    return s.named("then", **steps)()
