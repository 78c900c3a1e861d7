"""Arm NN."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.adapters.armnn.adapter import ArmnnAdapter


def pick(variant: str | None) -> type[Adapter]:
    return ArmnnAdapter
