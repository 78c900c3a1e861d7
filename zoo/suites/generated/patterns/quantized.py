"""QuantizeLinear and DequantizeLinear around operators, as quantizers place them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..sketch import WEIGHT_ONLY_TOLERANCE, Sketch, require
from ..values import Array, quantized
from .registry import pattern

_ZEROS = {"uint8": 125, "int8": -3, "uint16": 32000, "int16": -700}


def _stored(s: Sketch) -> Array:
    """The zero point of activations, which has their dtype."""
    s.is_continuous = False  # So that no form quantizes it once more.
    dtype = s.form("dtype", {each: each for each in _ZEROS})
    s.needs(21 if "16" in dtype or s.flag("opset21") else 13)
    return np.array(_ZEROS[dtype], dtype)


def _result(s: Sketch, y: str, zero: Array, scale: float = 0.059) -> str:
    return y if s.flag("float_result") else s.quantize(y, scale, zero)


@pattern
def qdq_chain(s: Sketch) -> str:
    zero, count = _stored(s), s.pick("pairs", 2, 1, 3, 4)
    growth = s.named("scales", growing=1.25, shrinking=0.8, equal=1.0)
    shift, is_mixed = s.pick("zero_shift", 0, 9), s.flag("mixed_dtypes")
    y = s.data("x", s.shape(empty=False))
    for index in range(count):
        own = np.array(zero + index * shift, zero.dtype)
        if is_mixed and index % 2:
            own = np.array(-3, "int8") if zero.dtype == "uint8" else np.array(125, "uint8")
        y = s.quantize(y, 0.047 * growth**index, own)
    s.tolerance = (
        0.047 * max(growth**count, 1) * (count + 1)
    )  # Merged pairs round once, and not each.
    return y


@pattern
def clip_quantize(s: Sketch) -> str:
    """The activation may go only if quantizing cuts at least as much."""
    usual = _stored(s)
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
    """Dequantized, and their scale. `axis` is that of the output's channels."""
    values = s.values("w", shape, -1.5 / fan_in**0.5, 1.5 / fan_in**0.5)
    along = s.named("per", tensor=None, channel=axis, input_channel=1 - axis)
    codes, scale = quantized(values, along)
    kind = s.pick("weights", "int8", "uint8", "float", "unfolded", "no_zero_point")
    if kind == "float":
        return s.constant(values), scale
    zero = np.full(
        scale.shape, 120 if kind == "uint8" else 0, "uint8" if kind == "uint8" else "int8"
    )
    if kind == "unfolded":
        return s.quantize(s.constant(values), scale, zero, axis=along), scale
    stored = s.setting("w", (codes.astype(np.int32) + zero.flat[0]).astype(zero.dtype))
    operands = stored, scale, None if kind == "no_zero_point" else zero
    return s.op("DequantizeLinear", *operands, axis=along), scale


def _bias(s: Sketch, scale: Array) -> Any:
    kind, values = (
        s.pick("bias", "int32", "float", "other_scale", None),
        s.values("bias", [4], -1, 1),
    )
    if kind in ("float", None):
        return kind and s.constant(values)
    own = np.asarray(scale * np.float32(0.047 if kind == "int32" else 0.3))
    require(own.size in (1, 4))
    codes = np.round(values / own).astype(np.int32)
    return s.op("DequantizeLinear", codes, own, np.zeros(own.shape, np.int32), axis=0)


def _activated(s: Sketch, y: str, zero: Array) -> str:
    return _result(s, s.op("Relu", y) if s.flag("activated") else y, zero)


@pattern
def qdq_conv(s: Sketch) -> str:
    zero, group = _stored(s), s.pick("group", 1, 4)
    sizes, is_transposed = s.named("spatial_axes", two=(4, 5), one=(5,)), s.flag("transposed_conv")
    x = s.quantize(s.data("x", (1, 4, *sizes)), 0.047, zero)
    w, scale = _weights(s, (4, 4 // group, *(3 for _ in sizes)), 36 // group, int(is_transposed))
    operator = "ConvTranspose" if is_transposed else "Conv"
    y = s.op(operator, x, w, _bias(s, scale), group=group, pads=[1] * 2 * len(sizes))
    return _activated(s, y, zero)


@pattern
def qdq_matmul(s: Sketch) -> str:
    zero = _stored(s)
    shape = s.named("shape", matrix=(3, 4), batch=(2, 3, 4), rank4=(2, 2, 3, 4), vector=(4,))
    x = s.quantize(s.data("x", shape), 0.047, zero)
    if s.flag("of_two_activations"):
        return _activated(
            s, s.op("MatMul", x, s.quantize(s.data("y", (4, 4), -1, 1), 0.02, zero)), zero
        )
    w, _ = _weights(s, (4, 4), 4, 1)
    y = s.op("MatMul", x, s.op("Transpose", w) if s.flag("transposed_weights") else w)
    return _activated(s, s.op("Add", y, s.weights("bias", [4])) if s.flag("biased") else y, zero)


@pattern
def qdq_gemm(s: Sketch) -> str:
    zero, flips = _stored(s), s.pick("transB", 0, 1)
    x = s.quantize(s.data("x", (4, 4)), 0.047, zero)
    w, scale = _weights(s, (4, 4), 4, 1 - flips)
    factors = {name: s.pick(name, None, 0.5) for name in ("alpha", "beta")}
    y = s.op(
        "Gemm", x, w, _bias(s, scale), transA=s.pick("transA", None, 1), transB=flips, **factors
    )
    return _activated(s, y, zero)


@pattern
def qdq_join(s: Sketch) -> str:
    zero, shape = _stored(s), s.shape(least=1, empty=False)
    operator = s.pick("by", "Add", "Mul", "Sub", "Concat", "Where", "Max")
    x = s.quantize(s.data("x", shape, -2, 2), 0.047, zero)
    own = shape if operator == "Concat" else s.broadcast("y", shape, "full")
    kind = s.pick("second", "quantized", "same_scale", "constant", "float", "first")
    y = (
        s.weights("y", own)
        if kind == "constant"
        else x
        if kind == "first"
        else s.data("y", own, -2, 2)
    )
    if kind not in ("float", "first"):
        y = s.quantize(y, 0.047 if kind == "same_scale" else 0.031, zero)
    if operator == "Where":
        return _result(s, s.op(operator, s.data("condition", shape, dtype="bool"), x, y), zero)
    return _result(s, s.op(operator, x, y, axis=0 if operator == "Concat" else None), zero)


@pattern
def qdq_movement(s: Sketch) -> list[str]:
    """The operator may run on the codes only if both sides are quantized alike."""
    zero, x = _stored(s), s.data("x", (1, 4, 4, 4))
    kind = s.pick(
        "ends", "alike", "rescaled", "shifted", "per_channel", "negative", "before", "after"
    )
    scale = s.values("scale", [4], 0.03, 0.06) if kind == "per_channel" else np.float32(0.047)
    scale, zero = (-scale if kind == "negative" else scale), np.full(scale.shape, zero)
    x = x if kind == "after" else s.quantize(x, scale, zero)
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
    after = np.array(zero + (9 if kind == "shifted" else 0), zero.dtype)
    return [s.quantize(y, scale * (1.5 if kind == "rescaled" else 1), after) for y in outputs]


@pattern
def dequantized_weights(s: Sketch) -> str:
    """Only the weights are quantized, as in large language models."""
    dtype = s.typed("float32", "float16")
    s.needs(21)
    s.is_continuous = False
    stored, depth = s.pick("weights", "int4", "uint4", "int8", "uint8"), s.pick("depth", 32, 40)
    block, axis = s.pick("block_size", 16, 32, None), s.pick("axis", 0, 1)
    own = ((-(-depth // block), 4) if axis == 0 else (depth, 1)) if block else ((depth, 4)[axis],)
    low = 0 if stored[0] == "u" else -8
    codes = s.constant(s.values("w", (depth, 4), low, low + 15, "int32").astype(stored))
    zero = s.values("zero", own, low + 6, low + 9, "int32").astype(stored)
    operands = (
        s.setting("scale", s.values("scale", own, 0.02, 0.04)),
        None if s.flag("no_zero_point") else zero,
    )
    w = s.op("DequantizeLinear", codes, *operands, axis=axis, block_size=block)
    x = s.data(
        "x",
        s.named("shape", matrix=(3, depth), batch=(2, 3, depth), one_row=(1, depth)),
        -1,
        1,
        dtype,
    )
    s.tolerance = WEIGHT_ONLY_TOLERANCE
    return s.op("Gemm", x, w, s.weights("bias", [4])) if s.flag("gemm") else s.op("MatMul", x, w)


@pattern
def dynamic_quantization(s: Sketch) -> str:
    s.is_continuous = False
    is_conv = s.flag("conv")
    shape = (
        (1, 4, 3, 4) if is_conv else s.named("shape", matrix=(3, 4), batch=(2, 3, 4), vector=(4,))
    )
    codes, scale, zero = s.many("DynamicQuantizeLinear", 3, s.data("x", shape))
    per = s.named("per", tensor=None, column=1, row=0)
    weights, own = quantized(s.values("w", (4, 4), -1, 1), per)
    own = own.reshape(4, 1) if per == 0 else own
    require(per != 0 or shape == (4,))
    shift = np.uint8(120) if s.flag("unsigned_weights") else np.int8(0)
    w = s.setting(
        "w",
        (weights.astype(np.int32) + shift)
        .astype(shift.dtype)
        .reshape(4, 4, *[1, 1][: 2 * is_conv]),
    )
    y = s.op(
        "ConvInteger" if is_conv else "MatMulInteger",
        codes,
        w,
        zero,
        None if s.flag("no_zero_point") else shift,
    )
    y = s.commuted("Mul", s.cast(y, "float32"), s.commuted("Mul", scale, s.setting("scale", own)))
    if not s.flag("biased"):
        return y
    return s.commuted("Add", y, s.weights("bias", s.broadcast("bias", shape)))
