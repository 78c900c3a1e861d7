"""Short chains of operators, as quantized networks have them. They are int8 by default.

One operator alone does not show what goes wrong between two: a pass that merges them, a type that
is not yet known, or a scale that belongs to the neighbour.
"""

from __future__ import annotations

import numpy as np

from ..tflite_graph import schema
from .quantization import QUANTIZED
from .sketch import Sketch
from .templates import Outputs, chain
from .tensors import Tensor
from .weights import bias, weights

_RELU = schema.ActivationFunctionType.RELU
_RELU6 = schema.ActivationFunctionType.RELU6
_IMAGE = (1, 6, 6, 4)


def _start(s: Sketch, shape: tuple[int, ...] = _IMAGE) -> Tensor:
    s.typed("int8", "int16", "float32")
    return s.data("x", shape)


def _start_in_any_form(s: Sketch, shape: tuple[int, ...] = _IMAGE) -> Tensor:
    """Adds the input in any dtype. It may be floats that are quantized, which `_end` undoes."""
    dtype = s.typed(*QUANTIZED, "float32")
    if s.is_quantized and s.form("ends", {"": False, "float_ends": True}):
        return s.quantize(s.fed("x", s.values("x", shape)), dtype)
    return s.data("x", shape)


def _end(s: Sketch, *outputs: Tensor) -> Outputs:
    if s.is_quantized and s.inputs["x"].dtype == "float32":
        return [s.dequantize(output) for output in outputs]
    return outputs


def _conv(s: Sketch, x: Tensor, filters: int, size: int, activation: int = 0) -> Tensor:
    kernel = weights(s, f"weights{x.index}", (filters, size, size, x.shape[3]))
    fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": activation}
    return s.op("CONV_2D", x, kernel, bias(s, x, kernel, filters), **fields)


def _depthwise(s: Sketch, x: Tensor, activation: int = 0) -> Tensor:
    kernel = weights(s, f"weights{x.index}", (1, 3, 3, x.shape[3]), 3)
    fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": activation}
    last = bias(s, x, kernel, x.shape[3])
    return s.op("DEPTHWISE_CONV_2D", x, kernel, last, depthMultiplier=1, **fields)


def _dense(s: Sketch, x: Tensor, units: int, activation: int = 0) -> Tensor:
    kernel = weights(s, f"weights{x.index}", (units, x.shape[-1]))
    last = bias(s, x, kernel, units)
    return s.op("FULLY_CONNECTED", x, kernel, last, fusedActivationFunction=activation)


def _pool(s: Sketch, x: Tensor, operator: str) -> Tensor:
    return s.op(operator, x, strideH=2, strideW=2, filterHeight=2, filterWidth=2)


@chain
def residual(s: Sketch) -> Outputs:
    x = _start_in_any_form(s)
    activation = _RELU if s.flag("relu_after") else 0
    is_swapped = s.flag("swapped")
    for _ in range(s.pick("blocks", 2, 1, 3)):
        branch = _conv(s, x, 4, 3, _RELU)
        terms = (x, branch) if is_swapped else (branch, x)
        x = s.op("ADD", *terms, fusedActivationFunction=activation)
    return _end(s, x)


@chain
def two_convolutions(s: Sketch) -> Outputs:
    """They are alike but for their weights and scales. Their tensors' names must not matter."""
    x = _start_in_any_form(s)
    s.inner_fields = s.named("names", distinct={}, none={"name": None}, alike={"name": "inner"})
    first = _conv(s, x, 4, 3)
    second = _conv(s, first, 4, 3)
    if s.flag("both_results"):
        return _end(s, second, first)
    return _end(s, second)


@chain
def conv_add_pool(s: Sketch) -> Outputs:
    x = _start_in_any_form(s)
    total = s.op("ADD", _conv(s, x, 4, 3), s.data("y", s.pick("addend", _IMAGE, (4,))))
    reduction = s.pick("pool", "mean", "average", "max")
    if reduction == "mean":
        return _end(s, s.op("MEAN", total, s.constant([1]), keepDims=True))
    return _end(s, _pool(s, total, f"{reduction.upper()}_POOL_2D"))


@chain
def conv_activation(s: Sketch) -> Outputs:
    x = _start(s)
    operator = s.pick("then", "relu", "relu6", "hard_swish", "logistic", "tanh", "leaky_relu")
    fields = {"alpha": 0.23} if operator == "leaky_relu" else {}
    return _conv(s, s.op(operator.upper(), _conv(s, x, 4, 3), **fields), 3, 1)


@chain
def inverted_bottleneck(s: Sketch) -> Outputs:
    x = _start(s)
    expanded = _depthwise(s, _conv(s, x, 8, 1, _RELU6), _RELU6)
    return s.op("ADD", x, _conv(s, expanded, 4, 1))


@chain
def squeeze_and_excite(s: Sketch) -> Outputs:
    x = _start(s)
    means = s.op("MEAN", x, s.constant([1, 2]), keepDims=True)
    gate = s.op("LOGISTIC", _conv(s, _conv(s, means, 3, 1, _RELU), 4, 1))
    return s.op("MUL", x, gate)


@chain
def requantized(s: Sketch) -> Outputs:
    """A convolution's result is quantized anew, or is floats for a while, before the next one."""
    dtype = s.typed(*QUANTIZED)
    x = _conv(s, s.data("x", _IMAGE), 4, 3)
    for step in s.named(
        "by",
        scale=[dtype],
        two_scales=[dtype, dtype],
        uint8=["uint8"],
        int16=["int16"],
        int16_and_back=["int16", dtype],
        floats=["float32", dtype],
    ):
        x = s.dequantize(x) if step == "float32" else s.quantize(x, step)
    return _conv(s, x, 3, 1)


@chain
def joined_branches(s: Sketch) -> Outputs:
    x = _start(s)
    wide = _conv(s, x, 3, 3)
    narrow = _conv(s, x, 2, 1, _RELU)
    if wide.quantization:  # The converter gives the operands of a concatenation one scale.
        rescaled = s.tensor(narrow.value, wide.quantization)
        s.connect("QUANTIZE", [narrow], [rescaled])
        narrow = rescaled
    return _conv(s, s.op("CONCATENATION", wide, narrow, axis=3), 4, 1)


@chain
def padded_convolution(s: Sketch) -> Outputs:
    x = _start(s)
    return _conv(s, s.op("PAD", x, s.constant([[0, 0], [0, 1], [1, 2], [0, 0]])), 4, 3)


@chain
def upsampled(s: Sketch) -> Outputs:
    x = _start(s, (1, 3, 3, 4))
    operator = s.named("by", bilinear="RESIZE_BILINEAR", nearest="RESIZE_NEAREST_NEIGHBOR")
    larger = s.op(operator, _conv(s, x, 4, 1), s.constant([6, 6]), halfPixelCenters=True)
    return s.op("ADD", larger, s.data("skip", _IMAGE))


@chain
def classifier(s: Sketch) -> Outputs:
    x = _start_in_any_form(s, (6, 2, 2, 4))
    rows = s.op("RESHAPE", _conv(s, x, 3, 1, _RELU), s.constant([6, 12]), newShape=[6, 12])
    logits = _dense(s, _dense(s, rows, 8, _RELU), 5)
    if s.flag("softmax"):
        return _end(s, s.op("SOFTMAX", logits, beta=1.0))
    return _end(s, logits)


@chain
def shared_weights(s: Sketch) -> Outputs:
    x = _start(s, (6, 8))
    kernel = weights(s, "weights", (8, 8))
    for _ in range(2):
        x = s.op("FULLY_CONNECTED", x, kernel, bias(s, x, kernel, 8))
    return x


@chain
def layer_norm(s: Sketch) -> Outputs:
    x = _start(s, (6, 8))
    axis = s.constant([1])
    mean = s.op("MEAN", x, axis, keepDims=True)
    variance = s.op("MEAN", s.op("SQUARED_DIFFERENCE", x, mean), axis, keepDims=True)
    return s.op("MUL", s.op("SUB", x, mean), s.op("RSQRT", variance))


@chain
def attention(s: Sketch) -> Outputs:
    x = _start(s, (5, 8))
    scores = s.op("BATCH_MATMUL", _dense(s, x, 8), x, adjY=True)
    scaled = s.op("MUL", scores, s.operand("scale", np.array(0.1, np.float32)))
    return s.op("BATCH_MATMUL", s.op("SOFTMAX", scaled, beta=1.0), x)


@chain
def computed_shape(s: Sketch) -> Outputs:
    """With a batch of any size, the converter computes a shape from that of a tensor."""
    s.typed("float32", "int8")
    x = s.data("x", (2, 3, 4))
    sizes = s.op("SHAPE", x, dtype="int32", outType=schema.TensorType.INT32)
    bounds = [s.constant([number]) for number in (0, 1, 1)]
    batch = s.op("STRIDED_SLICE", sizes, *bounds, dtype="int32", shrinkAxisMask=1)
    shape = s.op("PACK", batch, s.constant(12), dtype="int32", valuesCount=2)
    user = s.pick("for", "reshape", "fill", "broadcast_to")
    if user == "reshape":
        return s.op("RESHAPE", x, shape)
    value = s.data("value", ())
    if user == "fill":
        return s.op("FILL", shape, value)
    return s.op("BROADCAST_TO", value, shape)
