"""The ONNX part of the smoke suite."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import float_networks, qdq_networks
from .graph import Graph


def generate(folder: Path) -> dict[str, Any]:
    settings = {}
    for build, entry in [*float_networks.NETWORKS, *qdq_networks.NETWORKS]:
        graph = Graph(build.__name__)
        model = graph.model(build(graph))
        (folder / f"{graph.name}.onnx").write_bytes(model.SerializeToString())
        settings[graph.name] = entry
    return settings
