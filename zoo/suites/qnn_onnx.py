"""The qnn suite's networks as ONNX, in both of its quantized forms."""

from __future__ import annotations

from typing import Any

from .graph import Graph
from .qnn_networks import SCALE, Layer, Network


def as_qdq(name: str, network: Network) -> Any:
    g = Graph(name)

    def rounded(x: str) -> str:
        parameters = g.constant(SCALE), g.constant(0, "int8")
        return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *parameters), *parameters)

    def stored(values: Any, scale: float) -> str:
        dtype = values.dtype.name
        return g.op(
            "DequantizeLinear", g.constant(values, dtype), g.constant(scale), g.constant(0, dtype)
        )

    x = rounded(g.input("x", network.shape))
    for layer in network.layers:
        operands = [x, stored(layer.weights, layer.scale)]
        operands += [] if layer.bias is None else [stored(layer.bias, SCALE * layer.scale)]
        is_conv = layer.weights.ndim == 4
        y = g.op("Conv", *operands, pads=[1] * 4) if is_conv else g.op("Gemm", *operands, transB=1)
        y = rounded(g.op("Relu", y) if layer.relu else y)
        x = rounded(g.op("Add", y, x)) if layer.residual else y
    return g.model([x])


def as_qlinear(name: str, network: Network) -> Any:
    g = Graph(name)
    usual = g.constant(SCALE), g.constant(0, "int8")

    def product(x: str, layer: Layer) -> str:
        # A dense layer is a 1×1 convolution here, as QLinearMatMul takes no bias.
        kernel = layer.weights.reshape(*layer.weights.shape, *[1] * (4 - layer.weights.ndim))
        weights = g.constant(kernel, "int8"), g.constant(layer.scale), usual[1]
        bias = [] if layer.bias is None else [g.constant(layer.bias, "int32")]
        return g.op(
            "QLinearConv", x, *usual, *weights, *usual, *bias, pads=[kernel.shape[2] // 2] * 4
        )

    data = g.input("x", network.shape)
    shape = (*network.shape, 1, 1)[:4]
    x = g.op("QuantizeLinear", g.op("Reshape", data, g.ints(*shape)), *usual)
    for layer in network.layers:
        y = product(x, layer)
        if layer.relu:
            y = g.op("Clip", y, usual[1], g.constant(127, "int8"))
        x = (
            g.op("QLinearAdd", y, *usual, x, *usual, *usual, domain="com.microsoft")
            if layer.residual
            else y
        )
    output = g.op("Reshape", g.op("DequantizeLinear", x, *usual), g.ints(*network.shape))
    model = g.model([output])
    # onnx cannot infer through the operator that it does not define.
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model
