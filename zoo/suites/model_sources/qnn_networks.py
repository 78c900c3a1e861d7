"""The quantized networks of the qnn suite, and their builders for Relay.

A copy of this file is each builder model's source, so it stands alone, and imports TVM only when
a builder is called. Tensors are NCHW, and weights OIHW or OI.
"""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np

# Every activation is int8 with this scale and a zero point of 0.
SCALE = 0.05


class Layer(NamedTuple):
    weights: Any  # int8; four axes for a 3×3 convolution, two for a dense layer
    scale: float  # of the weights
    bias: Any  # int32, or None
    relu: bool
    residual: bool  # whether its input is added to its output


class Network(NamedTuple):
    shape: tuple[int, ...]
    layers: list[Layer]


def _network(name: str, shape: tuple[int, ...], count: int, relu: bool, residual: bool) -> Network:
    random = np.random.RandomState(zlib.crc32(name.encode()))
    kernel = (shape[1], shape[1], 3, 3)[: len(shape)]
    # Weights of a size that keeps the activations' spread from layer to layer.
    scale = float(np.float32(1 / (74 * np.sqrt(np.prod(kernel[1:])))))
    layers = []
    for _ in range(count):
        bias = None if residual else random.randint(-4000, 4000, shape[1]).astype("int32")
        layers.append(
            Layer(random.randint(-127, 128, kernel).astype("int8"), scale, bias, relu, residual)
        )
    return Network(shape, layers)


NETWORKS = {
    "residual": _network("residual", (1, 8, 8, 8), 2, relu=False, residual=True),
    "conv_chain": _network("conv_chain", (1, 8, 8, 8), 3, relu=True, residual=False),
    "dense_chain": _network("dense_chain", (4, 16), 3, relu=True, residual=False),
}


def _in_relay(network: Network) -> Any:
    from tvm import relay

    qnn = relay.qnn.op
    scale, zero = relay.const(SCALE, "float32"), relay.const(0, "int32")
    data = relay.var("x", shape=network.shape, dtype="float32")
    x = qnn.quantize(data, scale, zero, out_dtype="int8")
    for layer in network.layers:
        operands = [
            x,
            relay.const(layer.weights),
            zero,
            zero,
            scale,
            relay.const(layer.scale, "float32"),
        ]
        if layer.weights.ndim == 4:
            y = qnn.conv2d(
                *operands, kernel_size=(3, 3), channels=len(layer.weights), padding=(1, 1)
            )
        else:
            y = qnn.dense(*operands, units=len(layer.weights))
        if layer.bias is not None:
            y = relay.nn.bias_add(y, relay.const(layer.bias))
        y = qnn.requantize(
            y, relay.const(SCALE * layer.scale, "float32"), zero, scale, zero, out_dtype="int8"
        )
        if layer.relu:
            y = relay.clip(y, 0, 127)
        x = qnn.add(y, x, scale, zero, scale, zero, scale, zero) if layer.residual else y
    return relay.Function([data], qnn.dequantize(x, scale, zero))


def residual() -> Any:
    return _in_relay(NETWORKS["residual"])


def conv_chain() -> Any:
    return _in_relay(NETWORKS["conv_chain"])


def dense_chain() -> Any:
    return _in_relay(NETWORKS["dense_chain"])
