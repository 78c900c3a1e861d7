"""Operators on quantized values. Weights keep to 7 bits, as wider ones saturate some kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, code_of, require
from .images import channels, window

_SINCE = {"int16": 21, "uint16": 21, "int4": 21, "uint4": 21, "float8_e4m3fn": 19}
_SINCE.update({"float8_e5m2": 19, "float4_e2m1fn": 23, "int2": 25, "uint2": 25})


def _parameters(s: Sketch, stored: str) -> tuple[tuple[int, ...], Any, Any, dict[str, Any]]:
    """The tensor's shape, its scale and zero point, and the attributes that say how they apply."""
    s.needs(_SINCE.get(stored, 1))
    layout = s.pick("per", "tensor", "size1", "axis", "last_axis", "block")
    shape = s.shape() if layout == "tensor" else (2, 3, 32)
    s.needs(1 if layout in ("tensor", "size1") else 13)
    own = {"tensor": (), "size1": (1,), "axis": (3,), "last_axis": (32,), "block": (2, 3, 2)}[
        layout
    ]
    axis = {"last_axis": -1, "block": 2}.get(layout)
    high = 0 if "float" in stored or stored == "int32" else 1 if stored[-1] in "24" else 9
    zero = s.values("zero", own, 0, high, "int32").astype(stored)
    attributes = {"axis": axis, "block_size": 16 if layout == "block" else None}
    return shape, s.values("scale", own, 0.03, 0.06), zero, attributes


def _as_constant(s: Sketch, value: Any) -> Any:
    """NumPy's files hold only its own dtypes, so no other can be fed."""
    return value if value.dtype.isbuiltin == 1 else s.constant(value)


@recipe("QuantizeLinear", typed_by=None)
def quantize(s: Sketch) -> Call:
    s.is_continuous = False
    s.needs(19 if s.typed("float32", "float16") == "float16" else 1)
    stored = s.pick("to", "uint8", "int8", *_SINCE)
    shape, scale, zero, attributes = _parameters(s, stored)
    by_attribute = s.flag("output_dtype")
    made = call(
        s.data("x", shape, -8, 8),
        scale,
        None if by_attribute else _as_constant(s, zero),
        output_dtype=code_of(stored) if by_attribute else None,
        precision=s.pick("precision", None, 1),
        saturate=s.pick("saturate", None, 0) if stored == "float8_e5m2" else None,
        **attributes,
    )
    if zero.dtype.isbuiltin == 1:
        return made
    s.tolerance = 33 if "float8" in stored else 2  # A step, where values are largest.
    return made._replace(after=lambda y: s.cast(y, "float32"), kept=("y_zero_point",))


@recipe("DequantizeLinear", typed_by=None)
def dequantize(s: Sketch) -> Call:
    s.needs(19 if s.typed("float32", "float16") == "float16" else 1)
    stored = s.pick("from", "uint8", "int8", "int32", *_SINCE)
    shape, scale, zero, attributes = _parameters(s, stored)
    high = 1 if stored.endswith("t2") else 4 if zero.dtype.isbuiltin != 1 else 100
    codes = s.values("x", shape, 0 if stored[0] == "u" else -high, high, "int32").astype(stored)
    x = s.fed("x", codes) if codes.dtype.isbuiltin == 1 else s.constant(codes)
    to = code_of(s.dtype) if s.flag("output_dtype") else None
    return call(x, scale, _as_constant(s, zero), output_dtype=to, **attributes)


@recipe("DynamicQuantizeLinear")
def dynamic(s: Sketch) -> Call:
    s.is_continuous = False
    limits = s.named("values", mixed=(-3, 4), positive=(1, 4), negative=(-4, -1))
    return call(s.data("x", s.shape(empty=False), *limits))


def _dtypes(s: Sketch) -> tuple[str, str]:
    return s.pick("types", ("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"))


def _codes(s: Sketch, name: str, shape: tuple[int, ...], dtype: str, reach: int) -> tuple[Any, Any]:
    """With their zero point."""
    zero = 120 if dtype == "uint8" else 0 if name == "w" else -5
    return s.values(name, shape, zero - reach, zero + reach, dtype), np.array(zero, dtype)


def _linear(s: Sketch, x_shape: Any, w_shape: Any, filters: int, **attributes: Any) -> Call:
    first, second = _dtypes(s)
    (x, x_zero), (w, w_zero) = (
        _codes(s, "x", x_shape, first, 100),
        _codes(s, "w", w_shape, second, 60),
    )
    per_channel = s.template != "ConvInteger" and s.flag("per_channel")
    w_zero = np.full(filters, w_zero) if per_channel else w_zero
    if "Integer" in s.template:
        return call(s.fed("x", x), w, x_zero, w_zero, **attributes)
    w_scale = s.values("w_scale", w_zero.shape, 0.003, 0.006, "float32")
    operands = [
        s.fed("x", x),
        np.float32(0.03),
        x_zero,
        w,
        w_scale,
        w_zero,
        np.float32(0.07),
        x_zero,
    ]
    if s.template == "QLinearConv":
        operands.append(s.values("b", [filters], -3000, 3000, "int32"))
    made = call(*operands, **attributes)
    for index, operand in enumerate(made.inputs[1:], 1):  # Fed one by one, they would be many.
        operands[index] = operand if index in (3, 4, 8) else s.constant(operand)
    return made._replace(inputs=tuple(operands))


@recipe("MatMulInteger QLinearMatMul", typed_by=None)
def integer_matmul(s: Sketch) -> Call:
    a, b = s.named(
        "shapes",
        matrices=((3, 8), (8, 4)),
        batched=((2, 3, 8), (8, 4)),
        one_row=((1, 67), (67, 35)),
        large=((19, 70), (70, 35)),
    )
    return _linear(s, a, b, b[-1])


@recipe("ConvInteger QLinearConv", typed_by=None)
def integer_conv(s: Sketch) -> Call:
    (sizes, attributes), (depth, filters, group) = window(s), channels(s)
    shape = (filters, depth // (group or 1), *attributes["kernel_shape"])
    return _linear(s, (1, depth, *sizes), shape, filters, group=group, **attributes)


@recipe("Pack Unpack")
def packing(s: Sketch) -> Call:
    axis, by_radix = s.pick("axis", None, 0), s.flag("radix")
    coding = {"radix": 4, "group_size": 4} if by_radix else {"bits": 2}
    if s.template == "Pack":
        wide = s.pick("output_type", None, 12)
        return call(s.data("x", (16, 16), 0, 3), axis=axis, output_type=wide, **coding)
    require(s.dtype in ("uint8", "uint32"))
    return call(s.data("x", (2, 2), 0, 255), 8 if s.dtype == "uint8" else 32, axis=axis, **coding)


@recipe("DequantizePacked")
def packed(s: Sketch) -> Call:
    scale = np.array([0.05], "<f2").view(np.uint8)
    payload = np.concatenate([scale, s.values("x", [32], 0, 255)])
    to = s.pick("output_dtype", None, 10)
    return call(s.fed("x", payload), shape=[32], format="gguf:q8_0", output_dtype=to)
