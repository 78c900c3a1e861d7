"""Small statically quantized networks, in the forms that quantizers write."""

from __future__ import annotations

from typing import Any

import numpy as np

from .graph import Graph

# Activations stay within about ±6, and layers share one scale, as after calibration on
# normalised data.
SCALE = 0.05


def _qdq(g: Graph, x: str, dtype: str = "int8") -> str:
    parameters = g.constant(SCALE), g.constant(128 if dtype == "uint8" else 0, dtype)
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *parameters), *parameters)


def _parameters(g: Graph, weights: Any, per_channel: bool = False) -> tuple[str, str]:
    """Adds `weights` as dequantized int8, and an int32 bias to go with them.

    The first axis of `weights` holds the output's channels.
    """
    largest = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    scale = (largest if per_channel else largest.max()) / 127
    steps = np.round(weights / np.reshape(scale, [-1] + [1] * (weights.ndim - 1)))
    bias_steps = np.round(g.draw(len(weights)) / (scale * SCALE))

    def stored(values: Any, dtype: str, step: Any) -> str:
        zero = g.constant(np.zeros_like(step), dtype)
        return g.op("DequantizeLinear", g.constant(values, dtype), g.constant(step), zero, axis=0)

    return stored(steps, "int8", scale), stored(bias_steps, "int32", scale * SCALE)


def _conv(g: Graph, x: str, group: int = 1, per_channel: bool = False) -> str:
    depth = 8 // group
    weights, offsets = _parameters(g, g.draw(8, depth, 3, 3, fan_in=depth * 9), per_channel)
    return g.op("Conv", x, weights, offsets, pads=[1] * 4, group=group)


def _image(g: Graph, dtype: str = "int8") -> str:
    return _qdq(g, g.input("image", [1, 8, 8, 8]), dtype)


def qdq_conv_chain(g: Graph) -> list[str]:
    """Builds two layers that differ in their constants alone."""
    return [_qdq(g, _conv(g, _qdq(g, _conv(g, _image(g)))))]


def qdq_conv_uint8(g: Graph) -> list[str]:
    x = _image(g, "uint8")
    for _ in range(3):
        x = _qdq(g, g.op("Relu", _conv(g, x)), "uint8")
    return [x]


def qdq_per_channel(g: Graph) -> list[str]:
    x = _image(g)
    for group in [8, 1, 8, 1]:
        x = _qdq(g, _conv(g, x, group, per_channel=True))
    return [x]


def qdq_residual(g: Graph) -> list[str]:
    """Each block's dequantize feeds both its convolution and its add."""
    x = _image(g)
    for _ in range(2):
        x = _qdq(g, g.op("Add", x, _qdq(g, _conv(g, x))))
    return [x]


def qdq_dense(g: Graph) -> list[str]:
    x = _qdq(g, g.input("features", [4, 16]))
    for _ in range(3):
        x = _qdq(g, g.op("Gemm", x, *_parameters(g, g.draw(16, 16, fan_in=16)), transB=1))
    return [x]


def quantized_dynamically(g: Graph) -> list[str]:
    x = g.input("features", [4, 16])
    for _ in range(2):
        steps, scale, zero = g.many("DynamicQuantizeLinear", 3, x)
        weights = g.constant(g.random.randint(-127, 128, (16, 16)), "int8")
        product = g.op("MatMulInteger", steps, weights, zero, g.constant(0, "int8"))
        x = g.op("Mul", g.op("Cast", product, to=1), g.op("Mul", scale, g.constant(1 / 300)))
    return [x]


NETWORKS: list[tuple[Any, dict[str, Any]]] = [
    (qdq_conv_chain, {"tags": ["quantized", "cnn"]}),
    (qdq_conv_uint8, {"tags": ["quantized", "cnn"]}),
    (qdq_per_channel, {"tags": ["quantized", "cnn", "depthwise"]}),
    (qdq_residual, {"tags": ["quantized", "cnn", "residual"]}),
    (qdq_dense, {"tags": ["quantized", "dense"]}),
    (quantized_dynamically, {"tags": ["quantized", "dense"]}),
]
