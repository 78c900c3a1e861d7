"""Convolutions, pooling, resampling and detection."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, require

# A compiler has a converter and a kernel for each number of spatial axes.
_OTHER_RANKS = ("spatial_axes_one", "spatial_axes_three")


def _per_axis(value: int | str | None, count: int) -> Any:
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
    s.cross(*_OTHER_RANKS)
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
        s.cross(*_OTHER_RANKS)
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
    return call(
        s.data("x", (1, 8, size * size)),
        [5, 5],
        [2, 2],
        **attributes,
    )


def _interpolation(s: Sketch, mode: str | None) -> dict[str, Any]:
    """Chooses those attributes of a Resize that matter in `mode`, and leaves out the others."""
    attributes: dict[str, Any] = dict.fromkeys(["nearest_mode", "cubic_coeff_a", "exclude_outside"])
    if mode is None:
        attributes["nearest_mode"] = s.pick(
            "nearest_mode", None, "floor", "ceil", "round_prefer_ceil"
        )
    elif mode == "cubic":
        attributes["cubic_coeff_a"] = s.pick("cubic_coeff_a", None, -0.5)
        attributes["exclude_outside"] = s.pick("exclude_outside", None, 1)
    return attributes


@recipe("Resize")
def resize(s: Sketch) -> Call:
    depth = s.pick("channels", 2, 16)
    image = s.named("spatial_axes", two=(4, 6), one=(6,), three=(2, 4, 6))
    rank = len(image)
    x = s.data("x", (1, depth, *image))
    s.cross(*_OTHER_RANKS, "mode_linear")
    mode = s.pick("mode", None, "linear", "cubic")
    factors = s.named("by", up=(2, 2, 2), down=(0.5,) * 3, uneven=(3, 1.75, 0.75), one=(1, 1, 1))
    factors = factors[-rank:]
    s.is_continuous = False  # Integer kernels round in their own way.
    if s.opsets[""] < 11:
        require(mode != "cubic" and factors[-1] != 0.75)  # It did not say how to round.
        return call(x, scales=np.array([1, 1, *factors], np.float32), mode=mode)

    ways = ("pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize")
    way = s.pick("coordinates", None, *ways, "half_pixel_symmetric")
    is_roi_fed = not way and s.flag("cropped_by_input")
    if is_roi_fed:
        way = "tf_crop_and_resize"
    if way == "half_pixel_symmetric":
        s.needs(19)
    if way and not mode and s.flag("linear"):
        mode = "linear"
    crops = way == "tf_crop_and_resize"
    axes = s.pick("axes", None, [2, 3])
    require(rank == 2 or not axes)
    policy = s.pick("keep_aspect_ratio_policy", None, "not_larger", "not_smaller")
    if policy:
        require(not crops)
        axes = list(range(2, 2 + rank))
    is_sized = bool(policy) or crops or s.flag("sizes")
    s.together("sizes", "sizes_fed")
    s.together("sizes", "sizes_of_sizes")
    s.together("sizes", "sizes_of_sizes", "symbolic")
    antialias = s.pick("antialias", None, 1) if mode else None

    # Before opset 13, an input that is not used must still be there, as an empty tensor.
    roi = scales = np.array([], np.float32) if s.opsets[""] < 13 else None
    sizes = None
    first_axis = 2 if axes else 0
    if crops:
        starts = [0, 0, *[0.07, 0.13, 0.21][-rank:]]
        ends = [1, 1, *[0.91, 0.83, 1.37][-rank:]]
        roi = np.array(starts[first_axis:] + ends[first_axis:], np.float32)
        if is_roi_fed:
            roi = s.fed("roi", roi)
    if is_sized:
        resized = [int(size * factor) for size, factor in zip((2, 4, 5)[-rank:], factors)]
        sizes = [1, depth, *resized][first_axis:]
    else:
        if antialias and factors == (2,) * rank:  # It filters only when it shrinks an image.
            factors = (0.5,) * rank
        scales = np.array([1, 1, *factors][first_axis:], np.float32)
    return call(
        x,
        roi,
        scales,
        sizes,
        mode=mode,
        coordinate_transformation_mode=way,
        **_interpolation(s, mode),
        extrapolation_value=s.pick("extrapolation_value", None, 2.0) if crops else None,
        antialias=antialias,
        axes=axes,
        keep_aspect_ratio_policy=policy,
    )._replace(kept=("roi", "scales", "sizes"))


@recipe("Upsample")
def upsample(s: Sketch) -> Call:
    x = s.data("x", (1, 2, 3, 4))
    mode = s.pick("mode", None, "linear")
    if s.opsets[""] < 7:
        return call(x, height_scale=2.0, width_scale=3.0, mode=mode and "bilinear")
    return call(x, scales=np.array([1, 1, 2, 3], np.float32), mode=mode)


@recipe("GridSample")
def grid_sample(s: Sketch) -> Call:
    s.is_continuous = False
    rank = s.pick("spatial_axes", 2, 3)
    mode = s.pick("mode", None, "nearest", "cubic")
    padding = s.pick("padding_mode", None, "border", "reflection")
    s.cross("spatial_axes_3")
    # Its index arithmetic takes some compilers as long as a hundred other models.
    require(padding != "reflection" or not {"spatial_axes_3", "opset20"} & {*s.choices.taken})
    s.together("opset20", "mode_cubic")
    require(rank == 2 or mode != "cubic")
    if rank == 3:
        s.needs(20)
    # On a coarse grid that misses the borders between pixels, where `nearest` could go either way.
    grid = s.values("grid", (1, *(2, 3, 2)[:rank], rank), -4, 3, "int32") * 0.375 + 0.1875
    return call(
        s.data("x", (1, 2, *(4, 5, 3)[:rank])),
        s.fed("grid", grid.astype(s.dtype if "float" in s.dtype else "float32")),
        mode="bicubic" if mode == "cubic" and s.opsets[""] < 20 else mode,
        padding_mode=padding,
    )


@recipe("AffineGrid")
def affine_grid(s: Sketch) -> Call:
    rank = s.pick("spatial_axes", 2, 3)
    return call(s.data("theta", (2, rank, rank + 1), -1, 1), [2, 1, *(3, 4, 2)[:rank]])


@recipe("RoiAlign")
def roi_align(s: Sketch) -> Call:
    last = s.named(
        "box",
        usual=[1.25, 2.25, 7.5, 5.5],
        tiny=[1.25, 2.25, 1.5, 2.75],
        outside=[-4.3, 3.2, 3, 9.9],
    )
    boxes = np.array([[0.25, 0.5, 4.25, 3.75], last], s.dtype)
    return call(
        s.data("x", (2, 2, 6, 7)),
        boxes,
        [1, 0],
        output_height=s.pick("output_height", 2, None),
        output_width=s.pick("output_width", 3, None),
        sampling_ratio=s.pick("sampling_ratio", None, 2),
        mode=s.pick("mode", None, "max"),
        coordinate_transformation_mode=s.pick("coordinates", None, "output_half_pixel"),
    )


@recipe("MaxRoiPool")
def roi_pool(s: Sketch) -> Call:
    boxes = np.array([[0, 0, 0, 4, 3], [1, 1, 2, 6, 4]], s.dtype)
    return call(s.data("x", (2, 2, 6, 7)), boxes, pooled_shape=[2, 2])


@recipe("NonMaxSuppression")
def suppression(s: Sketch) -> Call:
    s.is_continuous = False
    corners = [[0, 0, 4, 4], [0, 1, 4, 5], [8, 8, 12, 13], [8, 9, 12, 13], [20, 1, 23, 4]]
    batch = s.pick("batch", 1, 2)
    classes = s.pick("classes", 1, 3)
    s.cross("most_1")  # Then the number of boxes that are kept does not depend on the scores.
    return call(
        s.fed("boxes", np.array([corners] * batch, np.float32)),
        s.data("scores", (batch, classes, 5), 0, 1),
        [s.pick("most", 3, 1)],
        [0.37],
        [s.pick("score_threshold", 0.2, 1.5)],
    )._replace(ranks=(2,))
