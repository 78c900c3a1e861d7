"""PyTorch's three exporters."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import torch

from .network import Network


def _program(module: Any, network: Network, is_dynamic: bool) -> Any:
    shapes = None
    if is_dynamic:
        shapes = {}
        for name, axes in network.dynamic.items():
            shapes[name] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    program = torch.export.export(module, tuple(network.inputs.values()), dynamic_shapes=shapes)
    for node in program.graph.nodes:  # They name this machine's folders.
        node.meta.pop("stack_trace", None)
    return program


def _names(network: Network) -> dict[str, Any]:
    return {"input_names": list(network.inputs), "output_names": network.outputs}


def traced(network: Network, is_dynamic: bool, path: Path) -> None:
    """Writes `network` to `path` with the ONNX exporter that is built on TorchScript."""
    torch.onnx.export(
        network.for_onnx or network.module,
        tuple(network.inputs.values()),
        str(path),
        dynamo=False,
        opset_version=17,
        dynamic_axes=network.dynamic if is_dynamic else None,
        **_names(network),
    )


def exported(network: Network, is_dynamic: bool, path: Path, onnx_path: Path) -> None:
    """Writes `network` to `path` with torch.export, and to `onnx_path` by way of that program."""
    program = _program(network.module, network, is_dynamic)
    torch.export.save(program, str(path))
    if network.for_onnx:
        program = _program(network.for_onnx, network, is_dynamic)
    shapes = network.dynamic if is_dynamic else None  # Here they only name the axes.
    onnx_program = torch.onnx.export(
        program, dynamic_shapes=shapes, verbose=False, **_names(network)
    )
    model = onnx_program.model_proto
    for part in [model.graph, *model.graph.node]:
        del part.metadata_props[:]
    onnx.save(model, str(onnx_path))
