"""Pools, resizes, and the operators that move an image's pixels between its axes."""

from __future__ import annotations

import numpy as np

from ..sketch import NUMBERS, REALS, Sketch
from ..templates import Outputs, recipe
from .products import padding


@recipe("AVERAGE_POOL_2D", "MAX_POOL_2D", crosses_int8=True)
@recipe("L2_POOL_2D")
def pool(s: Sketch) -> Outputs:
    s.typed(*REALS)
    shape = s.form("shape", {"": (1, 6, 7, 3), "batch2": (2, 7, 6, 3), "one_channel": (1, 6, 7, 1)})
    # Even pooled, the channels lie below, between and above the bounds of an activation.
    levels = np.array([-5, 0, 7], np.float32)[: shape[3]]
    x = s.operand("x", s.values("x", shape) + levels)
    height, width = s.named("window", small=(3, 2), single=(1, 1), whole=shape[1:3])
    strides = s.pick("strides", (1, 1), (2, 3), about="window")
    return s.op(
        s.name,
        x,
        padding=padding(s),
        filterHeight=height,
        filterWidth=width,
        strideH=strides[0],
        strideW=strides[1],
        fusedActivationFunction=s.activation(),
    )


@recipe("RESIZE_BILINEAR", crosses_int8=True)
@recipe("RESIZE_NEAREST_NEIGHBOR")
def resize(s: Sketch) -> Outputs:
    s.typed(*REALS)
    x = s.data(
        "x", s.form("shape", {"": (1, 4, 5, 3), "batch2": (2, 4, 5, 1), "pixel": (1, 1, 1, 3)})
    )
    size = s.named("size", "grid", larger=(7, 9), doubled=(8, 10), smaller=(3, 2), single=(1, 1))
    grid = s.pick("grid", "asymmetric", "align_corners", "half_pixel", about="grid")
    return s.op(
        s.name,
        x,
        s.setting("size", size),
        alignCorners=grid == "align_corners",
        halfPixelCenters=grid == "half_pixel",
    )


@recipe("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_and_space(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    block = s.pick("block", 2, 3, 1)
    if s.name == "DEPTH_TO_SPACE":
        return s.op(s.name, s.data("x", (2, 2, 3, 2 * block * block)), blockSize=block)
    return s.op(s.name, s.data("x", (2, 2 * block, 3 * block, 2)), blockSize=block)


@recipe("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch_and_space(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    blocks = s.pick("blocks", (2, 3), (2,), (1, 1))
    margins = s.named("margins", uneven=[[1, 1], [2, 1]], none=[[0, 0], [0, 0]])[: len(blocks)]
    if s.name == "SPACE_TO_BATCH_ND":
        x = s.data("x", (2, *(4, 6)[: len(blocks)], 2))
    else:
        x = s.data("x", (2 * int(np.prod(blocks)), *(3, 4)[: len(blocks)], 2))
    return s.op(s.name, x, s.setting("blocks", blocks), s.setting("margins", margins))


@recipe("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(s: Sketch) -> Outputs:
    return s.op(
        s.name,
        s.data("x", s.form("shape", {"": (2, 2, 3, 7), "one_channel": (1, 2, 3, 1)})),
        radius=s.pick("radius", 2, 0, 9),
        bias=s.pick("bias", 1.0, 2.5),
        alpha=s.pick("alpha", 0.3, 1.0),
        beta=s.pick("beta", 0.75, 0.5, 1.0),
    )
