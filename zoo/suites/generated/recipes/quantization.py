"""Operators on quantized values. Weights keep to 7 bits, as wider ones saturate some kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, code_of, require
from .images import channels, window

# The first opset that can quantize to each of the newer dtypes.
_SINCE = {
    "int16": 21,
    "uint16": 21,
    "int4": 21,
    "uint4": 21,
    "float8_e4m3fn": 19,
    "float8_e5m2": 19,
    "float4_e2m1fn": 23,
    "int2": 25,
    "uint2": 25,
}
_SCALE_SHAPES = {
    "tensor": (),
    "size1": (1,),
    "axis": (3,),
    "last_axis": (32,),
    "block": (2, 3, 2),
    "first_axis": (2,),
}


def _parameters(s: Sketch, stored: str) -> tuple[tuple[int, ...], Any, Any, dict[str, Any]]:
    """Chooses how a tensor is quantized to the dtype `stored`.

    Returns the tensor's shape, its scale, its zero point, and attributes that say how they apply.
    """
    s.needs(_SINCE.get(stored, 1))
    layout = s.pick("per", *_SCALE_SHAPES)
    shape = s.shape() if layout == "tensor" else (2, 3, 32)
    for opset in ("opset10", "opset19", "opset21", "opset23"):
        s.together(opset, "rank1")
    if layout not in ("tensor", "size1"):
        s.needs(13)
    if "float" in stored or stored == "int32":
        largest_zero = 0
    elif stored.endswith(("int2", "int4")):
        largest_zero = 1
    else:
        largest_zero = 9
    zero = s.values("zero", _SCALE_SHAPES[layout], 0, largest_zero, "int32").astype(stored)
    scale = s.values("scale", _SCALE_SHAPES[layout], 0.03, 0.06)

    attributes: dict[str, Any] = {"axis": None, "block_size": None}
    if layout == "last_axis":
        attributes["axis"] = -1
    elif layout == "first_axis":
        attributes["axis"] = 0
    elif layout == "block":
        attributes.update(axis=2, block_size=16)
    return shape, scale, zero, attributes


def _can_be_fed(value: Any) -> bool:
    """Says whether `value` has one of NumPy's own dtypes, as its files hold no others."""
    return bool(value.dtype.isbuiltin == 1)


def _as_constant(s: Sketch, value: Any) -> Any:
    """Makes `value` a plain constant if no form could feed it."""
    if _can_be_fed(value):
        return value
    return s.constant(value)


@recipe("QuantizeLinear", typed_by=None)
def quantize(s: Sketch) -> Call:
    s.is_continuous = False
    if s.typed("float32", "float16") == "float16":
        s.needs(19)
    stored = s.pick("to", "uint8", "int8", *_SINCE)
    shape, scale, zero, attributes = _parameters(s, stored)
    by_attribute = s.flag("output_dtype")
    wanted = call(
        s.data("x", shape, -8, 8),
        scale,
        None if by_attribute else _as_constant(s, zero),
        output_dtype=code_of(stored) if by_attribute else None,
        precision=s.pick("precision", None, 1),
        saturate=s.pick("saturate", None, 0) if stored == "float8_e5m2" else None,
        **attributes,
    )
    if _can_be_fed(zero):
        return wanted
    s.tolerance = 33 if "float8" in stored else 2  # A step, where values are largest.
    return wanted._replace(after=lambda y: s.cast(y, "float32"), kept=("y_zero_point",))


@recipe("DequantizeLinear", typed_by=None)
def dequantize(s: Sketch) -> Call:
    if s.typed("float32", "float16") == "float16":
        s.needs(19)
    stored = s.pick("from", "uint8", "int8", "int32", *_SINCE)
    shape, scale, zero, attributes = _parameters(s, stored)
    s.cross("no_x_zero_point")
    if stored.endswith("int2"):
        high = 1
    elif _can_be_fed(zero):
        high = 100
    else:
        high = 4
    low = 0 if stored.startswith("u") else -high
    codes = s.values("x", shape, low, high, "int32").astype(stored)
    x = s.fed("x", codes) if _can_be_fed(codes) else s.constant(codes)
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
    """Returns quantized values that lie within `reach` of their zero point, and that point."""
    if dtype == "uint8":
        zero = 120
    elif name == "w":
        zero = 0
    else:
        zero = -5
    return s.values(name, shape, zero - reach, zero + reach, dtype), np.array(zero, dtype)


def _linear(s: Sketch, x_shape: Any, w_shape: Any, filters: int, **attributes: Any) -> Call:
    """Describes a product or a convolution of quantized operands, with `filters` outputs."""
    x_dtype, w_dtype = _dtypes(s)
    x, x_zero = _codes(s, "x", x_shape, x_dtype, reach=100)
    w, w_zero = _codes(s, "w", w_shape, w_dtype, reach=60)
    if s.template != "ConvInteger" and s.flag("per_channel"):
        w_zero = np.full(filters, w_zero)
    if "Integer" in s.template:
        return call(s.fed("x", x), w, x_zero, w_zero, **attributes)
    # Most parameters are plain constants, as feeding each in turn would make too many models.
    operands = [
        s.fed("x", x),
        s.constant(np.float32(0.03)),
        s.constant(x_zero),
        w,
        s.values("w_scale", w_zero.shape, 0.003, 0.006, "float32"),
        s.constant(w_zero),
        s.constant(np.float32(0.07)),
        s.constant(x_zero),
    ]
    if s.template == "QLinearConv":
        operands.append(s.values("b", [filters], -3000, 3000, "int32"))
    return call(*operands, **attributes)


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
    (sizes, attributes) = window(s)
    (depth, filters, group) = channels(s)
    shape = (filters, depth // (group or 1), *attributes["kernel_shape"])
    return _linear(s, (1, depth, *sizes), shape, filters, group=group, **attributes)


@recipe("Pack Unpack")
def packing(s: Sketch) -> Call:
    axis = s.pick("axis", None, 0)
    by_radix = s.flag("radix")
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
