"""Resampling and detection."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, require
from .images import OTHER_RANKS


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
    s.cross(*OTHER_RANKS, "mode_linear")
    mode = s.pick("mode", None, "linear", "cubic")
    by = s.named("by", up=(2, 2, 2), down=(0.5, 0.5, 0.5), uneven=(3, 1.75, 0.75), one=(1, 1, 1))
    factors: tuple[float, ...] = by[-rank:]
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
    scales = np.array([], np.float32) if s.opsets[""] < 13 else None
    roi: Any = scales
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
    if padding == "reflection":
        require(not mode and not {"spatial_axes_3", "opset20"} & {*s.choices.taken})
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
