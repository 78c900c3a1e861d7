"""How far a job's outputs moved between two builds, whatever its outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zoowatch.zoo.records.results import Result

Summary = Mapping[str, Any]  # of one output, as the probe made it


@dataclass(frozen=True)
class Movement:
    """How far one output moved. The errors are the largest ones against the reference."""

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
        """How far it moved, as a share of the tolerance."""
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
    """Return how far each of `job`'s outputs moved, where its `old` and `new` bits differ."""
    old_by_name = {summary["name"]: summary for summary in old}
    moved_outputs = []
    for summary in new:
        before = old_by_name.get(summary["name"])
        if before is not None and before["digest"] != summary["digest"]:
            moved_outputs.append(_movement(job, before, summary))
    return moved_outputs


def _movement(job: Result, old: Summary, new: Summary) -> Movement:
    errors = (old["error"], new["error"])
    # Where one side equals the reference, the other's error is just how far the output moved.
    has_exact_side = 0 in errors and None not in errors
    return Movement(
        model=job.model,
        pipeline=job.pipeline,
        target=job.target,
        output=new["name"],
        moved=_largest_step(old, new),
        exact=new["whole"] or has_exact_side,
        tolerance=new["tolerance"],
        old_error=old["error"],
        new_error=new["error"],
    )


def _largest_step(old: Summary, new: Summary) -> float | None:
    """Return the largest change of a value from `old` to `new`, or None if it has no size."""
    if len(old["sample"]) != len(new["sample"]):
        return None
    steps: list[float] = []
    for old_value, new_value in zip(old["sample"], new["sample"], strict=True):
        if (old_value is None) != (new_value is None):
            return None
        if old_value is not None:
            steps.append(abs(old_value - new_value))
    # The worst value moved at least as far as the largest error did, in the sample or not.
    if old["error"] is not None and new["error"] is not None:
        steps.append(abs(old["error"] - new["error"]))
    return max(steps, default=0.0)


def score_changes(pairs: Sequence[tuple[Result, Result]]) -> list[ScoreChange]:
    """Return both scores of each of `pairs` that has a metric, also where the score stayed."""
    changes = []
    for old, new in pairs:
        if old.score is not None and new.score is not None:
            changes.append(ScoreChange(new.model, new.pipeline, new.target, old.score, new.score))
    return changes
