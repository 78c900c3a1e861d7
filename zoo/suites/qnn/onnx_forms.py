"""The qnn suite's networks as ONNX, in both of its quantized forms."""

from __future__ import annotations

from typing import Any

from ..graph import Graph
from ..model_sources.qnn_networks import SCALE, Layer, Network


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
        if layer.bias is not None:
            operands.append(stored(layer.bias, SCALE * layer.scale))
        if layer.weights.ndim == 4:
            y = g.op("Conv", *operands, pads=[1] * 4)
        else:
            y = g.op("Gemm", *operands, transB=1)
        if layer.relu:
            y = g.op("Relu", y)
        y = rounded(y)
        if layer.residual:
            y = rounded(g.op("Add", y, x))
        x = y
    return g.model([x])


def as_qlinear(name: str, network: Network) -> Any:
    g = Graph(name)
    scale = g.constant(SCALE)
    zero = g.constant(0, "int8")

    def product(x: str, layer: Layer) -> str:
        kernel = layer.weights
        if kernel.ndim == 2:
            # A dense layer is a 1×1 convolution here, as QLinearMatMul takes no bias.
            kernel = kernel.reshape(*kernel.shape, 1, 1)
        weights = g.constant(kernel, "int8")
        weights_scale = g.constant(layer.scale)
        operands = [x, scale, zero, weights, weights_scale, zero, scale, zero]
        if layer.bias is not None:
            operands.append(g.constant(layer.bias, "int32"))
        return g.op("QLinearConv", *operands, pads=[kernel.shape[2] // 2] * 4)

    data = g.input("x", network.shape)
    image_shape = (*network.shape, 1, 1)[:4]
    x = g.op("QuantizeLinear", g.op("Reshape", data, g.ints(*image_shape)), scale, zero)
    for layer in network.layers:
        y = product(x, layer)
        if layer.relu:
            y = g.op("Clip", y, zero, g.constant(127, "int8"))
        if layer.residual:
            operands = [y, scale, zero, x, scale, zero, scale, zero]
            y = g.op("QLinearAdd", *operands, domain="com.microsoft")
        x = y
    output = g.op("Reshape", g.op("DequantizeLinear", x, scale, zero), g.ints(*network.shape))
    model = g.model([output])
    # onnx cannot infer through the operator that it does not define.
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model
