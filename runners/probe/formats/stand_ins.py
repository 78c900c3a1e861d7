"""Holds tensors of the dtypes that NumPy lacks, in a build that need not have ml_dtypes.

bfloat16 is held as float32, which has each of its values exactly. The narrower dtypes are held as
opaque bytes. The real dtype's name travels in the metadata of the one that stands in for it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

_NAME = "stands_in_for"
_BFLOAT16 = np.dtype(np.float32, metadata={_NAME: "bfloat16"})


def stand_in(name: str) -> Any:
    """Return the dtype called `name` if it is NumPy's own, and else one that stands in for it."""
    if name == "bfloat16":
        return _BFLOAT16
    if name in np.sctypeDict:
        return np.dtype(name)
    return np.dtype("V1", metadata={_NAME: name})


def name_of(dtype: Any) -> str:
    """Return the name of `dtype`, or of the one for which it stands in."""
    return str((dtype.metadata or {}).get(_NAME) or dtype.name)


def from_bytes(content: bytearray, name: str) -> Any:
    """Return the values in `content`, whose dtype has that `name`, as a flat array."""
    if name == "bfloat16":
        return (np.frombuffer(content, np.uint16).astype(np.uint32) << 16).view(_BFLOAT16)
    return np.frombuffer(content, stand_in(name))


def to_bytes(array: Any) -> bytes:
    """Return the bytes that `array` has in its real dtype."""
    if array.dtype == np.float32 and name_of(array.dtype) == "bfloat16":
        array = (array.ravel().view(np.uint32) >> 16).astype(np.uint16)
    return bytes(array.tobytes())
