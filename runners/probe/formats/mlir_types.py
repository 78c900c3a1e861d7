"""MLIR's tensor types, as they are printed."""

from __future__ import annotations

import re
from typing import NamedTuple

_TENSOR = re.compile(
    r"tensor<(?P<sizes>(?:[\d?]+x)*)(?P<element>.+)>"
    r"|!torch\.vtensor<\[(?P<torch_sizes>.*)\],(?P<torch_element>.+)>"
)
DTYPES = {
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


def tensor_of(mlir_type: str) -> Tensor | None:
    """None for any other type, and for elements that NumPy has no array of."""
    match = _TENSOR.fullmatch(mlir_type)
    dtype = DTYPES.get(match["element"] or match["torch_element"]) if match else None
    if not match or not dtype:
        return None
    sizes = re.findall(r"\d+|\?", match["sizes"] or match["torch_sizes"] or "")
    return Tensor(dtype, ["" if size == "?" else int(size) for size in sizes])
