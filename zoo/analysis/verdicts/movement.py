"""How far a job's outputs moved between two builds, whatever its outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zoowatch.zoo.records.results import Result

Summary = Mapping[str, Any]  # of one output, as the probe made it


@dataclass(frozen=True)
class Movement:
    """Of one output. The errors are the largest ones against the reference."""

    model: str
    pipeline: str
    target: str
    output: str
    moved: float | None  # the largest change of a value; None if one became or ceased to be finite
    exact: bool  # Otherwise it moved at least so far: only some of its values are stored.
    tolerance: float | None  # for its largest value
    old_error: float | None
    new_error: float | None

    @property
    def share(self) -> float:
        """Of the tolerance."""
        if self.moved is None or (self.moved and not self.tolerance):
            return math.inf
        return self.moved / (self.tolerance or 1.0)


@dataclass(frozen=True)
class ScoreChange:
    model: str
    pipeline: str
    target: str
    old: float
    new: float


def movements(job: Result, old: Sequence[Summary], new: Sequence[Summary]) -> list[Movement]:
    before = {each["name"]: each for each in old}
    return [
        _movement(job, before[each["name"]], each)
        for each in new
        if each["name"] in before and before[each["name"]]["digest"] != each["digest"]
    ]


def _movement(job: Result, old: Summary, new: Summary) -> Movement:
    pairs, errors = (
        list(zip(old["sample"], new["sample"], strict=False)),
        (old["error"], new["error"]),
    )
    moved: float | None = None
    if len(old["sample"]) == len(new["sample"]) and all(
        (a is None) == (b is None) for a, b in pairs
    ):
        # The worst value moved at least as far as the largest error did, in the sample or not.
        steps = [abs(a - b) for a, b in [*pairs, errors] if a is not None and b is not None]
        moved = max(steps, default=0.0)
    is_exact = new["whole"] or (0 in errors and None not in errors)
    return Movement(*job.case, new["name"], moved, is_exact, new["tolerance"], *errors)


def score_changes(pairs: Sequence[tuple[Result, Result]]) -> list[ScoreChange]:
    """Of every job with a metric, also where the score stayed."""
    return [
        ScoreChange(*new.case, old.score, new.score)
        for old, new in pairs
        if old.score is not None and new.score is not None
    ]
