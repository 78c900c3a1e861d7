"""One score for all of a model's data sets, which decides in place of the tolerances."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Callable, List

import numpy as np

from zoowatch_probe.adapter import Missing
from zoowatch_probe.factories import load_file
from zoowatch_probe.facts import Wrong
from zoowatch_probe.outputs.compare import Mismatch, gaps_between
from zoowatch_probe.protocol import Metric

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
    if not gaps_between(got, want).any():
        return 1.0
    is_finite = np.isfinite(want.astype(float))
    got = got.astype(float)[is_finite]
    want = want.astype(float)[is_finite]
    lengths = np.linalg.norm(got) * np.linalg.norm(want)
    return float(got @ want / (lengths or math.inf))


def sqnr(actual: Outputs, expected: Outputs) -> float:
    """Return signal over noise in dB, over all data sets, for the output where that is lowest."""
    ratios = [_MOST_DECIBELS]
    for pairs in _pairs_by_output(actual, expected):
        noise = signal = 0.0
        for got, want in pairs:
            noise += np.square(gaps_between(got, want)).sum()
            values = want.astype(float)
            signal += np.square(values[np.isfinite(values)]).sum()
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
            by_output.append(list(zip(got, want)))
    return by_output


_BUILT_IN: dict[str, Callable[..., float]] = {"top1": top1, "cosine": cosine, "sqnr": sqnr}


def score_of(metric: Metric, actual: Outputs, expected: Outputs) -> float:
    name = metric["function"]
    file = metric["file"]
    try:
        function = getattr(load_file(Path(file)), name) if file else _BUILT_IN[name]
        score = float(function(actual, expected))
        if not abs(score) < 2**53:
            raise ValueError(f"it returned {score}")
    except Exception as error:
        raise Missing(
            f"The metric {name} gave no score: {type(error).__name__}: {error}. It is called with "
            "the outputs and the expected ones, each a list of arrays for each data set, and must "
            "return a finite number. Mend it, or choose another `metric`."
        ) from error
    return score


def check_score(metric: Metric, score: float, sets: int) -> None:
    """Raise Mismatch if `score`, over that many data `sets`, is below the `metric`'s threshold."""
    if score < metric["threshold"]:
        data_sets = "1 data set" if sets == 1 else f"{sets} data sets"
        detail = (
            f"{metric['function']} is {score:.6g} over {data_sets}, "
            f"and should be at least {metric['threshold']:g}"
        )
        raise Mismatch(Wrong.VALUES, detail)
