"""How far a correct compiler may be from the reference, where the config does not say."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.formats.reader import Invalid, NoReference, Reader, Rejected
from zoowatch_probe.outputs.compare import Tolerance, allowed_for, is_exact, rms

# By the coarsest float in the model: rtol, and atol as a share of the output's typical size.
_FLOATS = {"bfloat16": (5e-2, 5e-2), "float16": (1e-2, 1e-2)}
_FLOAT32 = (1e-3, 1e-4)
_LEAST_ATOL = 1e-6

# A value on a rounding boundary may fall either way, and later layers carry the step on.
_STEPS = 2
_SHARE_WITHOUT_STEP = 0.02
_LARGEST_SHARE = 0.25

# The RMS error that rounding explains, as a share of the tolerance. float32's has more to spare.
USUAL_SHARE, _FLOAT32_SHARE = 0.3, 0.05


class Leeway(NamedTuple):
    """For each output."""

    tolerances: list[Tolerance]
    rounding: list[float]  # the RMS error that rounding explains


def float_tolerances(dtypes: list[str], arrays: list[Any]) -> list[Tolerance]:
    rtol, share = next((_FLOATS[name] for name in _FLOATS if name in dtypes), _FLOAT32)
    return [
        Tolerance(0.0, 0.0)
        if is_exact(array.dtype) or array.dtype.kind == "O"
        else Tolerance(rtol, max(share * _typical_size(array), _LEAST_ATOL))
        for array in arrays
    ]


def rounding_within(tolerance: Tolerance, array: Any, share: float = USUAL_SHARE) -> float:
    return 0.0 if array.dtype.kind == "O" else share * rms(allowed_for(array, tolerance))


def default_leeway(reader: Reader, inputs: list[Value], outputs: list[Value]) -> Leeway:
    arrays = flatten(outputs)
    tolerances = float_tolerances(reader.dtypes, arrays)
    share = USUAL_SHARE if _FLOATS.keys() & set(reader.dtypes) else _FLOAT32_SHARE
    rounding = [
        _by_chance(_STEPS, array)
        if array.dtype.kind in "iu"
        else rounding_within(each, array, share)
        for each, array in zip(tolerances, arrays)
    ]
    if not reader.quantized or len(arrays) != len(reader.output_steps):
        return Leeway(tolerances, rounding)
    spreads = _spreads(reader, inputs, arrays)
    for index, (array, step, spread) in enumerate(zip(arrays, reader.output_steps, spreads)):
        if array.dtype.kind == "O" or (step is None and is_exact(array.dtype)):
            continue
        largest = float(_finite(array).max(initial=0.0))
        least = _STEPS * step if step else _SHARE_WITHOUT_STEP * largest
        slack = max(least, min(2 * spread.largest, _LARGEST_SHARE * largest))
        rtol, atol = tolerances[index]
        tolerances[index] = Tolerance(rtol, max(atol, slack))
        rounding[index] = max(rounding[index], _by_chance(least, array), 1.5 * spread.rms)
    return Leeway(tolerances, rounding)


def _by_chance(steps: float, array: Any) -> float:
    """In a small output, one value that falls the other way is much of the mean."""
    return steps * max(USUAL_SHARE, float(max(array.size, 1) ** -0.5))


def _finite(array: Any) -> Any:
    values = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    return np.abs(values[np.isfinite(values)])


def _typical_size(array: Any) -> float:
    """The largest magnitude, unless that is an outlier such as a mask's -1e9."""
    sizes = _finite(array)
    sizes = sizes[sizes > 0]
    return float(min(sizes.max(), 10 * np.median(sizes))) if sizes.size else 0.0


class _Spread(NamedTuple):
    largest: float = 0.0
    rms: float = 0.0


def _spreads(reader: Reader, inputs: list[Value], outputs: list[Any]) -> list[_Spread]:
    """How far the reference's own outputs move when a few input values move by about a step."""
    spreads = [_Spread()] * len(outputs)
    random = np.random.RandomState(0)
    for _ in range(3):
        try:
            moved = flatten(reader.run([_nudge(value, random) for value in inputs]))
        except (Invalid, NoReference, Rejected):
            break
        for index, (before, after) in enumerate(zip(outputs, moved)):
            if before.shape == after.shape and before.dtype.kind != "O":
                gap = _finite(after.astype(np.float64) - before.astype(np.float64))
                seen = float(gap.max(initial=0.0)), rms(gap)
                spreads[index] = _Spread(*map(max, spreads[index], seen))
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
