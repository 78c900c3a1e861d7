"""MLIR's tensor types, as they are printed. repro.py has a copy of this file's code."""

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
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "si8": "int8",
    "si16": "int16",
    "si32": "int32",
    "si64": "int64",
    "ui8": "uint8",
    "ui16": "uint16",
    "ui32": "uint32",
    "ui64": "uint64",
}


class Tensor(NamedTuple):
    dtype: str
    shape: list[int | str]  # a dynamic dimension is ""


def tensor_of(mlir_type: str) -> Tensor | None:
    """Parse `mlir_type`. Return None if it is no tensor, or NumPy has no array of its elements."""
    match = _TENSOR.fullmatch(mlir_type)
    if not match:
        return None
    dtype = DTYPES.get(match["element"] or match["torch_element"])
    if not dtype:
        return None
    sizes = re.findall(r"\d+|\?", match["sizes"] or match["torch_sizes"] or "")
    return Tensor(dtype, ["" if size == "?" else int(size) for size in sizes])
