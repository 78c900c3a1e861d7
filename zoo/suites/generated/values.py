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
    """Returns a generator for `seed` and `keys`. RandomState draws the same in every NumPy."""
    return np.random.RandomState([seed % 2**32, zlib.crc32(repr(keys).encode())])


@lru_cache(maxsize=None)
def spread(
    seed: int, name: str, shape: tuple[int, ...], dtype: str, low: float, high: float
) -> Array:
    """Spreads values evenly from `low` to `high`, in a seeded order.

    So floats have no ties, even as float16.
    """
    random = stream(seed, name, shape)
    size = math.prod(shape)
    places = (random.permutation(size) + random.randint(25, 75, size) / 100) / max(size, 1)
    if dtype == "bool":
        values = places < 0.5
    elif dtype == "object":
        values = np.array(_WORDS, object)[(places * len(_WORDS)).astype(int)]
    elif "int" in dtype:
        first = math.ceil(low)
        if dtype.startswith("u"):
            first = max(first, 0)
        last = max(math.floor(high), first)
        values = first + np.floor(places * (last - first + 1))
    else:
        values = low + places * (high - low)
    array = values.astype(dtype).reshape(shape)
    array.flags.writeable = False
    return array


def integers_as(integers: Array, dtype: str) -> Array:
    """Converts `integers` to `dtype`. As "object", which stands for strings, they are spelled."""
    if dtype == "object":
        return integers.astype(str).astype(object)
    return integers.astype(dtype)


def with_uneven_rows(array: Array) -> Array:
    """Makes some rows of `array` large, and some so small that an epsilon matters."""
    factors = np.resize([1, 1 / 16, 4], array.shape[:-1])[..., None]
    return (array * factors).astype(array.dtype)


def quantized(array: Array, axis: int | None = None) -> tuple[Array, Array]:
    """Returns `array` as int8, and its scale: one in all, or one for each index along `axis`.

    The codes have 7 bits, as wider weights saturate some x86 kernels.
    """
    if axis is None:
        other_axes = None
        scale_shape: tuple[int, ...] = ()
    else:
        other_axes = tuple(other for other in range(array.ndim) if other != axis)
        scale_shape = (-1,)
    largest = np.abs(array).max(other_axes, keepdims=True, initial=2**-20).astype(np.float32)
    scale = largest / np.float32(63)
    codes = np.round(array / scale).astype(np.int8)
    return codes, scale.reshape(scale_shape)
