"""torch.compile, on the CPU."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter


def pick(variant: str | None) -> type[Adapter]:
    from zoowatch_probe.adapters.torch.adapter import TorchAdapter

    return TorchAdapter
