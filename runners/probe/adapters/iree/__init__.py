"""IREE."""

from __future__ import annotations

from ...adapter import Adapter


def pick(variant: str | None) -> type[Adapter]:
    from .adapter import IreeAdapter

    return IreeAdapter
