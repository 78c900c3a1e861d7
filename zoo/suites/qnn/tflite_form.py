"""The qnn suite's networks as TFLite, written directly, so that they keep their very weights."""

from __future__ import annotations

import numpy as np

from ..model_sources.qnn_networks import SCALE, Network
from ..tflite_graph import TfliteGraph


def as_tflite(network: Network) -> bytes:
    g = TfliteGraph()
    shape = [network.shape[0], *network.shape[2:], network.shape[1]]  # Channels come last here.

    def activation() -> int:
        return g.tensor(shape, "int8", SCALE)

    data = g.tensor(shape)
    x = g.apply("QUANTIZE", [data], activation())
    for layer in network.layers:
        weights = np.moveaxis(layer.weights, 1, -1)
        bias = np.zeros(len(weights), "int32") if layer.bias is None else layer.bias
        operands = [x, g.constant(weights, layer.scale), g.constant(bias, SCALE * layer.scale)]
        relu = {"fusedActivationFunction": int(layer.relu)}
        if weights.ndim == 4:
            y = g.apply(
                "CONV_2D", operands, activation(), "Conv2DOptions", strideH=1, strideW=1, **relu
            )
        else:
            y = g.apply("FULLY_CONNECTED", operands, activation(), "FullyConnectedOptions", **relu)
        if layer.residual:
            y = g.apply("ADD", [y, x], activation(), "AddOptions")
        x = y
    output = g.apply("DEQUANTIZE", [x], g.tensor(shape))
    return g.content([data], [output])
