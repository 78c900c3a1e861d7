"""Makes a read of unwritten memory show."""

from __future__ import annotations

import ctypes
from contextlib import contextmanager
from typing import Iterator

_M_PERTURB = -6
_set_option = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)  # glibc has it


@contextmanager
def poisoned_memory() -> Iterator[None]:
    """Fill new memory with -1.7e38, so that code which reads it is wrong always, not by chance."""
    _set_option(_M_PERTURB, 1)
    try:
        yield
    finally:
        _set_option(_M_PERTURB, 0)
