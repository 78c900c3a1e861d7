"""The built-in metrics. A repro.py includes this file, so it imports only NumPy.

They score outputs whose shapes are right, and which are finite wherever the expected ones are.
"""

from __future__ import annotations

import math
from typing import Any, List

import numpy as np

Outputs = List[List[Any]]  # by data set, and then by output
_MOST_DECIBELS = 300.0  # for outputs with no error at all


def top1(actual: Outputs, expected: Outputs) -> float:
    """Return the share of the first output's rows that choose the expected class, or a tied one."""
    first_actual = [outputs[0] for outputs in actual]
    first_expected = [outputs[0] for outputs in expected]
    floats = [scores for scores in first_expected if scores.dtype.kind == "f"]
    # A single score is a probability or a logit, and decides between two classes at this cut.
    cut = 0.5 if all(map(_are_probabilities, floats)) else 0
    agreeing = []
    for got, want in zip(first_actual, first_expected):
        holds_classes = got.dtype.name in ("int32", "int64", "bool", "object")
        has_single_scores = not got.ndim or got.shape[-1] == 1
        if has_single_scores and got.dtype.kind == "f":
            agreeing.append(((got > cut) == (want > cut)).ravel())
        elif has_single_scores or holds_classes:
            agreeing.append((got == want).ravel())
        elif got.size:
            chosen = _rows(got).argmax(1)
            rows = _rows(want)
            agreeing.append(rows[np.arange(len(rows)), chosen] == rows.max(1))
    return float(np.concatenate(agreeing).mean())


def _are_probabilities(scores: Any) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def _rows(scores: Any) -> Any:
    return scores.reshape(-1, scores.shape[-1]).astype(float)


def cosine(actual: Outputs, expected: Outputs) -> float:
    """Return the mean similarity over the data sets, for the output where that is lowest."""
    means = []
    for pairs in _pairs_by_output(actual, expected):
        means.append(float(np.mean([_similarity(got, want) for got, want in pairs])))
    return min(means)


def _similarity(got: Any, want: Any) -> float:
    if np.array_equal(got, want):
        return 1.0
    lengths = np.linalg.norm(got) * np.linalg.norm(want)
    return float(got @ want / (lengths or math.inf))


def sqnr(actual: Outputs, expected: Outputs) -> float:
    """Return signal over noise in dB, over all data sets, for the output where that is lowest."""
    ratios = [_MOST_DECIBELS]
    for pairs in _pairs_by_output(actual, expected):
        noise = signal = 0.0
        for got, want in pairs:
            noise += np.square(got - want).sum()
            signal += np.square(want).sum()
        if noise and signal:
            ratios.append(10 * math.log10(signal / noise))
        elif noise:
            ratios.append(-_MOST_DECIBELS)
    return min(ratios)


def _pairs_by_output(actual: Outputs, expected: Outputs) -> list[list[tuple[Any, Any]]]:
    """Return, for each output that holds numbers, what each data set gave and should give."""
    by_output = []
    for got, want in zip(zip(*actual), zip(*expected)):
        if want[0].dtype.kind != "O":
            by_output.append(list(map(_finite_numbers, got, want)))
    return by_output


def _finite_numbers(got: Any, want: Any) -> tuple[Any, Any]:
    """Flatten `got` and `want` to the floats at which `want` is finite. A complex number is two."""
    wide = complex if want.dtype.kind == "c" else float
    got = got.astype(wide).ravel().view(float)
    want = want.astype(wide).ravel().view(float)
    is_finite = np.isfinite(want)
    return got[is_finite], want[is_finite]
