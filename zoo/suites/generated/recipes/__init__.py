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
    resampling,
    sources,
    text,
)

__all__ = [
    "containers", "elementwise", "images", "layers", "machine_learning", "movement",
    "quantization", "reductions", "resampling", "sources", "text",
]  # fmt: skip
