"""ONNX Runtime."""

from __future__ import annotations

from ...adapter import Adapter
from .adapter import OnnxRuntimeAdapter


def pick(variant: str | None) -> type[Adapter]:
    return OnnxRuntimeAdapter
