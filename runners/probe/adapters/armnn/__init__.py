"""Arm NN."""

from __future__ import annotations

from ...adapter import Adapter
from .adapter import ArmnnAdapter


def pick(variant: str | None) -> type[Adapter]:
    return ArmnnAdapter
