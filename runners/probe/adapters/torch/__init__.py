"""torch.compile, on the CPU."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.adapters.torch.adapter import TorchAdapter


def pick(variant: str | None) -> type[Adapter]:
    return TorchAdapter
