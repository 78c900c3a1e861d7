"""QuantizeLinear and DequantizeLinear around operators, as quantizers place them."""

from __future__ import annotations

import math

import numpy as np

from ..sketch import WEIGHT_ONLY_TOLERANCE, Sketch, require
from ..values import Array, quantized
from .registry import pattern

_ZEROS = {"uint8": 125, "int8": -3, "uint16": 32000, "int16": -700}


def _zero_point(s: Sketch) -> Array:
    """Chooses the dtype that activations are quantized to, and returns their zero point."""
    s.is_continuous = False  # So that no form quantizes it once more.
    dtype = s.form("dtype", {name: name for name in _ZEROS})
    s.needs(13)
    if "16" in dtype or s.flag("opset21"):
        s.needs(21)
    return np.array(_ZEROS[dtype], dtype)


def _result(s: Sketch, y: str, zero: Array, scale: float = 0.059) -> str:
    if s.flag("float_result"):
        return y
    return s.quantize(y, scale, zero)


@pattern
def qdq_chain(s: Sketch) -> str:
    zero = _zero_point(s)
    count = s.pick("pairs", 2, 1, 3, 4)
    growth = s.named("scales", growing=1.25, shrinking=0.8, equal=1.0)
    shift = s.pick("zero_shift", 0, 9)
    is_mixed = s.flag("mixed_dtypes")
    y = s.data("x", s.shape(empty=False))
    for index in range(count):
        pair_zero = np.array(zero + index * shift, zero.dtype)
        if is_mixed and index % 2:
            other_dtype = "int8" if zero.dtype == "uint8" else "uint8"
            pair_zero = np.array(_ZEROS[other_dtype], other_dtype)
        y = s.quantize(y, 0.047 * growth**index, pair_zero)
    # Pairs that an optimizer has merged round once, and not once each.
    s.tolerance = 0.047 * max(growth**count, 1) * (count + 1)
    return y


@pattern
def clip_quantize(s: Sketch) -> str:
    """Quantizes after an activation, which may be removed only if quantizing cuts off as much."""
    usual = _zero_point(s)
    limits = np.iinfo(usual.dtype)
    zero = np.array(
        s.named("zero", lowest=limits.min, middle=usual, above=limits.min + 20), usual.dtype
    )
    scale = s.pick("span", 6.0, 12.0, 3.0) / 255
    x = s.data("x", s.shape(empty=False), -8, 8)
    if not s.flag("float_data"):
        x = s.quantize(x, 0.07, usual)
    bounds = s.named("by", Clip=(0.0, 6.0), Relu=None, floor=(1.0, None), ceiling=(None, 2.0))
    y = s.op("Clip", x, *bounds) if bounds else s.op("Relu", x)
    if s.flag("no_zero_point"):
        return s.op("DequantizeLinear", s.op("QuantizeLinear", y, scale), scale)
    return s.quantize(y, scale, zero)


def _weights(s: Sketch, shape: tuple[int, ...], fan_in: int, axis: int) -> tuple[str, Array]:
    """Adds dequantized weights, and returns them with their scale.

    `axis` is the one that holds the output's channels.
    """
    values = s.values("w", shape, -1.5 / fan_in**0.5, 1.5 / fan_in**0.5)
    along = s.named("per", tensor=None, channel=axis, input_channel=1 - axis)
    codes, scale = quantized(values, along)
    kind = s.pick("weights", "int8", "uint8", "float", "unfolded", "no_zero_point")
    if kind == "float":
        return s.constant(values), scale
    zero: Array = np.zeros(scale.shape, "int8")
    if kind == "uint8":
        zero = np.full(scale.shape, 120, "uint8")
    if kind == "unfolded":
        return s.quantize(s.constant(values), scale, zero, axis=along), scale
    stored = s.setting("w", (codes.astype(np.int32) + zero.flat[0]).astype(zero.dtype))
    if kind == "no_zero_point":
        zero = None
    return s.op("DequantizeLinear", stored, scale, zero, axis=along), scale


def _bias(s: Sketch, weights_scale: Array) -> str | None:
    kind = s.pick("bias", "int32", "float", "other_scale", None)
    if kind is None:
        return None
    values = s.values("bias", [4], -1, 1)
    if kind == "float":
        return s.constant(values)
    data_scale = 0.047 if kind == "int32" else 0.3
    scale = np.asarray(weights_scale * np.float32(data_scale))
    require(scale.size in (1, 4))
    codes = np.round(values / scale).astype(np.int32)
    return s.op("DequantizeLinear", codes, scale, np.zeros(scale.shape, np.int32), axis=0)


def _activated(s: Sketch, y: str, zero: Array) -> str:
    if s.flag("activated"):
        y = s.op("Relu", y)
    return _result(s, y, zero)


@pattern
def qdq_conv(s: Sketch) -> str:
    zero = _zero_point(s)
    group = s.pick("group", 1, 4)
    sizes = s.named("spatial_axes", two=(4, 5), one=(5,))
    is_transposed = s.flag("transposed_conv")
    x = s.quantize(s.data("x", (1, 4, *sizes)), 0.047, zero)
    weights_shape = (4, 4 // group) + (3,) * len(sizes)
    w, scale = _weights(s, weights_shape, fan_in=36 // group, axis=int(is_transposed))
    operator = "ConvTranspose" if is_transposed else "Conv"
    y = s.op(operator, x, w, _bias(s, scale), group=group, pads=[1] * 2 * len(sizes))
    return _activated(s, y, zero)


@pattern
def qdq_matmul(s: Sketch) -> str:
    zero = _zero_point(s)
    shape = s.named("shape", matrix=(3, 4), batch=(2, 3, 4), rank4=(2, 2, 3, 4), vector=(4,))
    x = s.quantize(s.data("x", shape), 0.047, zero)
    if s.flag("of_two_activations"):
        other = s.quantize(s.data("y", (4, 4), -1, 1), 0.02, zero)
        return _activated(s, s.op("MatMul", x, other), zero)
    w, _ = _weights(s, (4, 4), fan_in=4, axis=1)
    if s.flag("transposed_weights"):
        w = s.op("Transpose", w)
    y = s.op("MatMul", x, w)
    if s.flag("biased"):
        y = s.op("Add", y, s.weights("bias", [4]))
    return _activated(s, y, zero)


@pattern
def qdq_gemm(s: Sketch) -> str:
    zero = _zero_point(s)
    flips = s.pick("transB", 0, 1)
    x = s.quantize(s.data("x", (4, 4)), 0.047, zero)
    w, scale = _weights(s, (4, 4), fan_in=4, axis=1 - flips)
    factors = {name: s.pick(name, None, 0.5) for name in ("alpha", "beta")}
    y = s.op(
        "Gemm", x, w, _bias(s, scale), transA=s.pick("transA", None, 1), transB=flips, **factors
    )
    return _activated(s, y, zero)


@pattern
def qdq_join(s: Sketch) -> str:
    zero = _zero_point(s)
    shape = s.shape(least=1, empty=False)
    operator = s.pick("by", "Add", "Mul", "Sub", "Concat", "Where", "Max")
    x = s.quantize(s.data("x", shape, -2, 2), 0.047, zero)
    second_shape = shape if operator == "Concat" else s.broadcast("y", shape, "full")
    kind = s.pick("second", "quantized", "same_scale", "constant", "float", "first")
    if kind == "constant":
        y = s.weights("y", second_shape)
    elif kind == "first":
        y = x
    else:
        y = s.data("y", second_shape, -2, 2)
    if kind not in ("float", "first"):
        y = s.quantize(y, 0.047 if kind == "same_scale" else 0.031, zero)
    if operator == "Where":
        return _result(s, s.op(operator, s.data("condition", shape, dtype="bool"), x, y), zero)
    if operator == "Concat":
        return _result(s, s.op(operator, x, y, axis=0), zero)
    return _result(s, s.op(operator, x, y), zero)


@pattern
def qdq_movement(s: Sketch) -> list[str]:
    """Moves elements, which may be done on the codes only if both sides are quantized alike."""
    zero = _zero_point(s)
    x = s.data("x", (1, 4, 4, 4))
    kind = s.pick(
        "ends", "alike", "rescaled", "shifted", "per_channel", "negative", "before", "after"
    )
    scale = s.values("scale", [4], 0.03, 0.06) if kind == "per_channel" else np.float32(0.047)
    scale, zero = (-scale if kind == "negative" else scale), np.full(scale.shape, zero)
    if kind != "after":
        x = s.quantize(x, scale, zero)
    steps = {
        "Transpose": lambda: [s.op("Transpose", x, perm=[0, 2, 3, 1])],
        "Reshape": lambda: [s.op("Reshape", x, [2, 4, 8])],
        "Unsqueeze": lambda: [s.op("Unsqueeze", x, [2])],
        "Gather": lambda: [s.op("Gather", x, [3, 1, 0, 2], axis=1)],
        "Slice": lambda: [s.op("Slice", x, [1], [3], [2])],
        "Split": lambda: s.many("Split", 2, x, [1, 3], axis=2),
        "MaxPool": lambda: [s.op("MaxPool", x, kernel_shape=[2, 2])],
        "ReduceMax": lambda: [s.op("ReduceMax", x, keepdims=1)],
        "Resize": lambda: [s.op("Resize", x, None, [1.0, 1.0, 2.0, 2.0])],
        "Pad": lambda: [s.op("Pad", x, [0, 0, 1, 1] * 2)],
        "Abs": lambda: [s.op("Abs", x)],
    }
    outputs = s.named("of", **steps)()
    if kind == "before":
        return outputs
    if kind == "shifted":
        zero = np.array(zero + 9, zero.dtype)
    if kind == "rescaled":
        scale = scale * 1.5
    return [s.quantize(y, scale, zero) for y in outputs]


@pattern
def dequantized_weights(s: Sketch) -> str:
    """Quantizes only the weights of a product, as large language models do."""
    s.typed("float32", "float16")
    s.needs(21)
    s.is_continuous = False
    stored = s.pick("weights", "int4", "uint4", "int8", "uint8")
    depth = s.pick("depth", 32, 40)
    block_size = s.pick("block_size", 16, 32, None)
    axis = s.pick("axis", 0, 1)
    weights_shape = (depth, 4)
    if block_size:
        scale_shape = list(weights_shape)
        scale_shape[axis] = math.ceil(weights_shape[axis] / block_size)
    else:
        scale_shape = [weights_shape[axis]]

    low = 0 if stored.startswith("u") else -8
    codes = s.constant(s.values("w", weights_shape, low, low + 15, "int32").astype(stored))
    scale = s.setting("scale", s.values("scale", scale_shape, 0.02, 0.04))
    zero = None
    if not s.flag("no_zero_point"):
        zero = s.values("zero", scale_shape, low + 6, low + 9, "int32").astype(stored)
    w = s.op("DequantizeLinear", codes, scale, zero, axis=axis, block_size=block_size)

    shape = s.named("shape", matrix=(3, depth), batch=(2, 3, depth), one_row=(1, depth))
    x = s.data("x", shape, -1, 1)
    s.tolerance = WEIGHT_ONLY_TOLERANCE
    if s.flag("gemm"):
        return s.op("Gemm", x, w, s.weights("bias", [4]))
    return s.op("MatMul", x, w)


@pattern
def dynamic_quantization(s: Sketch) -> str:
    s.is_continuous = False
    shape: tuple[int, ...]
    weights_shape: tuple[int, ...]
    if s.flag("conv"):
        operator = "ConvInteger"
        shape = (1, 4, 3, 4)
        weights_shape = (4, 4, 1, 1)
    else:
        operator = "MatMulInteger"
        shape = s.named("shape", matrix=(3, 4), batch=(2, 3, 4), vector=(4,))
        weights_shape = (4, 4)
    codes, scale, zero = s.many("DynamicQuantizeLinear", 3, s.data("x", shape))

    axis = s.named("per", tensor=None, column=1, row=0)
    weights, weights_scale = quantized(s.values("w", (4, 4), -1, 1), axis)
    if axis == 0:
        require(shape == (4,))
        weights_scale = weights_scale.reshape(4, 1)
    weights_zero = np.uint8(120) if s.flag("unsigned_weights") else np.int8(0)
    shifted = (weights.astype(np.int32) + weights_zero).astype(weights_zero.dtype)
    w = s.setting("w", shifted.reshape(weights_shape))

    y = s.op(operator, codes, w, zero, None if s.flag("no_zero_point") else weights_zero)
    y = s.cast(y, "float32")
    product_scale = s.commuted("Mul", scale, s.setting("scale", weights_scale))
    y = s.commuted("Mul", y, product_scale)
    if not s.flag("biased"):
        return y
    return s.commuted("Add", y, s.weights("bias", s.broadcast("bias", shape)))
