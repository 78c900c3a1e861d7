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
DTYPES = ("float32", "float16", "float64", "bfloat16", "int8", "uint8", "int16", "uint16")
DTYPES += ("int32", "uint32", "int64", "uint64", "bool", "string")  # type: ignore[assignment]
_SPELLINGS = {"float32": "float", "float64": "double"}
_OLDER_NAMES = {"constant_value": "value", "K": "k"}
_OPTIONAL = defs.OpSchema.FormalParameterOption.Optional


class Call(NamedTuple):
    inputs: tuple[Any, ...]
    named: dict[str, Any]  # each becomes an input or an attribute, as that version has it
    outputs: int | None = None  # by default the required ones, and as a choice all
    kept: tuple[str, ...] = ()  # optional inputs that these operands cannot do without
    ranks: tuple[int, ...] = ()  # of the outputs, where onnx does not infer them
    after: Callable[[str], str] | None = None  # turns an output into one that can be compared


def call(*inputs: Any, **named: Any) -> Call:
    """A named value of None is left out, and so leaves no choice to the schema."""
    return Call(inputs, named)


Recipe = Callable[[Sketch], Call]
_R = TypeVar("_R", bound=Recipe)
RECIPES: dict[str, tuple[Recipe, int | None]] = {}


def recipe(operators: str, typed_by: int | None = 0) -> Callable[[_R], _R]:
    """`typed_by` is the input whose dtypes are to be tried; with None the recipe chooses."""

    def register(function: _R) -> _R:
        RECIPES.update(dict.fromkeys(operators.split(), (function, typed_by)))
        return function

    return register


@lru_cache(maxsize=None)
def versions() -> dict[str, list[Any]]:
    """Each operator's schemas, the oldest first, without those that retire it."""
    found = defaultdict(list)
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if schema.domain in ("", ML) and not schema.deprecated:
            found[schema.name].append(schema)
    return dict(sorted(found.items()))


def operator_templates() -> list[Template]:
    return [Template(name, partial(_build, name), "operator") for name in sorted(RECIPES)]


def _schema_at(name: str, opset: int) -> Any:
    return [each for each in versions()[name] if each.since_version <= opset][-1]


def allowed_dtypes(schema: Any, index: int) -> list[str]:
    types = schema.inputs[index].types if index < len(schema.inputs) else ()
    texts = " ".join(types)
    return [each for each in DTYPES if f"tensor({_SPELLINGS.get(each, each)})" in texts]


def _choose_opset(sketch: Sketch, schemas: list[Any]) -> None:
    domain, since = schemas[0].domain, [each.since_version for each in schemas]
    usual = since[0] if domain else max(OPSET, since[0])
    if not domain and defs.get_schema(schemas[0].name, usual).deprecated:
        usual = max(since[-1], OLDEST_OPSET)
    current = _schema_at(schemas[0].name, usual).since_version
    others = {n if domain else max(n, OLDEST_OPSET) for n in since if n != current}
    others = {n for n in others if _schema_at(schemas[0].name, n).since_version != current}
    offered = sorted(n for n in others if n <= _NEWEST_REPEATED or since[0] > _NEWEST_REPEATED)
    sketch.opsets[domain] = sketch.form("opset", {"": usual, **{f"opset{n}": n for n in offered}})
    sketch.opset_is_chosen = sketch.opsets[domain] != usual


def _build(name: str, sketch: Sketch) -> list[str]:
    schemas, (make_call, typed_by) = versions()[name], RECIPES[name]
    _choose_opset(sketch, schemas)
    dtype = None
    if typed_by is not None:
        allowed = {each for schema in schemas for each in allowed_dtypes(schema, typed_by)}
        dtype = sketch.typed(*(each for each in DTYPES if each in allowed))
        # NumPy's files hold no bfloat16, so it is cast at both ends.
        sketch.dtype = {"bfloat16": "float32", "string": "object"}.get(dtype, dtype)
    made = make_call(sketch)
    named = {**_schemas_choices(sketch, schemas[-1], made.named), **made.named}
    named = {key: value for key, value in named.items() if value is not None}
    schema = _fitting_schema(sketch, name, named, typed_by, dtype)
    inputs, attributes = _operands(sketch, schema, made, named)
    if dtype == "bfloat16":
        inputs = _as_bfloat16(sketch, schema, inputs, typed_by or 0)
    least = max(sum(each.option != _OPTIONAL for each in schema.outputs), 1)
    has_more = made.outputs is None and least < len(schema.outputs)
    count = made.outputs or (
        len(schema.outputs) if has_more and sketch.flag("all_outputs") else least
    )
    operator = f"{ML}.{name}" if schema.domain else name
    outputs = sketch.many(operator, count, *inputs, **attributes)
    types = Block.of(sketch, outputs) if made.ranks or dtype == "bfloat16" else None
    for output, rank in zip(outputs, made.ranks):
        assert types
        code = types.types[output].tensor_type.elem_type or code_of("float32")
        sketch.declare(output, rank, helper.tensor_dtype_to_np_dtype(code).name)
    has_body = schema.has_function or schema.has_context_dependent_function
    if has_body and sketch.flag("spelled_out"):
        _spell_out(sketch, outputs)
    if types and dtype == "bfloat16":
        outputs = [sketch.cast(o, "float32") if types.dtype_of(o) == dtype else o for o in outputs]
    return list(map(made.after, outputs)) if made.after else outputs


def _schemas_choices(sketch: Sketch, schema: Any, given: dict[str, Any]) -> dict[str, Any]:
    """An integer that defaults to 0 or 1 is a switch, and a float is a factor."""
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
    known = {*schema.attributes, *(each.name for each in schema.inputs)}
    return next((each for each in (key, _OLDER_NAMES.get(key)) if each in known), None)


def _fitting_schema(
    sketch: Sketch, name: str, named: dict[str, Any], typed_by: int | None, dtype: str | None
) -> Any:
    """The oldest that has all that was chosen, from the usual opset on."""
    domain = versions()[name][0].domain
    for schema in versions()[name]:
        is_recent = schema.since_version >= _schema_at(name, sketch.opsets[domain]).since_version
        has_dtype = typed_by is None or dtype in allowed_dtypes(schema, typed_by)
        if is_recent and has_dtype and all(_name_in(schema, key) for key in named):
            sketch.needs(schema.since_version, domain)
            return schema
    raise NoModel


def _operands(
    sketch: Sketch, schema: Any, made: Call, named: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    formal = [each.name for each in schema.inputs]
    inputs = [*made.inputs, *(None for _ in formal[len(made.inputs) :])]
    attributes = {}
    for key, value in named.items():
        name = _name_in(schema, key) or key
        if name in formal:
            inputs[formal.index(name)] = value
        else:
            attributes[name] = value.tolist() if isinstance(value, np.ndarray) else value
    for index, parameter in enumerate(schema.inputs):
        value, name = inputs[index], parameter.name
        may_go = value is not None and parameter.option == _OPTIONAL and name not in made.kept
        if may_go and sketch.flag(f"no_{name}"):
            inputs[index] = None
            sketch.operands.pop(value if isinstance(value, str) else "", None)
        elif value is not None and not isinstance(value, str):
            inputs[index] = sketch.setting(name, value)
    _choose_index_dtype(sketch, schema, inputs)
    return inputs, attributes


def _choose_index_dtype(sketch: Sketch, schema: Any, inputs: list[Any]) -> None:
    indices = [
        sketch.operands[name]
        for index, name in enumerate(inputs[: len(schema.inputs)])
        if name in sketch.operands and allowed_dtypes(schema, index) == ["int32", "int64"]
    ]
    is_narrow: bool = bool(indices) and sketch.form("indices", {"": False, "int32_indices": True})
    if is_narrow:
        for operand in indices:
            operand.value = operand.value.clip(-(2**31), 2**31 - 1).astype(np.int32)


def _as_bfloat16(sketch: Sketch, schema: Any, inputs: list[Any], typed_by: int) -> list[Any]:
    sketch.needs(13)
    sketch.is_continuous = False
    cast = []
    for index, name in enumerate(inputs):
        is_float = name in sketch.operands and sketch.operands[name].value.dtype == np.float32
        may_be = "bfloat16" in allowed_dtypes(schema, min(index, len(schema.inputs) - 1))
        cast.append(sketch.cast(name, "bfloat16") if is_float and may_be else name)
    require(cast[typed_by] != inputs[typed_by])
    return cast


def _spell_out(sketch: Sketch, outputs: list[str]) -> None:
    """As the operator's schema defines it in terms of others."""
    block, node = Block.of(sketch, outputs), sketch.nodes[-1]
    sketch.needs(18)  # Most bodies are written for it.
    try:
        model = inliner.inline_selected_functions(
            block.model(), [(node.domain, node.op_type)], inline_schema_functions=True
        )
    except RuntimeError as error:
        raise NoModel from error
    require(all(each.op_type != node.op_type for each in model.graph.node))
    sketch.nodes = list(model.graph.node)
    for name in filter(block.dtype_of, outputs):
        sketch.declare(name, len(block.shape_of(name)), block.dtype_of(name))
