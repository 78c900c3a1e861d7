"""A template for each of ONNX's operators.

Its schema gives the versions, dtypes, attributes and optional inputs and outputs to choose among.
Its recipe gives only what a schema leaves unsaid: operands that fit each other, and the values of
attributes that are more than a switch or a factor.

Unless its version is the choice, a model takes the oldest opset from `graph.OPSET` on that can
express it, so that old releases load it.
"""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any, Callable, NamedTuple, TypeVar

import numpy as np
from onnx import AttributeProto, helper, inliner

from . import optional_parts
from .blocks import Block
from .choices import Choices, NoModel
from .non_finite import choose_non_finite
from .sketch import ML, Sketch, code_of, require
from .versions import (
    DTYPES,
    MODERN_OPSET,
    allowed_dtypes,
    ancient_attributes,
    choose_opset,
    schema_at,
    versions,
)
from .writing import Template

_OLDER_NAMES = {"constant_value": "value", "K": "k", "pads": "paddings"}
# Exporters compute sizes with these, so frontends have paths for constant and symbolic operands.
_ON_SIZES = """
    Add Cast Concat Div Equal Expand Flatten Gather Max Min Mod Mul Pow Reshape Shape Slice Split
    Squeeze Sub Tile Transpose Unsqueeze Where
"""


class Call(NamedTuple):
    """How a recipe wants its operator to be called."""

    inputs: tuple[Any, ...]
    named: dict[str, Any]  # each becomes an input or an attribute, as that version has it
    outputs: int | None = None  # by default the required ones, and as a choice all
    kept: tuple[str, ...] = ()  # optional inputs that these operands cannot do without
    ranks: tuple[int, ...] = ()  # of the outputs, where onnx does not infer them
    after: Callable[[str], str] | None = None  # turns an output into one that can be compared


def call(*inputs: Any, **named: Any) -> Call:
    """Describes a call. A `named` value of None is left out, and the schema offers no other."""
    return Call(inputs, named)


Recipe = Callable[[Sketch], Call]
_R = TypeVar("_R", bound=Recipe)
RECIPES: dict[str, tuple[Recipe, int | None]] = {}


def recipe(operators: str, typed_by: int | None = 0) -> Callable[[_R], _R]:
    """Registers the decorated function as the recipe of `operators`, which spaces separate.

    `typed_by` is the index of the input whose dtypes are tried. With None, the recipe chooses them.
    """

    def register(function: _R) -> _R:
        RECIPES.update(dict.fromkeys(operators.split(), (function, typed_by)))
        return function

    return register


def operator_templates() -> list[Template]:
    return [Template(name, partial(_build, name), "operator") for name in sorted(RECIPES)]


def _choose_dtype(sketch: Sketch, name: str, typed_by: int) -> str:
    """Offers each dtype that any version of the operator `name` takes as input `typed_by`."""
    allowed: set[str] = set()
    for schema in versions()[name]:
        allowed.update(allowed_dtypes(schema, typed_by))
    dtype = sketch.typed(*sorted(allowed, key=DTYPES.index))
    if dtype == "bfloat16":
        sketch.dtype = "float32"  # NumPy's files hold no bfloat16, so it is cast at both ends.
    elif dtype == "string":
        sketch.dtype = "object"
    return dtype


def _choose_named_values(sketch: Sketch, name: str, wanted: Call) -> dict[str, Any]:
    """Adds the attributes that only the schema knows to those of `wanted`, and drops the Nones."""
    named = _schemas_choices(sketch, versions()[name][-1], wanted.named)
    named.update(wanted.named)
    return {key: value for key, value in named.items() if value is not None}


def _build(name: str, sketch: Sketch) -> list[str]:
    """Adds one call of the operator `name` to `sketch`, and returns the model's outputs."""
    make_call, typed_by = RECIPES[name]
    choose_opset(sketch, name)
    dtype = None
    if typed_by is not None:
        dtype = _choose_dtype(sketch, name, typed_by)

    if name in _ON_SIZES.split():
        sketch.cross("folded", "symbolic")
        for label in ("int64", "rank0", "rank1"):
            sketch.together("folded", label)

    wanted = make_call(sketch)
    choose_non_finite(sketch)
    named = _choose_named_values(sketch, name, wanted)
    schema = _fitting_schema(sketch, name, named, typed_by, dtype)
    inputs, attributes = _operands(sketch, schema, wanted, named)
    if dtype == "bfloat16":
        inputs = _as_bfloat16(sketch, schema, inputs, typed_by or 0)
    outputs = _add_node(sketch, schema, inputs, attributes, wanted.outputs)

    bfloat16_outputs = []
    if wanted.ranks or dtype == "bfloat16":
        inferred = Block.of(sketch, outputs)
        _declare_ranks(inferred, wanted.ranks)
        if dtype == "bfloat16":
            bfloat16_outputs = [output for output in outputs if inferred.dtype_of(output) == dtype]
    has_body = schema.has_function or schema.has_context_dependent_function
    if has_body and sketch.flag("spelled_out"):
        _spell_out(sketch, outputs)
    for output in bfloat16_outputs:
        outputs[outputs.index(output)] = sketch.cast(output, "float32")
    if wanted.after:
        return [wanted.after(output) for output in outputs]
    return outputs


def _add_node(
    sketch: Sketch, schema: Any, inputs: list[Any], attributes: dict[str, Any], count: int | None
) -> list[str]:
    """Adds the node, with `count` outputs unless that is left to choice, and returns those."""
    is_ancient = not schema.domain and sketch.opsets[""] < MODERN_OPSET
    if is_ancient:
        attributes.update(ancient_attributes(sketch, schema, inputs))
    operator = f"{ML}.{schema.name}" if schema.domain else schema.name
    output_count = count or optional_parts.choose_output_count(sketch, schema)
    sketch.many(operator, output_count, *inputs, **attributes)

    node = sketch.nodes[-1]
    optional_parts.choose_blank_inputs(sketch, schema, node)
    if not count:
        optional_parts.choose_blank_outputs(sketch, schema, node)
    optional_parts.choose_stated_defaults(sketch, schema, node)
    outputs = [output for output in node.output if output]
    if is_ancient:
        _declare_as_usual(sketch, outputs)
    return outputs


def _declare_as_usual(sketch: Sketch, outputs: list[str]) -> None:
    """Gives `outputs` the types that they have in the usual opset, as old ones infer few."""
    labels = [label for label in sketch.choices.taken if not label.startswith("opset")]
    twin = Sketch(sketch.template, Choices(labels), sketch.seed)
    usual = Block.of(twin, _build(sketch.template, twin))
    require(usual.has_tensor_outputs())
    for output, name in zip(outputs, usual.outputs):
        sketch.declare(output, len(usual.shape_of(name)), usual.dtype_of(name))


def _declare_ranks(block: Block, ranks: tuple[int, ...]) -> None:
    for output, rank in zip(block.outputs, ranks):
        code = block.types[output].tensor_type.elem_type or code_of("float32")
        block.sketch.declare(output, rank, helper.tensor_dtype_to_np_dtype(code).name)


def _schemas_choices(sketch: Sketch, schema: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Offers another value for the attributes of `schema` that the recipe has not `given`.

    An integer that defaults to 0 or 1 is taken for a switch, and a float for a factor. A switch
    takes a converter down another path, so it is crossed with the other choices.
    """
    chosen: dict[str, Any] = {}
    for name, attribute in sorted(schema.attributes.items()):
        default = attribute.default_value
        if name in given:
            continue
        if default.type == AttributeProto.INT and default.i in (0, 1):
            chosen[name] = sketch.pick(name, None, 1 - default.i)
            sketch.cross(f"{name}_{1 - default.i}")
        elif default.type == AttributeProto.FLOAT:
            chosen[name] = sketch.pick(name, None, 0.01 if name == "epsilon" else 0.7)
    return chosen


@lru_cache(maxsize=None)
def _name_in(schema: Any, key: str) -> str | None:
    """Returns what `schema` calls the attribute or input `key`, or None if it lacks it."""
    known = set(schema.attributes) | {parameter.name for parameter in schema.inputs}
    for name in (key, _OLDER_NAMES.get(key)):
        if name in known:
            return name
    return None


def _fitting_schema(
    sketch: Sketch, name: str, named: dict[str, Any], typed_by: int | None, dtype: str | None
) -> Any:
    """Returns the oldest schema, from the sketch's opset on, that has `dtype` and `named`."""
    domain = versions()[name][0].domain
    for schema in versions()[name]:
        is_recent = schema.since_version >= schema_at(name, sketch.opsets[domain]).since_version
        has_dtype = typed_by is None or dtype in allowed_dtypes(schema, typed_by)
        if is_recent and has_dtype and all(_name_in(schema, key) for key in named):
            sketch.needs(schema.since_version, domain)
            return schema
    raise NoModel


def _operands(
    sketch: Sketch, schema: Any, wanted: Call, named: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Returns the node's inputs and attributes, and offers to leave out each optional input."""
    input_names = [parameter.name for parameter in schema.inputs]
    inputs = list(wanted.inputs)
    inputs += [None] * (len(input_names) - len(inputs))
    attributes = {}
    for key, value in named.items():
        name = _name_in(schema, key) or key
        if name in input_names and name not in schema.attributes:
            inputs[input_names.index(name)] = value
        elif isinstance(value, np.ndarray):
            attributes[name] = value.tolist()
        else:
            attributes[name] = value

    optional_parts.choose_inputs(sketch, schema, inputs, wanted.kept)
    for index, name in enumerate(input_names):
        if inputs[index] is not None and not isinstance(inputs[index], str):
            inputs[index] = sketch.setting(name, inputs[index])
    _choose_index_dtype(sketch, schema, inputs)
    return inputs, attributes


def _choose_index_dtype(sketch: Sketch, schema: Any, inputs: list[Any]) -> None:
    """Offers int32 for those of `inputs` that may be either int32 or int64."""
    indices = []
    for index, name in enumerate(inputs[: len(schema.inputs)]):
        if name in sketch.operands and allowed_dtypes(schema, index) == ["int32", "int64"]:
            indices.append(sketch.operands[name])
    if not indices:
        return
    is_narrow: bool = sketch.form("indices", {"": False, "int32_indices": True})
    if is_narrow:
        for operand in indices:
            operand.value = operand.value.clip(-(2**31), 2**31 - 1).astype(np.int32)


def _as_bfloat16(sketch: Sketch, schema: Any, inputs: list[Any], typed_by: int) -> list[Any]:
    """Casts those of the float `inputs` that `schema` also takes as bfloat16."""
    sketch.needs(13)
    sketch.is_continuous = False
    cast_inputs = list(inputs)
    for index, name in enumerate(inputs):
        is_float = name in sketch.operands and sketch.operands[name].value.dtype == np.float32
        parameter_index = min(index, len(schema.inputs) - 1)  # The last one may be variadic.
        if is_float and "bfloat16" in allowed_dtypes(schema, parameter_index):
            cast_inputs[index] = sketch.cast(name, "bfloat16")
    require(cast_inputs[typed_by] != inputs[typed_by])
    return cast_inputs


def _spell_out(sketch: Sketch, outputs: list[str]) -> None:
    """Replaces the sketch's last node with the operators in which its schema defines it."""
    block = Block.of(sketch, outputs)
    node = sketch.nodes[-1]
    sketch.needs(18)  # Most bodies are written for it.
    try:
        model = inliner.inline_selected_functions(
            block.model(), [(node.domain, node.op_type)], inline_schema_functions=True
        )
    except RuntimeError as error:
        raise NoModel from error
    require(all(inlined.op_type != node.op_type for inlined in model.graph.node))
    sketch.nodes = list(model.graph.node)
    for name in filter(block.dtype_of, outputs):
        sketch.declare(name, len(block.shape_of(name)), block.dtype_of(name))
