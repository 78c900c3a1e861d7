"""How far a correct compiler may be from the reference, where the config does not say."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..cases import Value, flatten
from ..compare import Tolerance, is_exact
from .reader import Invalid, NoReference, Reader, Rejected

# By the coarsest float in the model: rtol, and atol as a share of the output's typical size.
_FLOATS = {"bfloat16": (5e-2, 5e-2), "float16": (1e-2, 1e-2)}
_FLOAT32 = (1e-3, 1e-4)
_LEAST_ATOL = 1e-6

# A value on a rounding boundary may fall either way, and later layers carry the step on.
_STEPS = 2
_SHARE_WITHOUT_STEP = 0.02
_LARGEST_SHARE = 0.25


def float_tolerances(dtypes: list[str], arrays: list[Any]) -> list[Tolerance]:
    rtol, share = next((_FLOATS[name] for name in _FLOATS if name in dtypes), _FLOAT32)
    return [
        Tolerance(0.0, 0.0)
        if is_exact(array.dtype) or array.dtype.kind == "O"
        else Tolerance(rtol, max(share * _typical_size(array), _LEAST_ATOL))
        for array in arrays
    ]


def default_tolerances(
    reader: Reader, inputs: list[Value], outputs: list[Value]
) -> list[Tolerance]:
    arrays = flatten(outputs)
    tolerances = float_tolerances(reader.dtypes, arrays)
    if not reader.quantized or len(arrays) != len(reader.output_steps):
        return tolerances
    spreads = _spreads(reader, inputs, arrays)
    return [
        Tolerance(tolerance.rtol, max(tolerance.atol, _rounding_slack(array, step, spread)))
        for tolerance, array, step, spread in zip(tolerances, arrays, reader.output_steps, spreads)
    ]


def _finite(array: Any) -> Any:
    values = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    return np.abs(values[np.isfinite(values)])


def _typical_size(array: Any) -> float:
    """The largest magnitude, unless that is an outlier such as a mask's -1e9."""
    sizes = _finite(array)
    sizes = sizes[sizes > 0]
    return float(min(sizes.max(), 10 * np.median(sizes))) if sizes.size else 0.0


def _rounding_slack(array: Any, step: float | None, spread: float) -> float:
    if array.dtype.kind == "O" or (step is None and is_exact(array.dtype)):
        return 0.0
    largest = float(_finite(array).max(initial=0.0))
    least = _STEPS * step if step else _SHARE_WITHOUT_STEP * largest
    return max(least, min(2 * spread, _LARGEST_SHARE * largest))


def _spreads(reader: Reader, inputs: list[Value], outputs: list[Any]) -> list[float]:
    """How far the reference's own outputs move when a few input values move by about a step."""
    spreads = [0.0] * len(outputs)
    random = np.random.RandomState(0)
    for _ in range(3):
        try:
            moved = flatten(reader.run([_nudge(value, random) for value in inputs]))
        except (Invalid, NoReference, Rejected):
            break
        for index, (before, after) in enumerate(zip(outputs, moved)):
            if before.shape == after.shape and before.dtype.kind != "O":
                gap = _finite(after.astype(np.float64) - before.astype(np.float64))
                spreads[index] = max(spreads[index], float(gap.max(initial=0.0)))
    return spreads


def _nudge(value: Value, random: Any) -> Value:
    if not isinstance(value, np.ndarray):
        return value
    chosen = random.random_sample(value.shape) < 0.05
    if value.dtype.name in ("int8", "uint8"):
        return np.asarray(value ^ chosen.astype(value.dtype))
    if value.dtype.kind == "f":
        return np.asarray(value + chosen * _typical_size(value) / 128, dtype=value.dtype)
    return value
