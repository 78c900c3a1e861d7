"""Apache TVM."""

from __future__ import annotations

from ...adapter import Adapter


def pick() -> type[Adapter]:
    from .relax import RelaxAdapter

    return RelaxAdapter
