"""One score for all of a model's data sets, which decides in place of the tolerances."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from zoowatch_probe.adapter import Missing
from zoowatch_probe.factories import load_file
from zoowatch_probe.facts import Wrong
from zoowatch_probe.outputs.built_in_metrics import Outputs, cosine, sqnr, top1
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.protocol import Metric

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
