"""The versions of each of ONNX's operators, and the choice among them."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Any

from onnx import defs

from ..graph import OPSET
from .sketch import ML, Sketch, require

# Operators broadcast as NumPy does since this opset, and ONNX Runtime supports none before it.
MODERN_OPSET = 7
DTYPES = (
    "float32", "float16", "float64", "bfloat16", "int8", "uint8", "int16", "uint16", "int32",
    "uint32", "int64", "uint64", "bool", "string",
)  # fmt: skip
_SPELLINGS = {"float32": "float", "float64": "double"}


@lru_cache(maxsize=None)
def versions() -> dict[str, list[Any]]:
    """Returns each operator's schemas, the oldest first, without those that retire it."""
    by_operator = defaultdict(list)
    schemas = sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version)
    for schema in schemas:
        if schema.domain in ("", ML) and not schema.deprecated:
            by_operator[schema.name].append(schema)
    return dict(sorted(by_operator.items()))


@lru_cache(maxsize=None)
def schema_at(name: str, opset: int) -> Any:
    return [schema for schema in versions()[name] if schema.since_version <= opset][-1]


@lru_cache(maxsize=None)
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


def choose_opset(sketch: Sketch, name: str) -> None:
    """Offers an opset for each version of the operator `name` other than the usual one.

    A frontend has a converter of its own for a version that did more than add dtypes, so such a
    version is crossed with the operator's own choices.
    """
    options, crossed = _opsets_of(name)
    domain = versions()[name][0].domain
    sketch.opsets[domain] = sketch.form("opset", options)
    sketch.opset_is_chosen = sketch.opsets[domain] != options[""]
    sketch.cross(*crossed)


@lru_cache(maxsize=None)
def _opsets_of(name: str) -> tuple[dict[str, int], list[str]]:
    """Returns an opset for each version of `name` by its label, and the labels to cross."""
    usual = _usual_opset(name)
    options = {"": usual}
    crossed = []
    meanings = [_meaning_of(schema_at(name, usual))]
    for schema in versions()[name]:
        if schema is schema_at(name, usual):
            continue
        opset = schema.since_version
        is_ancient = not schema.domain and opset < MODERN_OPSET
        if is_ancient and schema_at(name, MODERN_OPSET) is schema:
            opset = MODERN_OPSET
            is_ancient = False
        options[f"opset{opset}"] = opset
        if not is_ancient and _meaning_of(schema) not in meanings:
            meanings.append(_meaning_of(schema))
            crossed.append(f"opset{opset}")
    return options, crossed


def _usual_opset(name: str) -> int:
    schemas = versions()[name]
    if schemas[0].domain:
        return int(schemas[0].since_version)
    opset = max(OPSET, schemas[0].since_version)
    if defs.get_schema(name, opset).deprecated:
        opset = max(schemas[-1].since_version, MODERN_OPSET)
    return int(opset)


def _meaning_of(schema: Any) -> object:
    """Returns the attributes of `schema`, with their defaults, and its inputs and outputs."""
    defaults = {name: str(given.default_value) for name, given in schema.attributes.items()}
    return defaults, [(part.name, part.option) for part in [*schema.inputs, *schema.outputs]]


def ancient_attributes(sketch: Sketch, schema: Any, inputs: list[Any]) -> dict[str, Any]:
    """Returns the attributes with which a `schema` before opset 7 does what later ones do."""
    # ONNX Runtime puts Casts of opset 6 around float16, and then calls the model invalid.
    require(sketch.dtype != "float16" or sketch.opsets[""] >= 6)
    attributes: dict[str, Any] = {}
    for switch in ("is_test", "output_sequence"):
        if switch in schema.attributes:
            attributes[switch] = 1
    if "consumed_inputs" in schema.attributes:  # It only says which inputs may be overwritten.
        attributes["consumed_inputs"] = [0] * len(inputs)
    if schema.name == "Gemm":
        attributes["broadcast"] = 1
    elif "broadcast" in schema.attributes:
        first, second = (sketch.operands[name].value.shape for name in inputs)
        require(first[len(first) - len(second) :] == second)
        if first != second:
            attributes["broadcast"] = 1
    return attributes
