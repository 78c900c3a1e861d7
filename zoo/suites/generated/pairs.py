"""Each common step after each other one, for the fusions that no pattern foresees."""

from __future__ import annotations

from functools import partial
from typing import Callable

from .sketch import Sketch
from .writing import Template

_SHAPE = (2, 4, 4, 4)
_ONES = [1.0] * 4


def _batch_norm(s: Sketch, x: str, n: int) -> str:
    # The letters stand for scale, bias, mean and variance.
    operands = [s.weights(f"{letter}{n}", [4], low=0.5) for letter in "sbmv"]
    return s.op("BatchNormalization", x, *operands)


# Each step keeps the shape of `x` and takes any value. `n` tells the operands of two steps apart.
_STEPS: dict[str, Callable[[Sketch, str, int], str]] = {
    "Add": lambda s, x, n: s.op("Add", x, s.weights(f"w{n}", (4, 1, 1))),
    "Mul": lambda s, x, n: s.op("Mul", x, s.weights(f"w{n}", ())),
    "Sub": lambda s, x, n: s.op("Sub", s.weights(f"w{n}", [4]), x),
    "Div": lambda s, x, n: s.op("Div", x, s.weights(f"w{n}", [4], low=0.7)),
    "Max": lambda s, x, n: s.op("Max", x, s.data(f"y{n}", _SHAPE)),
    "Neg": lambda s, x, n: s.op("Neg", x),
    "Relu": lambda s, x, n: s.op("Relu", x),
    "Sigmoid": lambda s, x, n: s.op("Sigmoid", x),
    "Clip": lambda s, x, n: s.op("Clip", x, -1.0 - n, 1.5),
    "Softmax": lambda s, x, n: s.op("Softmax", x, axis=1),
    "MatMul": lambda s, x, n: s.op("MatMul", x, s.weights(f"w{n}", (4, 4), 4)),
    "Conv": lambda s, x, n: s.op("Conv", x, s.weights(f"w{n}", (4, 4, 3, 3), 36), pads=[1] * 4),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": lambda s, x, n: s.op("LayerNormalization", x, _ONES, epsilon=0.1),
    "MaxPool": lambda s, x, n: s.op("MaxPool", x, kernel_shape=[2, 2], pads=[0, 0, 1, 1]),
    "AveragePool": lambda s, x, n: s.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
    "Transpose": lambda s, x, n: s.op("Transpose", x, perm=[0, 2, 3, 1]),
    "Reshape": lambda s, x, n: s.op("Reshape", s.op("Flatten", x, axis=2), _SHAPE),
    "Pad": lambda s, x, n: s.op("Pad", x, [0, 0, 1, 0, 0, 0, -1, 0]),
    "Slice": lambda s, x, n: s.op("Slice", x, [-1], [-9], [2], [-1]),
    "Gather": lambda s, x, n: s.op("Gather", x, [1, 3, 3, 0], axis=1),
    "Concat": lambda s, x, n: s.op("Concat", *s.many("Split", 2, x, axis=3)[::-1], axis=3),
    "ReduceSum": lambda s, x, n: s.op("Expand", s.op("ReduceSum", x, [2]), _SHAPE),
    "Where": lambda s, x, n: s.op("Where", s.data(f"y{n}", (4, 4), dtype="bool"), x, 0.5),
    "CumSum": lambda s, x, n: s.op("CumSum", x, 3),
}


def _build(first: str, second: str, s: Sketch) -> str:
    s.typed()
    x = s.data("x", _SHAPE)
    between = _STEPS[first](s, x, 0)
    return _STEPS[second](s, between, 1)


def pair_templates() -> list[Template]:
    templates = []
    for first in _STEPS:
        for second in _STEPS:
            templates.append(Template(f"{first}_{second}", partial(_build, first, second), "pair"))
    return templates
