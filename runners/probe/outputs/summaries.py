"""What is kept of a job's outputs: enough to tell how far they move between two builds."""

from __future__ import annotations

import hashlib
import math
from typing import Any, Sequence

from numpy.random import RandomState  # NumPy would import it late, and so in every fork.

from zoowatch_probe.formats.stand_ins import to_bytes
from zoowatch_probe.outputs.compare import largest_error
from zoowatch_probe.protocol import MOST_OUTPUTS, OutputSummary

_SHA256 = hashlib.sha256()  # A copy spares each fork the search for the algorithm.
_MOST_VALUES = 256  # of one output
_MOST_VALUES_OF_A_JOB = 2048


def summarize(
    names: Sequence[str],
    actual: list[list[Any]],
    expected: list[list[Any]],
    allowed: list[list[float]],
) -> list[OutputSummary]:
    """Summarise each output of `actual`. Only one of real numbers has a sample.

    `actual`, `expected` and `allowed` have a list for each data set. Without a reference, the
    last two are empty.
    """
    by_output = list(zip(*actual))
    if len(names) != len(by_output):
        names = [str(index) for index in range(len(by_output))]
    fair_share = _MOST_VALUES_OF_A_JOB // max(1, len(by_output))
    sample_size = max(1, min(_MOST_VALUES, fair_share))
    summaries = []
    for index, arrays in enumerate(by_output[:MOST_OUTPUTS]):
        size = sum(array.size for array in arrays)
        sample = []
        if not any(array.dtype.kind in "OSUc" for array in arrays):
            sample = [_finite(value) for value in _sample(arrays, size, sample_size)]
        summary = OutputSummary(
            name=names[index],
            digest=_digest(arrays),
            whole=size == len(sample),
            sample=sample,
            error=_largest_error(arrays, _of_output(index, expected)),
            tolerance=_finite(max(_of_output(index, allowed), default=None)),
        )
        summaries.append(summary)
    return summaries


def _of_output(index: int, by_data_set: list[list[Any]]) -> list[Any]:
    return [outputs[index] for outputs in by_data_set if index < len(outputs)]


def _digest(arrays: Sequence[Any]) -> str:
    digest = _SHA256.copy()
    for array in arrays:
        if array.dtype.kind in "OSU":
            digest.update(repr(array.tolist()).encode())
        else:
            digest.update(to_bytes(array))
    return digest.hexdigest()[:16]


def _sample(arrays: Sequence[Any], size: int, sample_size: int) -> list[float]:
    """Take `sample_size` of the `size` values in `arrays`, at the same places on every build.

    The places are random, as even strides would keep to one column or channel.
    """
    values: list[float] = []
    if size <= sample_size:
        for array in arrays:
            values += array.ravel().astype(float).tolist()
        return values
    places = RandomState(0).randint(size, size=sample_size)
    for array in arrays:
        places_here = places[(places >= 0) & (places < array.size)]
        values += array.ravel()[places_here].astype(float).tolist()
        places = places - array.size
    return values


def _largest_error(actual: Sequence[Any], expected: list[Any]) -> float | None:
    """Return the largest error of `actual` against `expected`, if they can be compared."""
    if len(actual) != len(expected):
        return None
    for got, want in zip(actual, expected):
        if got.shape != want.shape or got.dtype != want.dtype:
            return None
    return largest_error(list(actual), expected)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
