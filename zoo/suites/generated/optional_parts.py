"""The choices about a node's optional inputs, outputs and attributes, which its schema gives."""

from __future__ import annotations

from typing import Any

from onnx import AttributeProto, defs

from .choices import Kind
from .sketch import Sketch

_OPTIONAL = defs.OpSchema.FormalParameterOption.Optional


def choose_inputs(sketch: Sketch, schema: Any, inputs: list[Any], kept: tuple[str, ...]) -> None:
    """Offers to replace each of the optional `inputs` with None, or all, unless they are `kept`."""
    may_go = {}
    for index, parameter in enumerate(schema.inputs):
        is_optional = parameter.option == _OPTIONAL and parameter.name not in kept
        if is_optional and inputs[index] is not None:
            may_go[index] = parameter.name
    all_go = len(may_go) > 1 and sketch.flag("only_required_inputs")
    for index, name in may_go.items():
        if all_go or sketch.flag(f"no_{name}"):
            if isinstance(inputs[index], str):
                sketch.operands.pop(inputs[index], None)
            inputs[index] = None


def choose_output_count(sketch: Sketch, schema: Any) -> int:
    required = max(sum(output.option != _OPTIONAL for output in schema.outputs), 1)
    options = {"": required}
    for count in range(required + 1, len(schema.outputs)):
        options[f"outputs_{count}"] = count
    if required < len(schema.outputs):
        options["all_outputs"] = len(schema.outputs)
    return sketch.form("all_outputs", options, Kind.OWN)


def choose_blank_inputs(sketch: Sketch, schema: Any, node: Any) -> None:
    """Offers to name the optional inputs after the last one of `node` "", as exporters do."""
    left_out = schema.inputs[len(node.input) :]
    if left_out and left_out[-1].option == _OPTIONAL and sketch.flag("blank_inputs"):
        node.input.extend([""] * len(left_out))


def choose_blank_outputs(sketch: Sketch, schema: Any, node: Any) -> None:
    """Offers to name optional outputs "": those that `node` lacks, or those before its last."""
    left_out = schema.outputs[len(node.output) :]
    if left_out:
        if sketch.flag("blank_outputs"):
            node.output.extend([""] * len(left_out))
        return
    earlier = [output.option == _OPTIONAL for output in schema.outputs[:-1]]
    if any(earlier) and sketch.flag("skipped_outputs"):
        for index, is_optional in enumerate(earlier):
            if is_optional:
                node.output[index] = ""


def choose_stated_defaults(sketch: Sketch, schema: Any, node: Any) -> None:
    """Offers to give `node` the attributes that it leaves out, with their default values."""
    if schema.domain:  # In ai.onnx.ml, such attributes exclude each other.
        return
    given = {attribute.name for attribute in node.attribute}
    defaults = []
    for name, attribute in sorted(schema.attributes.items()):
        # The lists of strings are activations, whose number depends on the direction.
        kind = attribute.default_value.type
        if name not in given and kind not in (AttributeProto.UNDEFINED, AttributeProto.STRINGS):
            defaults.append(attribute.default_value)
    if defaults:
        node.attribute.extend(sketch.form("defaults", {"": [], "stated_defaults": defaults}))
