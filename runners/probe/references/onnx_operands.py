"""Values for the inputs that an ONNX operator takes as a setting, which random ones seldom suit."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import onnx

_STEP = 0.05  # of a quantized value
# By the operand's name in the operator's schema.
_EVERY_ELEMENT = {"repeats": 2, "starts": 0, "ends": 2**30, "steps": 1, "K": 1, "axis": 0}
_EVERY_ELEMENT.update(pads=1, depth=4, start=0, limit=4, delta=1, sequence_lens=1)


def _uses(model: Any, name: str) -> list[tuple[Any, str]]:
    """Each node that takes it, and as which operand."""
    versions, found = {each.domain: each.version for each in model.opset_import}, []
    for node in (each for each in model.graph.node if name in each.input):
        with suppress(onnx.defs.SchemaError, KeyError, IndexError):
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            found.append((node, schema.inputs[list(node.input).index(name)].name))
    return found


def quantization_step(model: Any, name: str) -> float | None:
    """The reference also runs with a negative one, which means nothing."""
    uses = _uses(model, name)
    is_step = any("Linear" in node.op_type and role.endswith("_scale") for node, role in uses)
    return _STEP if is_step else None


def suitable_values(model: Any, name: str, length: int) -> list[int] | None:
    """For an input of `length` elements."""
    for node, role in _uses(model, name):
        if role in _EVERY_ELEMENT:
            return [_EVERY_ELEMENT[role]] * length
        if role == "axes":
            return list(range(length))
        if role == "shape":
            return [*[1] * (length - 1), -1 if node.op_type == "Reshape" else 1]
        if role == "scales":
            return [1, 1, *[2] * length][:length]
        if role == "sizes":
            return [*_leading_sizes(model, node.input[0]), *[4] * length][:length]
    return None


def _leading_sizes(model: Any, name: str) -> list[int]:
    """A resize must leave the batch and the channels as they are."""
    declared = (each for each in [*model.graph.input, *model.graph.value_info] if each.name == name)
    dims = [dim for each in declared for dim in each.type.tensor_type.shape.dim]
    return [dim.dim_value or 1 for dim in dims[:2]] or [1, 1]
