"""The networks of the frontends suite, which every format is made from. Images are NHWC."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np


class Layer(NamedTuple):
    weights: Any  # OIHW for a 3×3 convolution, OI for a dense layer
    bias: Any
    residual: bool  # whether its input is added to its output, after the ReLU


class Network(NamedTuple):
    shape: tuple[int, ...]
    layers: list[Layer]
    scalar: bool  # whether it ends in the mean of everything


def _network(
    name: str, shape: tuple[int, ...], residual: bool = False, scalar: bool = False
) -> Network:
    random = np.random.RandomState(zlib.crc32(name.encode()))
    kernel = (shape[-1], shape[-1], 3, 3)[: len(shape)]

    def draw(*sizes: int) -> Any:
        return (random.standard_normal(sizes) / np.sqrt(np.prod(sizes[1:]) * 0.5)).astype("float32")

    return Network(
        shape, [Layer(draw(*kernel), draw(shape[-1]) / 8, residual) for _ in range(2)], scalar
    )


NETWORKS = {
    "dense": _network("dense", (2, 16)),
    "convolutions": _network("convolutions", (1, 8, 8, 4)),
    "skips": _network("skips", (1, 8, 8, 4), residual=True),
    "mean": _network("mean", (2, 16), scalar=True),
}
