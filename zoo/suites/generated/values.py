"""Seeded arrays that are the same on every machine: no library function rounds them."""

from __future__ import annotations

import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

Array = Any
_WORDS = ("ant", "Bee", "cat dog", "Eel", "fox", "gnu hen")


def stream(seed: int, *keys: object) -> Any:
    """RandomState's streams are frozen, so that a seed means the same in every NumPy."""
    return np.random.RandomState([seed % 2**32, zlib.crc32(repr(keys).encode())])


@lru_cache(maxsize=None)
def spread(
    seed: int, name: str, shape: tuple[int, ...], dtype: str, low: float, high: float
) -> Array:
    """Evenly over the range, in a seeded order. So floats have no ties, even as float16."""
    random, size = stream(seed, name, shape), math.prod(shape)
    places = (random.permutation(size) + random.randint(25, 75, size) / 100) / max(size, 1)
    if dtype == "bool":
        values = places < 0.5
    elif dtype == "object":
        values = np.array(_WORDS, object)[(places * len(_WORDS)).astype(int)]
    elif "int" in dtype:
        first = math.ceil(max(low, 0) if dtype.startswith("u") else low)
        values = first + np.floor(places * (max(math.floor(high), first) - first + 1))
    else:
        values = low + places * (high - low)
    array = values.astype(dtype).reshape(shape)
    array.flags.writeable = False
    return array


def with_uneven_rows(array: Array) -> Array:
    """Some rows are so small that an epsilon matters, and some are large."""
    factors = np.resize([1, 1 / 16, 4], array.shape[:-1])[..., None]
    return (array * factors).astype(array.dtype)


def quantized(array: Array, axis: int | None = None) -> tuple[Array, Array]:
    """As int8 with its scale. Of 7 bits, as wider weights saturate some x86 kernels."""
    others = None if axis is None else tuple(n for n in range(array.ndim) if n != axis)
    largest = np.abs(array).max(others, keepdims=True, initial=2**-20).astype(np.float32)
    scale = largest / np.float32(63)
    return np.round(array / scale).astype(np.int8), scale.reshape(() if axis is None else -1)
