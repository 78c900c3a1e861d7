"""The function of a module that is tested, and its arguments and results."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from iree.compiler import ir

from ...adapter import Skip

_TENSOR = re.compile(
    r"tensor<(?P<sizes>(?:[\d?]+x)*)(?P<element>.+)>"
    r"|!torch\.vtensor<\[(?P<torch_sizes>.*)\],(?P<torch_element>.+)>"
)
_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class Tensor(NamedTuple):
    dtype: str
    shape: list[int | str]  # a dynamic dimension is ""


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


def tensor_of(mlir_type: str) -> Tensor:
    match = _TENSOR.fullmatch(mlir_type)
    dtype = _DTYPES.get(match["element"] or match["torch_element"]) if match else None
    if not match or not dtype:
        raise Skip(f"We cannot hand IREE a {mlir_type}, or read one back.")
    sizes = re.findall(r"\d+|\?", match["sizes"] or match["torch_sizes"] or "")
    return Tensor(dtype, ["" if size == "?" else int(size) for size in sizes])
