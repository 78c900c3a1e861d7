"""A template for each of ONNX's operators.

Its schema gives the versions, dtypes, attributes and optional inputs and outputs to choose among.
Its recipe gives only what a schema leaves unsaid: operands that fit each other, and the values of
attributes that are more than a switch or a factor.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache, partial
from typing import Any, Callable, NamedTuple, TypeVar

import numpy as np
from onnx import AttributeProto, defs, helper, inliner

from ..graph import OPSET
from .blocks import Block
from .choices import NoModel
from .sketch import ML, Sketch, code_of, require
from .writing import Template

OLDEST_OPSET = 7  # ONNX Runtime loads none before it.
# Later versions of old operators mostly add narrow dtypes, and few releases load them.
_NEWEST_REPEATED = 22
DTYPES = (
    "float32", "float16", "float64", "bfloat16", "int8", "uint8", "int16", "uint16", "int32",
    "uint32", "int64", "uint64", "bool", "string",
)  # fmt: skip
_SPELLINGS = {"float32": "float", "float64": "double"}
_OLDER_NAMES = {"constant_value": "value", "K": "k"}
_OPTIONAL = defs.OpSchema.FormalParameterOption.Optional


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


@lru_cache(maxsize=None)
def versions() -> dict[str, list[Any]]:
    """Returns each operator's schemas, the oldest first, without those that retire it."""
    by_operator = defaultdict(list)
    schemas = sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version)
    for schema in schemas:
        if schema.domain in ("", ML) and not schema.deprecated:
            by_operator[schema.name].append(schema)
    return dict(sorted(by_operator.items()))


def operator_templates() -> list[Template]:
    return [Template(name, partial(_build, name), "operator") for name in sorted(RECIPES)]


def _schema_at(name: str, opset: int) -> Any:
    return [schema for schema in versions()[name] if schema.since_version <= opset][-1]


def allowed_dtypes(schema: Any, index: int) -> list[str]:
    """Returns those of DTYPES that `schema` allows for its input number `index`."""
    if index >= len(schema.inputs):
        return []
    type_names = " ".join(schema.inputs[index].types)
    allowed = []
    for dtype in DTYPES:
        spelling = _SPELLINGS.get(dtype, dtype)
        if f"tensor({spelling})" in type_names:
            allowed.append(dtype)
    return allowed


def _usual_opset(name: str) -> int:
    schemas = versions()[name]
    if schemas[0].domain:
        return int(schemas[0].since_version)
    opset = max(OPSET, schemas[0].since_version)
    if defs.get_schema(name, opset).deprecated:
        opset = max(schemas[-1].since_version, OLDEST_OPSET)
    return int(opset)


def _choose_opset(sketch: Sketch, name: str) -> None:
    """Offers an opset for each version of the operator `name` other than the usual one."""
    schemas = versions()[name]
    domain = schemas[0].domain
    is_new_operator = schemas[0].since_version > _NEWEST_REPEATED
    usual = _usual_opset(name)
    usual_version = _schema_at(name, usual).since_version

    options = {"": usual}
    for schema in schemas:
        opset = schema.since_version
        if opset == usual_version:
            continue
        if not domain:
            opset = max(opset, OLDEST_OPSET)
        is_other_version = _schema_at(name, opset).since_version != usual_version
        if is_other_version and (opset <= _NEWEST_REPEATED or is_new_operator):
            options[f"opset{opset}"] = opset
    sketch.opsets[domain] = sketch.form("opset", options)
    sketch.opset_is_chosen = sketch.opsets[domain] != usual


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


def _choose_output_count(sketch: Sketch, schema: Any) -> int:
    required = max(sum(output.option != _OPTIONAL for output in schema.outputs), 1)
    if required < len(schema.outputs) and sketch.flag("all_outputs"):
        return len(schema.outputs)
    return required


def _build(name: str, sketch: Sketch) -> list[str]:
    """Adds one call of the operator `name` to `sketch`, and returns the model's outputs."""
    make_call, typed_by = RECIPES[name]
    _choose_opset(sketch, name)
    dtype = None
    if typed_by is not None:
        dtype = _choose_dtype(sketch, name, typed_by)

    wanted = make_call(sketch)
    named = _choose_named_values(sketch, name, wanted)
    schema = _fitting_schema(sketch, name, named, typed_by, dtype)
    inputs, attributes = _operands(sketch, schema, wanted, named)
    if dtype == "bfloat16":
        inputs = _as_bfloat16(sketch, schema, inputs, typed_by or 0)
    count = wanted.outputs or _choose_output_count(sketch, schema)
    operator = f"{ML}.{name}" if schema.domain else name
    outputs = sketch.many(operator, count, *inputs, **attributes)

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


def _declare_ranks(block: Block, ranks: tuple[int, ...]) -> None:
    for output, rank in zip(block.outputs, ranks):
        code = block.types[output].tensor_type.elem_type or code_of("float32")
        block.sketch.declare(output, rank, helper.tensor_dtype_to_np_dtype(code).name)


def _schemas_choices(sketch: Sketch, schema: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Offers another value for the attributes of `schema` that the recipe has not `given`.

    An integer that defaults to 0 or 1 is taken for a switch, and a float for a factor.
    """
    chosen: dict[str, Any] = {}
    for name, attribute in sorted(schema.attributes.items()):
        default = attribute.default_value
        if name in given:
            continue
        if default.type == AttributeProto.INT and default.i in (0, 1):
            chosen[name] = sketch.pick(name, None, 1 - default.i)
        elif default.type == AttributeProto.FLOAT:
            chosen[name] = sketch.pick(name, None, 0.01 if name == "epsilon" else 0.7)
    return chosen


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
        is_recent = schema.since_version >= _schema_at(name, sketch.opsets[domain]).since_version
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
        if name in input_names:
            inputs[input_names.index(name)] = value
        elif isinstance(value, np.ndarray):
            attributes[name] = value.tolist()
        else:
            attributes[name] = value

    for index, parameter in enumerate(schema.inputs):
        value = inputs[index]
        if value is None:
            continue
        may_go = parameter.option == _OPTIONAL and parameter.name not in wanted.kept
        if may_go and sketch.flag(f"no_{parameter.name}"):
            inputs[index] = None
            if isinstance(value, str):
                sketch.operands.pop(value, None)
        elif not isinstance(value, str):
            inputs[index] = sketch.setting(parameter.name, value)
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
