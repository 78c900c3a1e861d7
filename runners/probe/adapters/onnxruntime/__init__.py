"""ONNX Runtime."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter


def pick(variant: str | None) -> type[Adapter]:
    from zoowatch_probe.adapters.onnxruntime.adapter import OnnxRuntimeAdapter

    return OnnxRuntimeAdapter
