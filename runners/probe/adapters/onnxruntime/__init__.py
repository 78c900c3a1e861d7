"""ONNX Runtime."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.adapters.onnxruntime.adapter import OnnxRuntimeAdapter


def pick(variant: str | None) -> type[Adapter]:
    return OnnxRuntimeAdapter
