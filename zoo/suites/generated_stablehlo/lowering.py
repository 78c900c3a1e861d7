"""Turns a case into StableHLO text."""

from __future__ import annotations

from typing import Any, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from .variety import Case

Array = Any


def as_fed(operand: Array) -> Array:
    """Return `operand` as a model takes it. NumPy's files and most runtimes lack bfloat16."""
    if operand.dtype == jnp.bfloat16:
        return operand.astype(np.float32)
    return operand


def text_of(case: Case, operands: Sequence[Array], has_constants: bool = False) -> str:
    """Return the module that computes `case` for such `operands`, which it takes `as_fed`.

    If it `has_constants`, it holds those very operands, and takes nothing.
    """

    def compute(inputs: Sequence[Array]) -> Any:
        restored = [value.astype(operand.dtype) for value, operand in zip(inputs, operands)]
        return case.harness.dyn_fun(*restored)

    def model(*inputs: Array) -> list[Array]:
        if has_constants:
            results = compute(operands)
        elif case.form == "batched":
            results = jax.vmap(compute)(inputs)
        elif case.form == "looped":
            results = jax.lax.map(compute, inputs)
        else:
            results = compute(inputs)
        return [_as_returned(result) for result in jax.tree.leaves(results)]

    inputs = [] if has_constants else [as_fed(operand) for operand in operands]
    return str(jax.jit(model, keep_unused=True).lower(*inputs).as_text())


def _as_returned(result: Array) -> Array:
    """Return `result` in real numbers, as the interpreter's bindings can give back no others."""
    if jnp.iscomplexobj(result):
        return jnp.stack([jnp.real(result), jnp.imag(result)])
    return as_fed(result)
