"""What is kept of a job's outputs: enough to tell how far they move between two builds."""

from __future__ import annotations

import hashlib
import math
from typing import Any, Sequence

import numpy as np
from numpy.random import RandomState  # NumPy would import it late, and so in every fork.

from zoowatch_probe.outputs.compare import gaps_between
from zoowatch_probe.protocol import OutputSummary

_MOST_OUTPUTS = 256
_SHA256 = hashlib.sha256()  # A copy spares each fork the search for the algorithm.
_MOST_VALUES, _MOST_VALUES_OF_A_JOB = 256, 2048


def summarize(
    names: Sequence[str],
    actual: list[list[Any]],
    expected: list[list[Any]],
    allowed: list[list[float]],
) -> list[OutputSummary]:
    """Each argument has a list for each data set. The last two are empty without a reference."""
    outputs = list(zip(*actual))
    names = names if len(names) == len(outputs) else [str(n) for n in range(len(outputs))]
    most = max(1, min(_MOST_VALUES, _MOST_VALUES_OF_A_JOB // max(1, len(outputs))))
    summaries = []
    for index, arrays in enumerate(outputs[:_MOST_OUTPUTS]):
        if any(array.dtype.kind in "OSUc" for array in arrays):
            continue
        digest = _SHA256.copy()
        for array in arrays:
            digest.update(np.ascontiguousarray(array).tobytes())
        wanted = [each[index] for each in expected if index < len(each)]
        size = sum(array.size for array in arrays)
        summaries.append(
            OutputSummary(
                name=names[index],
                digest=digest.hexdigest()[:16],
                whole=size <= most,
                sample=[_finite(value) for value in _sample(arrays, size, most)],
                error=_largest_error(arrays, wanted),
                tolerance=_finite(max((e[index] for e in allowed if index < len(e)), default=None)),
            )
        )
    return summaries


def _sample(arrays: Sequence[Any], size: int, most: int) -> list[float]:
    """At the same places on every build. Even strides would keep to one column or channel."""
    if size <= most:
        return [value for array in arrays for value in array.ravel().astype(float).tolist()]
    places = RandomState(0).randint(size, size=most)
    values: list[float] = []
    for array in arrays:
        values += (
            array.ravel()[places[(places >= 0) & (places < array.size)]].astype(float).tolist()
        )
        places = places - array.size
    return values


def _largest_error(arrays: Sequence[Any], wanted: list[Any]) -> float | None:
    if [each.shape for each in arrays] != [each.shape for each in wanted]:
        return None
    if any(got.dtype != want.dtype for got, want in zip(arrays, wanted)):
        return None
    return _finite(max(gaps_between(*pair).max(initial=0.0) for pair in zip(arrays, wanted)))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
