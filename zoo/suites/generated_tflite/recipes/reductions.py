"""Operators that sum, normalise or rank the values along axes."""

from __future__ import annotations

import numpy as np

from ...tflite_graph import type_code
from ..sketch import NUMBERS, REALS, Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor


@recipe("MEAN", "SUM", crosses_int8=True)
@recipe("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ALL", "REDUCE_ANY")
def reduce(s: Sketch) -> Outputs:
    if s.name in ("REDUCE_ALL", "REDUCE_ANY"):
        s.typed("bool")
    else:
        s.typed(*NUMBERS)
    shape = s.shape(4)
    if s.is_quantized and s.name in ("MEAN", "SUM"):  # A few results hide a small offset.
        shape = (96, *shape[1:])
    if s.dtype == "bool":  # Few values differ from the rest, so that the results are mixed.
        is_rare = np.arange(np.prod(shape)).reshape(shape) % 7 == 3
        x = s.operand("x", is_rare == (s.name == "REDUCE_ANY"))
    else:
        x = s.data("x", shape)
    axes = s.named("axes", inner=[1, 2], scalar=0, m1=[-1], all=[0, 1, 2], twice=[1, -2], none=[])
    fields = s.named("dims", dropped={"keepDims": False}, kept={"keepDims": True}, unsaid={})
    return s.op(s.name, x, s.setting("axes", axes), **fields)


def _distinct(s: Sketch) -> Tensor:
    """Adds data with no ties, even once it is quantized."""
    return s.data("x", s.shape(1), -60, 90)


@recipe("ARG_MAX", "ARG_MIN")
def arg_extreme(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "uint8", "int32")
    x = _distinct(s)
    axis = s.setting(
        "axis", s.named("axis", first=0, second=1, m1=-1, vector=[2]), "int32", "int64"
    )
    dtype = s.pick("to", "int64", "int32")
    return s.op(s.name, x, axis, dtype=dtype, outputType=type_code(dtype))


@recipe("TOPK_V2")
def top_k(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    x = _distinct(s)
    count = min(s.pick("k", 2, 1, 5), x.shape[-1])
    return s.many(s.name, [x, s.setting("k", count)], [s.dtype, "int32"])


@recipe("CUMSUM")
def cumsum(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64")
    return s.op(
        s.name,
        s.data("x", s.shape(1)),
        s.setting("axis", s.pick("axis", 0, 1, -1)),
        exclusive=s.flag("exclusive", about="order"),
        reverse=s.flag("reverse", about="order"),
    )


@recipe("SOFTMAX", crosses_int8=True)
def softmax(s: Sketch) -> Outputs:
    s.typed(*REALS)
    limit = s.pick("logits", 4, 200)
    x = s.data("x", s.shape(1, 2, 4), -limit, limit)
    return s.op(s.name, x, beta=s.pick("beta", 1.0, 0.4))


@recipe("LOG_SOFTMAX")
def log_softmax(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "uint8")
    limit = s.pick("logits", 4, 200)
    return s.op(s.name, s.data("x", s.shape(1, 2, 4), -limit, limit))


@recipe("L2_NORMALIZATION")
def l2_normalization(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "uint8")
    values = s.values("x", s.shape(1, 2, 4)).copy()
    if s.flag("zero_row"):
        values[0] = 0
    return s.op(s.name, s.operand("x", values))
