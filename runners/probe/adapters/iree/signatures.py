"""The function of a module that is tested, and its arguments and results."""

from __future__ import annotations

from typing import Any, NamedTuple

from iree.compiler import ir


class Signature(NamedTuple):
    function: str
    arguments: list[str]  # MLIR's types
    results: list[str]


def signature_of(module: Any) -> Signature | None:
    """Of `main`, or else of the only public function."""
    public = {}
    for each in module.regions[0].blocks[0].operations:
        attributes = each.attributes
        is_private = "sym_visibility" in attributes and "public" not in str(
            attributes["sym_visibility"]
        )
        if each.operation.name in ("func.func", "util.func") and not is_private:
            public[ir.StringAttr(attributes["sym_name"]).value] = attributes["function_type"]
    name = next(iter(public)) if len(public) == 1 else "main"
    if name not in public:
        return None
    types = ir.FunctionType(ir.TypeAttr(public[name]).value)
    return Signature(name, list(map(str, types.inputs)), list(map(str, types.results)))
