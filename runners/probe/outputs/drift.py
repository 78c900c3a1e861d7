"""Decides whether rounding explains the error of one output.

Each value's error is counted in units of its own `spread`, the error that rounding typically gives
it. Three things are then asked, each of which sees a fault that the others miss:

- Is any one value too far off?
- Is the RMS error too large, in the whole output or in one slice, such as a row or a channel?
- Do the errors of the output, or of one slice, lean one way? Rounding falls either way, so a wrong
  scale or offset shows here even if it is smaller than one rounding.

This file needs only NumPy, because a bug report carries a copy of it.
"""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import numpy as np

Array = Any

# These are in spreads. The benchmark `planted_miscompiles` counts the faults that they catch.
VALUE_LIMIT = 8.0
_RMS_LIMIT = 3.0
_LEAN_LIMIT = 7.0
# A right compiler may round one constant differently, or all ties, and so move every value alike.
_FAIR_LEAN = 0.4
_MOST_DRIFT = 1e15


class Rounding(NamedTuple):
    """What rounding explains in one output. The first three fields have the output's shape."""

    exact: Array  # the values, computed as precisely as the reference can
    spread: Array  # the RMS error of each value in right runs
    allowed: Array  # the largest error that each value may have
    lean: Array  # the RMS of each of `leans` in right runs; empty if that was not measured


class Drift(NamedTuple):
    """An error as a multiple of the most that rounding explains, and where it is largest."""

    size: float
    kind: str  # "value", "rms", "offset" or "scale"
    axis: int | None = None  # None for the whole output
    place: int = 0  # along `axis`; for a value, in the flattened output


def drift_of(got: Array, rounding: Rounding) -> Drift:
    """Return the largest drift of the output `got`. Above 1, rounding does not explain it."""
    error = error_of(got, rounding.exact)
    if not error.any():
        return Drift(0.0, "value")
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(np.abs(error) / rounding.allowed, nan=0.0, posinf=_MOST_DRIFT)
    worst = Drift(min(float(shares.max()), _MOST_DRIFT), "value", None, int(shares.argmax()))
    if worst.size > 1:
        return worst

    scores = scores_of(error, rounding.spread)
    drifts = [worst]
    for axis, rows in _slices(np.abs(scores)):
        limit = _RMS_LIMIT + (VALUE_LIMIT - _RMS_LIMIT) / np.sqrt(rows.shape[1])
        drifts.append(_largest(np.sqrt(np.square(rows).mean(1)) / limit, "rms", axis))
    start = 0
    for kind, axis, lean, coherent in leans(scores, rounding) if rounding.lean.size else ():
        usual = rounding.lean[start : start + len(lean)]
        start += len(lean)
        limit = _LEAN_LIMIT * usual + _FAIR_LEAN * coherent
        drifts.append(_largest(np.abs(lean) / limit, kind, axis))
    return max(drifts, key=lambda drift: drift.size)


def error_of(got: Array, exact: Array) -> Array:
    """Return `got` minus `exact`. NaN equals NaN, and is infinitely far from any number."""
    if exact.dtype.kind in "iu" and got.dtype == exact.dtype:
        # Large integers are not exact as floats; their difference, taken unsigned, is.
        high = np.maximum(got, exact).astype(np.uint64)
        low = np.minimum(got, exact).astype(np.uint64)
        return np.where(got < exact, -1.0, 1.0) * np.subtract(high, low)
    got, exact = wide(got), wide(exact)
    with np.errstate(all="ignore"):
        is_equal = (got == exact) | (np.isnan(got) & np.isnan(exact))
        error = np.where(is_equal, 0.0, got - exact)
    return np.where(np.isnan(error), np.inf, error)


def wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def scores_of(error: Array, spread: Array) -> Array:
    """Return each `error` in units of its `spread`, capped so that no one value outweighs many."""
    with np.errstate(all="ignore"):
        scores = np.nan_to_num(error / spread)
        return scores / np.maximum(np.abs(scores) / VALUE_LIMIT, 1.0)


def leans(scores: Array, rounding: Rounding) -> Iterator[tuple[str, int | None, Array, Array]]:
    """Yield, for each kind and axis, how far the `scores` of each slice lean one way.

    A lean is about 1 where errors are independent. Beside it comes the lean that the slice would
    have if each of its values were off by one spread in that way.
    """
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(wide(rounding.exact) / rounding.spread, posinf=0.0, neginf=0.0)
    for kind, weights in (("offset", np.ones(scores.shape)), ("scale", sizes)):
        products = _slices(np.real(scores * np.conj(weights)))
        for (axis, rows), (_, row_weights) in zip(products, _slices(np.abs(weights))):
            length = np.maximum(np.sqrt(np.square(row_weights).sum(1)), 1e-300)
            yield kind, axis, rows.sum(1) / length, row_weights.sum(1) / length


def _slices(values: Array) -> Iterator[tuple[int | None, Array]]:
    """Yield `values` as one row, and then with one row for each index along each of their axes."""
    yield None, values.reshape(1, -1)
    for axis, length in enumerate(values.shape):
        if 1 < length < values.size:
            yield axis, np.moveaxis(values, axis, 0).reshape(length, -1)


def _largest(sizes: Array, kind: str, axis: int | None) -> Drift:
    return Drift(float(sizes.max()), kind, axis, int(sizes.argmax()))
