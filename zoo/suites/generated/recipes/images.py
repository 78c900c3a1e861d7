"""Convolutions and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, require

# A compiler has a converter and a kernel for each number of spatial axes.
OTHER_RANKS = ("spatial_axes_one", "spatial_axes_three")


def _per_axis(value: Any, count: int) -> Any:
    """Repeats `value` for an attribute of `count` entries. None leaves the attribute out.

    With "uneven", each axis gets another value, so that it shows if two are mixed up.
    """
    if value is None:
        return None
    if value == "uneven":
        return [2, 3, 1][:count]
    return [value] * count


def window(s: Sketch) -> tuple[tuple[int, ...], dict[str, Any]]:
    """Chooses the sizes of an image, and the attributes of a window that slides over it."""
    sizes = s.named("spatial_axes", two=(6, 7), one=(8,), three=(6, 5, 6), large=(19, 23))
    rank = len(sizes)
    kernel = _per_axis(s.pick("kernel", 3, 2, 1, "uneven"), rank)
    stride = s.pick("strides", None, 2, 3, "uneven")
    pads = s.named(
        "pads",
        none=None,
        even=[1] * 2 * rank,
        end_only=[0] * rank + [1] * rank,
        uneven=[1, 0, 2][:rank] + [2, 1, 0][:rank],
    )
    if s.flag("strided_and_padded"):
        stride = stride or 2
        pads = pads or [1] * 2 * rank
    auto_pad = None
    if not pads:
        auto_pad = s.pick("auto_pad", None, "SAME_UPPER", "SAME_LOWER", "VALID")
    dilation: int | str | None = None
    if auto_pad:
        stride = stride or (None if s.flag("unit_strides") else 2)
        if s.flag("dilated"):
            dilation = 2
    else:
        dilation = s.pick("dilations", None, 2, "uneven")
    if pads or auto_pad:
        require(min(kernel) > max(pads or [1]))
    dilations = [1, 2, 1][:rank] if dilation == "uneven" else _per_axis(dilation, rank)
    return sizes, {
        "kernel_shape": kernel,
        "strides": _per_axis(stride, rank),
        "dilations": dilations,
        "pads": pads,
        "auto_pad": auto_pad,
    }


def _small_window(s: Sketch) -> tuple[int, dict[str, Any]]:
    """Chooses how a 2×2 window slides over a 5×5 image.

    Returns the number of its positions along each axis, and its attributes.
    """
    pad = s.pick("pads", None, 1)
    stride = s.pick("strides", None, 2)
    dilation = s.pick("dilations", None, 2)
    padded_size = 5 + 2 * (pad or 0)
    window_size = (dilation or 1) + 1
    positions = (padded_size - window_size) // (stride or 1) + 1
    return positions, {
        "pads": _per_axis(pad, 4),
        "strides": _per_axis(stride, 2),
        "dilations": _per_axis(dilation, 2),
    }


def channels(s: Sketch) -> tuple[int, int, int | None]:
    """Chooses the numbers of input channels, output channels and groups.

    Blocked layouts need multiples of 16.
    """
    return s.named(
        "channels",
        few=(3, 4, None),
        blocked=(16, 32, None),
        grouped=(4, 6, 2),
        depthwise=(16, 16, 16),
        one=(1, 1, None),
        multiplied=(3, 6, 3),
        many=(35, 37, None),
    )


@recipe("Conv ConvTranspose")
def convolution(s: Sketch) -> Call:
    sizes, attributes = window(s)
    depth, filters, group = channels(s)
    kernel = attributes["kernel_shape"]
    batch = s.pick("batch", 1, 2, 0)
    s.cross(*OTHER_RANKS)
    s.together("channels_many", "spatial_axes_large")
    s.together("auto_pad_SAME_UPPER", "no_kernel_shape")
    s.together("auto_pad_SAME_UPPER", "symbolic")
    if s.flag("no_kernel_shape"):
        attributes["kernel_shape"] = None
    if s.template == "Conv":
        weights_shape = (filters, depth // (group or 1), *kernel)
    else:
        weights_shape = (depth, filters // (group or 1), *kernel)
        output = s.pick("output", None, "padding", "shape")
        s.cross("output_padding")
        if output == "shape":
            require(not (attributes["dilations"] or attributes["pads"]))
        if output:
            require(not attributes["auto_pad"])
            attributes["strides"] = [2] * len(sizes)
        if output == "padding":
            attributes["output_padding"] = [1] * len(sizes)
        elif output == "shape":  # One less than the whole output, along each axis.
            attributes["output_shape"] = [2 * size + taps - 3 for size, taps in zip(sizes, kernel)]
    x = s.data("x", (batch, depth, *sizes))
    w = s.weights("w", weights_shape, fan_in=int(np.prod(weights_shape[1:])))
    return call(x, w, s.weights("b", [filters]), group=group, **attributes)


@recipe("DeformConv")
def deformable(s: Sketch) -> Call:
    group = s.pick("group", None, 2)
    offset_group = s.pick("offset_group", None, 2)
    size, attributes = _small_window(s)
    taps = 4 * (offset_group or 1)
    return call(
        s.data("x", (1, 4, 5, 5)),
        s.weights("w", (2, 4 // (group or 1), 2, 2), 16),
        s.data("offset", (1, 2 * taps, size, size), -0.9, 0.9),
        s.weights("b", [2]),
        s.data("mask", (1, taps, size, size), 0, 1),
        kernel_shape=[2, 2],
        group=group,
        offset_group=offset_group,
        **attributes,
    )


@recipe("AveragePool LpPool MaxPool")
def pool(s: Sketch) -> Call:
    sizes, attributes = window(s)
    if s.template != "LpPool":  # Compilers make it of AveragePool.
        s.cross(*OTHER_RANKS)
    # These two matter only where a window hangs over the edge.
    ceil = s.pick("ceil_mode", None, 1)
    counts = s.pick("count_include_pad", None, 1) if s.template == "AveragePool" else None
    if ceil or counts:
        require(not attributes["auto_pad"] and min(attributes["kernel_shape"]) > 1)
        attributes["strides"] = attributes["strides"] or [2] * len(sizes)
        if counts or not s.flag("unpadded"):
            attributes["pads"] = attributes["pads"] or [1] * 2 * len(sizes)
    if ceil and s.template == "AveragePool" and s.flag("counting_pads"):
        counts = 1
    p = s.pick("p", None, 1, 3) if s.template == "LpPool" else None
    x = s.data("x", (1, s.pick("channels", 2, 16), *sizes))
    return call(x, ceil_mode=ceil, count_include_pad=counts, p=p, **attributes)


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(s: Sketch) -> Call:
    sizes = s.named("spatial_axes", two=(3, 5), one=(5,), three=(2, 3, 4), ones=(1, 1))
    p = s.pick("p", None, 1, 3) if "Lp" in s.template else None
    return call(s.data("x", (2, s.pick("channels", 3, 16), *sizes)), p=p)


@recipe("MaxUnpool")
def unpool(s: Sketch) -> Call:
    pads = s.pick("pads", None, [0, 0, 1, 1])
    shape = None if pads else [1, 1, 4, 4]
    places = np.array([[[[0, 2], [7, 5]]]])
    x = s.data("x", (1, 1, 2, 2))
    wanted = call(x, places, shape, kernel_shape=[2, 2], strides=[2, 2], pads=pads)
    return wanted._replace(ranks=(4,))


@recipe("Col2Im")
def columns(s: Sketch) -> Call:
    size, attributes = _small_window(s)
    return call(s.data("x", (1, 8, size * size)), [5, 5], [2, 2], **attributes)
