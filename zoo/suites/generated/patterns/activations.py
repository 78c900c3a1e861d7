"""Activations, spelled out in primitives."""

from __future__ import annotations

import numpy as np

from ..sketch import Sketch
from .registry import pattern


def _biased(s: Sketch, shape: tuple[int, ...]) -> str:
    x = s.data("x", shape)
    if not s.flag("biased"):
        return x
    return s.commuted("Add", x, s.weights("bias", s.broadcast("bias", shape)))


def _near(s: Sketch, name: str, value: float) -> str:
    """Adds the constant that a fusion looks for, or else another value, or another shape."""
    options = {"usual": value, "other": value * 1.25, "size1": [value], "rank4": [[[[value]]]]}
    return s.setting(name, s.named(name, name, **options))


def _gated_half(s: Sketch, x: str, odd: str) -> str:
    """Computes `x * (odd + 1) / 2`, with the multiplications in any order."""
    gate = s.commuted("Add", odd, _near(s, "one", 1.0))
    half = _near(s, "half", 0.5)
    order = s.pick("halves", "last", "data", "gate")
    if order == "last":
        return s.commuted("Mul", s.commuted("Mul", x, gate), half)
    first, second = (x, gate) if order == "data" else (gate, x)
    return s.commuted("Mul", s.commuted("Mul", first, half), second)


@pattern
def gelu_erf(s: Sketch) -> str:
    s.typed("float32", "float16")
    if s.flag("opset20"):
        s.needs(20)
    x = _biased(s, s.shape())
    if s.flag("multiplies"):
        scaled = s.op("Mul", x, _near(s, "root", 0.7071067811865476))
    else:
        scaled = s.op("Div", x, _near(s, "root", 1.4142135623730951))
    return _gated_half(s, x, s.op("Erf", scaled))


@pattern
def gelu_tanh(s: Sketch) -> str:
    s.typed()
    x = _biased(s, s.shape())
    factor = _near(s, "factor", 0.044715)
    root = _near(s, "root", 0.7978845608028654)
    if s.flag("factored"):
        sum_ = s.op("Add", s.op("Mul", s.op("Mul", x, factor), x), 1.0)
        inner = s.op("Mul", s.op("Mul", x, root), sum_)
    else:
        cube = s.op("Pow", x, s.setting("exponent", s.pick("exponent", 3.0, 2.0)))
        inner = s.commuted("Mul", s.commuted("Add", x, s.commuted("Mul", cube, factor)), root)
    return _gated_half(s, x, s.op("Tanh", inner))


@pattern
def bias_gelu(s: Sketch) -> str:
    s.typed("float32", "float16")
    s.needs(20)
    shape = s.shape(least=1)
    y = s.commuted("Add", s.data("x", shape), s.weights("bias", s.broadcast("bias", shape)))
    return s.op("Gelu", y, approximate=s.pick("approximate", None, "tanh"))


@pattern
def swish(s: Sketch) -> str:
    s.typed()
    shape = s.shape()
    x = s.data("x", shape)
    alpha = s.pick("alpha", None, 1.702, -0.5)
    scaled = x
    if alpha:
        factor = np.full(s.broadcast("alpha", shape, "scalar"), alpha, s.dtype)
        scaled = s.commuted("Mul", x, s.setting("alpha", factor))
    gate = s.op("Sigmoid", scaled)
    gated = s.data("other", shape) if s.flag("gates_other") else x
    y = s.commuted("Mul", gated, gate)
    if s.flag("glu"):
        return s.op("Mul", y, s.data("up", shape))
    return y


@pattern
def hard_swish(s: Sketch) -> str:
    s.typed()
    x = s.data("x", s.shape(), -5, 5)
    if s.flag("hard_sigmoid"):
        return s.commuted("Mul", x, s.op("HardSigmoid", x, alpha=s.pick("alpha", 1 / 6, None)))
    gate = s.op("Clip", s.commuted("Add", x, _near(s, "three", 3.0)), 0.0, 6.0)
    return s.op("Div", s.commuted("Mul", x, gate), _near(s, "six", 6.0))


@pattern
def softmax(s: Sketch) -> str:
    s.typed()
    x = s.data("x", s.shape(least=1, empty=False))
    axis = s.pick("axis", -1, 0)
    if not s.flag("unshifted"):
        x = s.op("Sub", x, s.op("ReduceMax", x, axes=[axis]))
    powers = s.op("Exp", x)
    y = s.op("Div", powers, s.op("ReduceSum", powers, [axis]))
    if s.flag("logarithm"):
        return s.op("Log", y)
    return y


@pattern
def bias_softmax(s: Sketch) -> str:
    s.typed()
    shape = s.shape(4, least=1)
    y = s.commuted("Add", s.data("x", shape), s.weights("bias", s.broadcast("bias", shape)))
    y = s.op("Softmax", y, axis=s.pick("axis", None, 0, 1))
    if s.flag("logarithm"):
        return s.op("Log", y)
    return y


@pattern
def bias_dropout(s: Sketch) -> str:
    s.typed()
    shape = s.shape(least=1)
    y = s.commuted("Add", s.data("x", shape), s.weights("bias", s.broadcast("bias", shape)))
    y = s.op("Dropout", y, None if s.flag("no_ratio") else np.float32(0.25))
    if s.flag("no_residual"):
        return y
    return s.op("Add", y, s.data("residual", shape))
