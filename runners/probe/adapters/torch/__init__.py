"""torch.compile, on the CPU."""

from __future__ import annotations

from ...adapter import Adapter
from .adapter import TorchAdapter


def pick(variant: str | None) -> type[Adapter]:
    return TorchAdapter
