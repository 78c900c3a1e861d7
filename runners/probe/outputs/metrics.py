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
    """The share of the first output's rows that choose the reference's class, or a tied one."""
    agreeing = []
    cut = 0.5 if all(e[0].dtype.kind != "f" or _are_probabilities(e[0]) for e in expected) else 0
    for got, want in ((a[0], e[0]) for a, e in zip(actual, expected)):
        if got.dtype.name in ("int32", "int64", "bool", "object"):
            agreeing.append((got == want).ravel())  # These are classes already.
        elif not got.ndim or got.shape[-1] == 1:  # One score decides between two classes.
            sides = (got > cut) == (want > cut) if got.dtype.kind == "f" else got == want
            agreeing.append(sides.ravel())
        elif got.size:
            got, want = (each.reshape(-1, each.shape[-1]).astype(float) for each in (got, want))
            agreeing.append(want[np.arange(len(want)), got.argmax(1)] == want.max(1))
    return float(np.concatenate(agreeing).mean())


def _are_probabilities(scores: Any) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def cosine(actual: Outputs, expected: Outputs) -> float:
    """The mean over the data sets, for the output where that is lowest."""

    def similarity(got: Any, want: Any) -> float:
        if not gaps_between(got, want).any():
            return 1.0
        a, b = (each.astype(float)[np.isfinite(want.astype(float))] for each in (got, want))
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or math.inf))

    return min(float(np.mean([similarity(*p) for p in each])) for each in _pairs(actual, expected))


def sqnr(actual: Outputs, expected: Outputs) -> float:
    """In dB over all the data sets, for the output where that is lowest."""
    ratios = [_MOST_DECIBELS]
    for pairs in _pairs(actual, expected):
        noise = sum(np.square(gaps_between(*pair)).sum() for pair in pairs)
        wanted = (want.astype(float) for _, want in pairs)
        signal = sum(np.square(each[np.isfinite(each)]).sum() for each in wanted)
        if noise:
            ratios.append(10 * math.log10(signal / noise) if signal else -_MOST_DECIBELS)
    return min(ratios)


def _pairs(actual: Outputs, expected: Outputs) -> list[list[tuple[Any, Any]]]:
    """For each output that holds numbers, what each data set gave and should give."""
    outputs = (list(zip(got, want)) for got, want in zip(zip(*actual), zip(*expected)))
    return [pairs for pairs in outputs if pairs[0][1].dtype.kind != "O"]


_BUILT_IN: dict[str, Callable[..., float]] = {"top1": top1, "cosine": cosine, "sqnr": sqnr}


def score_of(metric: Metric, actual: Outputs, expected: Outputs) -> float:
    name, file = metric["function"], metric["file"]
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
    if score < metric["threshold"]:
        raise Mismatch(
            Wrong.VALUES,
            f"{metric['function']} is {score:.6g} over {sets} data "
            f"set{'' if sets == 1 else 's'}, and should be at least {metric['threshold']:g}",
        )
