"""Operands and attribute values for each of ONNX's operators. See `schemas.py`."""

from . import (
    containers,
    elementwise,
    images,
    layers,
    machine_learning,
    movement,
    quantization,
    reductions,
    sources,
    text,
)

__all__ = [
    "containers", "elementwise", "images", "layers", "machine_learning", "movement",
    "quantization", "reductions", "sources", "text",
]  # fmt: skip
