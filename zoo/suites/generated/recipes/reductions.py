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
    axes = s.pick("axes", [-1], [0], [1], [0, 2], [0, 1, 2], None, [-1, -3], []) if shape else None
    if axes == []:  # Only an input can be an empty list.
        s.needs(13 if s.template == "ReduceSum" else 18)
    # The spec says what each of the others gives for no values at all, since opset 18.
    if s.template != "ReduceMean" and s.flag("of_nothing"):
        require(axes == [-1] and all(shape))
        s.needs(18)
        s.is_continuous = False
        s.takes_any_value = False
        return call(s.data("x", (*shape[:-1], 0)), axes=axes)._replace(kept=("axes",))
    require(all(shape) or axes in ([-1], [1]))
    s.together("opset18", "axes_None", "keepdims_0")
    limits = {"ReduceLogSum": (1, 4), "ReduceProd": (0.8, 1.25)}.get(s.template, (-3, 3))
    s.takes_any_value = s.template != "ReduceLogSum"
    noop = 1 if s.flag("noop_with_empty_axes") else None
    if noop and axes and not s.flag("with_axes"):
        axes = None
    x = s.data("x", shape, *limits)
    return call(x, axes=axes, noop_with_empty_axes=noop)._replace(kept=("axes",))


def _ranked(s: Sketch, shape: tuple[int, ...], limit: int = 3) -> str:
    """Adds data that is put in order, and offers ties, among which the spec says who wins."""
    if s.flag("ties"):
        return s.fed("x", s.values("x", shape, 0, 2, "int32").astype(s.dtype))
    return s.data("x", shape, -limit, limit)


@recipe("ArgMax ArgMin")
def position(s: Sketch) -> Call:
    s.is_continuous = False
    shape = s.shape(least=1)
    axis = s.pick("axis", -1, 0, 1, None)
    require(all(shape) or axis in (-1, 1))
    s.together("select_last_index_1", "ties", "symbolic")
    s.together("select_last_index_1", "ties", "axis_0")
    return call(_ranked(s, shape), axis=len(shape) - 1 if s.opsets[""] < 11 else axis)


@recipe("Hardmax LogSoftmax Softmax LogCumSumExp")
def softmax(s: Sketch) -> Call:
    is_large = s.flag("large_values")
    s.is_continuous = s.template != "Hardmax" and not is_large
    limit = 90 if is_large else 3
    shape = s.shape(least=1)
    if s.template == "Hardmax":
        x = _ranked(s, shape, limit)
    else:
        x = s.data("x", shape, -limit, limit)
    s.cross("opset11")
    s.together("opset11", "symbolic")
    return call(x, axis=s.pick("axis", None, 0, 1, -1, -2))


@recipe("CumProd CumSum")
def cumulative(s: Sketch) -> Call:
    limits = (0.8, 1.25) if s.template == "CumProd" else (-3, 3)
    return call(s.data("x", s.shape(least=1), *limits), s.pick("axis", 0, 1, -1))


@recipe("TopK")
def top_k(s: Sketch) -> Call:
    s.is_continuous = False
    shape = s.shape(least=1)
    axis = s.pick("axis", None, 0, 1, -2)
    require(-len(shape) <= (axis or 0) < len(shape))
    size = shape[-1 if axis is None else axis]
    k = min(s.named("k", two=2, one=1, all=size), size)
    # Unsorted results have no order to compare, unless there is only one.
    unsorted = s.flag("sorted_0")
    if unsorted:
        k = min(k, 1)
    if "ties" in s.choices.taken:
        s.needs(11)  # It settled them.
    given = k if s.opsets[""] < 10 else [k]
    return call(_ranked(s, shape), K=given, axis=axis, sorted=0 if unsorted else None)


@recipe("Unique")
def unique(s: Sketch) -> Call:
    s.is_continuous = False
    values = s.values("x", s.shape(2, least=1, empty=False), 0, 2, "int32")
    x = s.fed("x", integers_as(values, s.dtype))
    s.cross("all_outputs")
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
