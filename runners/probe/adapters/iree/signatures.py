"""The function of a module that is tested, and its arguments and results."""

from __future__ import annotations

from typing import Any, NamedTuple

from iree.compiler import ir


class Signature(NamedTuple):
    function: str
    arguments: list[str]  # MLIR's types
    results: list[str]


def signature_of(module: Any) -> Signature | None:
    """Return the signature of the only public function of `module`, or else of `main`."""
    public = {}
    for operation in module.regions[0].blocks[0].operations:
        attributes = operation.attributes
        if operation.operation.name in ("func.func", "util.func") and _is_public(attributes):
            public[ir.StringAttr(attributes["sym_name"]).value] = attributes["function_type"]
    name = "main"
    if len(public) == 1:
        (name,) = public
    if name not in public:
        return None
    types = ir.FunctionType(ir.TypeAttr(public[name]).value)
    return Signature(name, list(map(str, types.inputs)), list(map(str, types.results)))


def _is_public(attributes: Any) -> bool:
    return "sym_visibility" not in attributes or "public" in str(attributes["sym_visibility"])
