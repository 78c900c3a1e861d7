"""Values for the inputs that an ONNX operator takes as a setting, which random ones seldom suit."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import onnx

_STEP = 0.05  # of a quantized value
# The value of every element, by the operand's name in the operator's schema.
_EVERY_ELEMENT = {
    "K": 1,
    "axis": 0,
    "delta": 1,
    "depth": 4,
    "ends": 2**30,
    "limit": 4,
    "pads": 1,
    "repeats": 2,
    "sequence_lens": 1,
    "start": 0,
    "starts": 0,
    "steps": 1,
}


def _uses(model: Any, name: str) -> list[tuple[Any, str]]:
    """List each node of `model` that takes the input `name`, and that operand's name."""
    versions = {opset.domain: opset.version for opset in model.opset_import}
    uses = []
    for node in model.graph.node:
        if name not in node.input:
            continue
        with suppress(onnx.defs.SchemaError, KeyError, IndexError):
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            position = list(node.input).index(name)
            uses.append((node, schema.inputs[position].name))
    return uses


def quantization_step(model: Any, name: str) -> float | None:
    """Return a value for the input `name`, if `model` uses it as the scale of a quantization.

    A drawn one could be negative, which means nothing, though the reference would run with it.
    """
    for node, role in _uses(model, name):
        if "Linear" in node.op_type and role.endswith("_scale"):
            return _STEP
    return None


def suitable_values(model: Any, name: str, length: int) -> list[int] | None:
    """Return `length` values for the input `name`, if a node of `model` takes it as a setting."""
    for node, role in _uses(model, name):
        if role in _EVERY_ELEMENT:
            return [_EVERY_ELEMENT[role]] * length
        if role == "axes":
            return list(range(length))
        if role == "shape":
            last = -1 if node.op_type == "Reshape" else 1
            return [1] * (length - 1) + [last]
        # A resize must leave the batch and the channels as they are.
        if role == "scales":
            scales = [1, 1] + [2] * length
            return scales[:length]
        if role == "sizes":
            sizes = _batch_and_channels(model, node.input[0]) + [4] * length
            return sizes[:length]
    return None


def _batch_and_channels(model: Any, name: str) -> list[int]:
    dims: list[Any] = []
    for declared in [*model.graph.input, *model.graph.value_info]:
        if declared.name == name:
            dims.extend(declared.type.tensor_type.shape.dim)
    if not dims:
        return [1, 1]
    return [dim.dim_value or 1 for dim in dims[:2]]
