"""StableHLO's reference interpreter, which jaxlib ships."""

from __future__ import annotations

import re
from typing import Any, Sequence

import numpy as np
from jax.interpreters import mlir
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

Array = Any

_CONTEXT = mlir.make_ir_context()
_CONTEXT.enable_multithreading(False)
stablehlo.register_stablehlo_passes()
_WITHOUT_CHLO = "builtin.module(func.func(chlo-legalize-to-stablehlo))"

_INTEGER = re.compile(r"(?<=[<x])u?i(8|16|32|64)>")
_ARITHMETIC = re.compile(r"stablehlo\.(add|subtract|multiply|convert|dot_general|convolution)\b")
_WIDTH_MATTERS = re.compile(r"stablehlo\.(bitcast_convert|shift_\w+|popcnt)\b")


def can_interpret(text: str) -> bool:
    """Say whether the interpreter has the operators in `text`. It aborts on any other."""
    return "stablehlo.fft" not in text


def interpret(text: str, inputs: Sequence[Array]) -> list[Array]:
    """Return the outputs that the spec gives the module in `text` for `inputs`."""
    with _CONTEXT, ir.Location.unknown():
        module = ir.Module.parse(text)
        if "chlo." in text:
            passmanager.PassManager.parse(_WITHOUT_CHLO).run(module.operation)
        results = stablehlo.eval_module(module, [mlir.ir_attribute(value) for value in inputs])
        return [np.array(ir.DenseElementsAttr(result)) for result in results]


def may_overflow(text: str, inputs: Sequence[Array], outputs: Sequence[Array]) -> bool:
    """Say whether an integer may have overflowed on the way from `inputs` to `outputs`.

    The spec leaves the result of that open. It shows as other outputs when all integers are int64.
    """
    has_integers = any(value.dtype.kind in "iu" for value in [*inputs, *outputs])
    if not has_integers or not _ARITHMETIC.search(text) or _WIDTH_MATTERS.search(text):
        return False
    widened = []
    for value in inputs:
        if value.dtype.kind in "iu":
            if np.abs(value.astype(np.float64)).max(initial=0) > 2**32:  # int64 has no room left.
                return True
            value = value.astype(np.int64)
        widened.append(value)
    for wide, output in zip(interpret(_INTEGER.sub("i64>", text), widened), outputs):
        if not np.array_equal(wide, output, equal_nan=True):
            return True
    return False
