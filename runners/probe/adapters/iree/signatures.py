"""The function of a module that is tested. repro.py has a copy of this file's code."""

from __future__ import annotations

from typing import Any, NamedTuple

from iree.compiler import ir, passmanager


class Signature(NamedTuple):
    function: str
    arguments: list[str]  # MLIR's types
    results: list[str]


def public_functions(module: Any) -> dict[str, Any]:
    """Return the attributes of each public function of `module`, by the function's name."""
    public = {}
    for operation in module.regions[0].blocks[0].operations:
        attributes = operation.attributes
        if operation.operation.name in ("func.func", "util.func") and _is_public(attributes):
            public[ir.StringAttr(attributes["sym_name"]).value] = attributes
    return public


def signature_of(module: Any, entry: str | None = None) -> Signature | None:
    """Return the signature of `entry`, or else of the only public function, or else of `main`."""
    public = public_functions(module)
    name = entry or "main"
    if not entry and len(public) == 1:
        (name,) = public
    if name not in public:
        return None
    types = ir.FunctionType(ir.TypeAttr(public[name]["function_type"]).value)
    return Signature(name, list(map(str, types.inputs)), list(map(str, types.results)))


def keep_only(module: Any, entry: str) -> None:
    """Take the functions that `entry` does not call out of `module`, so that none fails for it."""
    for name, attributes in public_functions(module).items():
        if name != entry:
            attributes["sym_visibility"] = ir.StringAttr.get("private", module.context)
    passmanager.PassManager.parse("builtin.module(symbol-dce)", module.context).run(module)


def _is_public(attributes: Any) -> bool:
    return "sym_visibility" not in attributes or "public" in str(attributes["sym_visibility"])
