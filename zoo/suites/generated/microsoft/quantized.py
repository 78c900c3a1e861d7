"""Operators on quantized values. Weights keep to 7 bits, as wider ones saturate some kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..sketch import WEIGHT_ONLY_TOLERANCE, Sketch, require
from .registry import node, operator_of, optional, own_operator

_ZEROS = {"uint8": 120, "int8": -5}


def _parameters(s: Sketch, scale: float) -> list[Any]:
    """Returns `scale`, and a zero point in the sketch's dtype."""
    return [np.float32(scale), np.array(_ZEROS[s.dtype], s.dtype)]


def _codes(s: Sketch, name: str, shape: tuple[int, ...], scale: float = 0.031) -> list[Any]:
    """Adds a quantized input, and returns it with its scale and its zero point."""
    zero = _ZEROS[s.dtype]
    return [s.data(name, shape, zero - 100, zero + 100), *_parameters(s, scale)]


def _typed(s: Sketch) -> None:
    s.dtype = s.pick("of", "uint8", "int8")
    s.cross("of_int8")


@own_operator("QLinearAdd QLinearMul")
def binary(s: Sketch) -> list[str]:
    _typed(s)
    shape = s.named("shape", usual=(2, 3, 5), long=(2, 3, 131))
    other = s.named("b", full=shape, last=shape[-1:], scalar=(), column=(3, 1))
    operands = [*_codes(s, "a", shape), *_codes(s, "b", other, 0.017), *_parameters(s, 0.043)]
    return node(s, [3], *operands)


@own_operator("QLinearLeakyRelu QLinearSigmoid")
def activation(s: Sketch) -> list[str]:
    _typed(s)
    shape = s.named("shape", usual=(2, 3, 5), long=(2, 3, 131))
    if operator_of(s) == "QLinearSigmoid":
        return node(s, [3], *_codes(s, "x", shape), *_parameters(s, 0.009))
    alpha = s.pick("alpha", None, 0.3)
    return node(s, [3], *_codes(s, "x", shape), *_parameters(s, 0.027), alpha=alpha)


@own_operator("QLinearSoftmax")
def softmax(s: Sketch) -> list[str]:
    _typed(s)
    lowest = np.array(np.iinfo(s.dtype).min, s.dtype)
    operands = [*_codes(s, "x", (2, 3, 5)), np.float32(1 / 256), lowest]
    return node(s, [3], *operands, axis=s.pick("axis", -1, 1), opset=13)


@own_operator("QLinearAveragePool QLinearGlobalAveragePool")
def pool(s: Sketch) -> list[str]:
    _typed(s)
    operands = [*_codes(s, "x", (1, 5, 6, s.pick("width", 7, 19))), *_parameters(s, 0.019)]
    attributes: dict[str, Any] = {"channels_last": s.pick("channels_last", 0, 1)}
    if operator_of(s) == "QLinearAveragePool":
        attributes["kernel_shape"] = [3, 3]
        attributes["strides"] = s.pick("strides", None, [2, 2])
        attributes["pads"] = s.pick("pads", None, [1, 1, 1, 1])
        if attributes["pads"]:
            attributes["count_include_pad"] = s.pick("count_include_pad", None, 1)
    return node(s, [4], *operands, **attributes)


@own_operator("QLinearConcat")
def concat(s: Sketch) -> list[str]:
    _typed(s)
    parts = [*_codes(s, "a", (2, 3, 5)), *_codes(s, "b", (2, 3, 5), 0.017)]
    return node(s, [3], *_parameters(s, 0.031), *parts, axis=s.pick("axis", 1, 0, -1))


@own_operator("QLinearWhere")
def where(s: Sketch) -> list[str]:
    _typed(s)
    condition = s.data("condition", s.named("condition", full=(3, 5), last=(5,)), dtype="bool")
    parts = [*_codes(s, "a", (3, 5)), *_codes(s, "b", (3, 5), 0.017)]
    return node(s, [2], condition, *parts, *_parameters(s, 0.031))


def _weights(s: Sketch, depth: int, width: int, dtype: str) -> list[Any]:
    """Adds quantized weights, and returns them with their scale and their zero point."""
    zero = 120 if dtype == "uint8" else 0
    shape = (width,) if s.flag("per_channel") else ()
    codes = s.setting("w", s.values("w", (depth, width), zero - 60, zero + 60, dtype))
    return [codes, s.values("w_scale", shape, 0.003, 0.006, "float32"), np.full(shape, zero, dtype)]


def _sizes(s: Sketch) -> tuple[int, int, int]:
    return s.named("sizes", small=(3, 8, 4), one_row=(1, 67, 35), large=(19, 70, 35))


@own_operator("QGemm")
def gemm(s: Sketch) -> list[str]:
    _typed(s)
    m, k, n = _sizes(s)
    operands = [*_codes(s, "a", (m, k)), *_weights(s, k, n, "int8")]
    operands.append(None if s.flag("no_bias") else s.values("bias", [n], -3000, 3000, "int32"))
    if s.flag("float_result"):
        s.dtype = "float32"
    else:
        operands += _parameters(s, 0.07)
    return node(s, [2], *operands, alpha=s.pick("alpha", None, 0.7))


@own_operator("DynamicQuantizeMatMul MatMulIntegerToFloat")
def matmul_to_float(s: Sketch) -> list[str]:
    m, k, n = _sizes(s)
    w, w_scale, w_zero = _weights(s, k, n, s.pick("weights", "int8", "uint8"))
    bias = optional(s, "bias", [n])
    if operator_of(s) == "DynamicQuantizeMatMul":
        return node(s, [2], s.data("a", (m, k)), w, w_scale, w_zero, bias)
    a = s.data("a", (m, k), 20, 220, "uint8")
    return node(s, [2], a, w, np.float32(0.031), w_scale, np.uint8(120), w_zero, bias)


@own_operator("MatMulInteger16")
def matmul_of_shorts(s: Sketch) -> list[str]:
    m, k, n = _sizes(s)
    a = s.data("a", (m, k), -999, 999, "int16")
    b = s.setting("b", s.values("b", (k, n), -999, 999, "int16"))
    s.dtype = "int32"
    return node(s, [2], a, b)


@own_operator("MatMulNBits")
def matmul_of_blocks(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    m, k, n = s.named("sizes", small=(3, 32, 4), one_row=(1, 64, 35), large=(19, 136, 35))
    bits = s.pick("bits", 4, 8, 2)
    block_size = s.pick("block_size", 32, 16, 128)
    level = s.pick("accuracy_level", None, 1, 4)
    if level == 4:
        s.tolerance = WEIGHT_ONLY_TOLERANCE
    s.cross("accuracy_level_4")
    blocks = math.ceil(k / block_size)
    codes = s.values("w", (n, blocks, block_size * bits // 8), 0, 255, "uint8")
    step = 0.4 / 2**bits
    zero = s.named(
        "zero_points",
        none=None,
        packed=s.values("zero", (n, math.ceil(blocks * bits / 8)), 0, 255, "uint8"),
        floats=s.values("zero", (n, blocks), 0, 2**bits - 1),
    )
    require(bits == 4 or zero is None or zero.dtype == np.uint8)
    return node(
        s,
        [2],
        s.data("a", (m, k), -1, 1),
        s.setting("w", codes),
        s.setting("scales", s.values("scales", (n, blocks), step / 2, step)),
        zero,
        None,
        s.weights("bias", [n]) if s.flag("bias") else None,
        K=k,
        N=n,
        bits=bits,
        block_size=block_size,
        accuracy_level=level,
    )


@own_operator("GatherBlockQuantized")
def gather_blocks(s: Sketch) -> list[str]:
    s.typed("float32", "float16")
    s.needs(21)
    stored = s.pick("of", "int4", "uint4")
    low = 0 if stored == "uint4" else -8
    zero = None
    if not s.flag("no_zero_points"):
        zero = s.values("zero", (5, 2), low + 6, low + 9, "int32").astype(stored)
    indices: Any = s.named("indices", list=[3, 0, 3], negative=[-1, 2], matrix=[[1, 4], [0, 2]])
    return node(
        s,
        [np.ndim(indices) + 1],
        s.values("w", (5, 32), low, low + 15, "int32").astype(stored),
        s.fed("indices", np.array(indices)),
        s.setting("scales", s.values("scales", (5, 2), 0.02, 0.04)),
        zero,
        block_size=16,
        gather_axis=0,
        quantize_axis=1,
    )
