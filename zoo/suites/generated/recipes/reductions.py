"""Operators that work along an axis."""

from __future__ import annotations

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, require
from ..values import integers_as


@recipe(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def reduce(s: Sketch) -> Call:
    shape = s.shape()
    axes = s.pick("axes", [-1], [0], [1], [0, 2], [0, 1, 2], None) if shape else None
    require(all(shape) or axes in ([-1], [1]))
    limits = {"ReduceLogSum": (1, 4), "ReduceProd": (0.8, 1.25)}.get(s.template, (-3, 3))
    s.takes_any_value = s.template != "ReduceLogSum"
    noop = 1 if s.flag("noop_with_empty_axes") else None
    x = s.data("x", shape, *limits)
    return call(x, axes=None if noop else axes, noop_with_empty_axes=noop)._replace(kept=("axes",))


@recipe("ArgMax ArgMin")
def position(s: Sketch) -> Call:
    s.is_continuous = False
    shape = s.shape(least=1)
    axis = s.pick("axis", -1, 0, 1, None)
    require(all(shape) or axis in (-1, 1))
    return call(s.data("x", shape), axis=len(shape) - 1 if s.opsets[""] < 11 else axis)


@recipe("Hardmax LogSoftmax Softmax LogCumSumExp")
def softmax(s: Sketch) -> Call:
    is_large = s.flag("large_values")
    s.is_continuous = s.template != "Hardmax" and not is_large
    limit = 90 if is_large else 3
    return call(s.data("x", s.shape(least=1), -limit, limit), axis=s.pick("axis", None, 0, 1, -1))


@recipe("CumProd CumSum")
def cumulative(s: Sketch) -> Call:
    limits = (0.8, 1.25) if s.template == "CumProd" else (-3, 3)
    return call(s.data("x", s.shape(least=1), *limits), s.pick("axis", 0, 1, -1))


@recipe("TopK")
def top_k(s: Sketch) -> Call:
    s.is_continuous = False
    shape = s.shape(least=1)
    axis = s.pick("axis", None, 0, 1)
    require((axis or 0) < len(shape))
    size = shape[-1 if axis is None else axis]
    k = min(s.named("k", two=2, one=1, all=size), size)
    # Unsorted results have no order to compare, unless there is only one.
    unsorted = s.flag("sorted_0")
    if unsorted:
        k = min(k, 1)
    given = k if s.opsets[""] < 10 else [k]
    return call(s.data("x", shape), K=given, axis=axis, sorted=0 if unsorted else None)


@recipe("Unique")
def unique(s: Sketch) -> Call:
    s.is_continuous = False
    values = s.values("x", s.shape(2, least=1, empty=False), 0, 2, "int32")
    x = s.fed("x", integers_as(values, s.dtype))
    return call(x, axis=s.pick("axis", None, 0, -1))


@recipe("NonZero")
def non_zero(s: Sketch) -> Call:
    s.is_continuous = False
    require(s.dtype != "object")
    return call(s.fed("x", s.values("x", s.shape(least=1), 0, 2, "int32").astype(s.dtype)))


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(s: Sketch) -> Call:
    # SoftmaxCrossEntropyLoss is defined by way of the other loss, which takes no bfloat16.
    require("bfloat16" not in s.choices.taken)
    rest = s.named("rank", two=(), four=(2, 3))
    labels = s.fed("labels", np.resize([0, 1, 2, 3, 1], (4, *rest)))
    return call(
        s.data("x", (4, 5, *rest)),
        labels,
        s.weights("weights", [5], low=0.5),
        reduction=s.pick("reduction", None, "none", "sum"),
        ignore_index=s.pick("ignore_index", None, 1),
    )


@recipe("DFT")
def fourier(s: Sketch) -> Call:
    parts = s.named("signal", real=1, complex=2)
    onesided = s.pick("onesided", None, 1)
    inverse = s.pick("inverse", None, 1)
    require(not onesided or (parts == 1 and not inverse))
    x = s.data("x", (2, s.pick("length", 8, 5), 4, parts))
    length = s.pick("dft_length", None, 4, 12)
    axis = s.pick("axis", 1, 2)
    return call(x, length, axis=axis, onesided=onesided, inverse=inverse)


@recipe("STFT")
def short_time_fourier(s: Sketch) -> Call:
    window = None if s.flag("no_window") else s.weights("window", [8], low=0.2)
    length = None if window and s.flag("no_frame_length") else 8
    wanted = call(s.data("x", (2, 24, 1)), s.pick("frame_step", 4, 3), window, length)
    return wanted._replace(kept=("window", "frame_length"), ranks=(4,))
