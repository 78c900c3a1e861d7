"""Convolutions and pools, and what optimizers fold into them."""

from __future__ import annotations

import math
from typing import Any

from ..sketch import Sketch, require
from .products import activated, batch_normalized
from .registry import pattern


def _convolved(s: Sketch) -> tuple[str, str, tuple[int, ...]]:
    """Returns an image, a convolution of it, and the shape that both have."""
    s.typed("float32", "float16")
    # Blocked layouts need 16 channels.
    depth, group = s.named("channels", few=(4, 1), blocked=(16, 1), depthwise=(16, 16), odd=(20, 1))
    sizes = s.named("spatial_axes", two=(4, 6), one=(4,))
    kernel = s.pick("kernel", 3, 1)
    image_shape = (1, depth, *sizes)
    weights_shape = [depth, depth // group] + [kernel] * len(sizes)
    x = s.data("x", image_shape)
    w = s.weights("w", weights_shape, fan_in=math.prod(weights_shape[1:]))
    bias = None if s.flag("no_bias") else s.weights("b", [depth])
    operator = "ConvTranspose" if s.flag("transposed_conv") else "Conv"
    y = s.op(operator, x, w, bias, pads=[kernel // 2] * 2 * len(sizes), group=group)
    return x, y, image_shape


@pattern
def conv_arithmetic(s: Sketch) -> str:
    _, y, shape = _convolved(s)
    ones = [1] * (len(shape) - 2)
    operand_shape = s.named(
        "operand",
        "operand",
        channels=(shape[1], *ones),
        batched=(1, shape[1], *ones),
        scalar=(),
        size1=(1,),
        last=shape[-1:],
        full=shape,
        higher_rank=(1, 1, shape[1], *ones),
    )
    operand = s.weights("operand", operand_shape, low=0.5)
    for operator in s.pick("by", ["Add"], ["Mul"], ["Sub"], ["Div"], ["Mul", "Add"]):
        y = s.op(operator, y, operand) if operator == "Div" else s.commuted(operator, y, operand)
    return y


@pattern
def conv_batch_norm(s: Sketch) -> str:
    _, y, shape = _convolved(s)
    y = batch_normalized(s, y, shape[1])
    if s.flag("activated"):
        return s.op("Relu", y)
    return y


@pattern
def conv_activation(s: Sketch) -> str:
    return activated(s, _convolved(s)[1])


@pattern
def conv_residual(s: Sketch) -> str:
    x, y, shape = _convolved(s)
    kind = s.pick("adds", "input", "other", "itself", "pooled", "conv")
    if kind == "conv":
        depth = shape[1]
        pointwise = [depth, depth] + [1] * len(shape[2:])
        other = s.op("Conv", x, s.weights("w2", pointwise, fan_in=depth))
    elif kind == "pooled":
        other = s.op("GlobalAveragePool", x)
    elif kind == "other":
        other = s.data("other", shape)
    elif kind == "input":
        other = x
    else:
        other = y
    y = s.commuted(s.pick("by", "Add", "Sum", "Mul"), y, other)
    if s.flag("not_activated"):
        return y
    return activated(s, y)


@pattern
def blocked_conv(s: Sketch) -> str:
    """What follows a convolution may be kept in its blocked layout."""
    s.typed("float32", "float16")
    depth = s.pick("channels", 16, 20, 3)
    x = s.data("x", (1, depth, 4, 6))
    w = s.weights("w", (32, depth, 3, 3), 9 * depth)
    y = s.op("Conv", x, w, pads=[1] * 4)
    pools = ("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool")
    step = s.pick("then", *pools, "Resize", "Concat", "Transpose", "BatchNormalization", "Swish")
    if step in ("MaxPool", "AveragePool"):
        pads = s.named("pads", even=[1] * 4, none=None, end_only=[0, 0, 1, 1])
        switches = {"ceil_mode": s.pick("ceil_mode", None, 1)}
        if step == "AveragePool":
            switches["count_include_pad"] = s.pick("count_include_pad", None, 1)
        return s.op(step, y, kernel_shape=[3, 3], strides=[2, 2], pads=pads, **switches)
    if step == "Resize":
        way = s.pick("coordinates", "asymmetric", "half_pixel", "align_corners")
        scales = s.constant([1, 1, *s.pick("by", (2, 2), (3, 1))], "float32")
        modes = {"mode": s.pick("mode", "nearest", "linear"), "nearest_mode": "floor"}
        s.is_continuous = False
        return s.op(step, y, None, scales, coordinate_transformation_mode=way, **modes)
    if step == "Concat":
        return s.op(step, y, s.op("Relu", y), axis=s.pick("axis", 1, 2, -3))
    if step == "Transpose":
        return s.op(step, y, perm=s.pick("perm", [0, 2, 3, 1], [0, 3, 2, 1]))
    if step == "Swish":
        return s.op("Mul", y, s.op("Sigmoid", y))
    if step in pools:
        return s.op(step, y)
    return batch_normalized(s, y, 32)


def _padded(s: Sketch) -> str:
    """Pads an image that lies mostly below zero, so that padded zeros show in a maximum."""
    s.typed()
    pads = s.named(
        "pads",
        "pads",
        even=[0, 0, 1, 1] * 2,
        end_only=[0] * 6 + [1, 2],
        zero=[0] * 8,
        channels=[0, 1, 1, 1] * 2,
        negative=[0, 0, -1, 1] * 2,
    )
    mode = s.pick("mode", None, "reflect", "edge")
    value = s.pick("value", None, 0.0, 1.5)
    x = s.data("x", (1, 4 - 2 * pads[1], 5, 6), -3, 1)
    axes = [2, 3] if s.flag("axes") else None
    if axes:
        s.needs(18)
        require(not pads[1])
        pads = pads[2:4] + pads[6:]
    amounts = s.setting("pads", pads)
    filler = None if value is None else s.setting("value", value)
    y = s.op("Pad", x, amounts, filler, axes, mode=mode)
    if s.flag("cast_between"):
        return s.cast(y, s.dtype)
    return y


def _window(s: Sketch) -> dict[str, Any]:
    padding: dict[str, Any] = s.named(
        "own_pads",
        none={},
        zero={"pads": [0] * 4},  # as exporters write it
        even={"pads": [1] * 4},
        same={"auto_pad": "SAME_UPPER"},
    )
    return {"kernel_shape": [3, 3], "strides": s.pick("strides", None, [2, 2]), **padding}


@pattern
def pad_conv(s: Sketch) -> str:
    return s.op("Conv", _padded(s), s.weights("w", (3, 4, 3, 3), 36), **_window(s))


@pattern
def pad_max_pool(s: Sketch) -> list[str]:
    x = _padded(s)
    count = 2 if s.flag("indices") else 1
    s.is_continuous = count == 1
    return s.many("MaxPool", count, x, ceil_mode=s.pick("ceil_mode", None, 1), **_window(s))


@pattern
def pad_average_pool(s: Sketch) -> str:
    switches = {name: s.pick(name, None, 1) for name in ("ceil_mode", "count_include_pad")}
    return s.op("AveragePool", _padded(s), **switches, **_window(s))
