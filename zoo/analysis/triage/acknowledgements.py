"""What `zoowatch ack` records, and which failures that stands for.

It covers only the jobs that had the regression, and only while they fail with the same signature,
from the same change, and no worse. A failure that comes back after its fix is another.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from zoowatch.zoo.analysis.history.incidents import failure_key
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import JUMP, MOVED, PRECISION
from zoowatch.zoo.analysis.verdicts.unreferenced import how_outputs_moved
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

# A slowdown that is measured again is the same, unless its interval lies so far above the first.
_SLOWER_STILL = 1.05
# Two errors of one miscompile differ only by rounding, and so by less than this share.
_SAME_ERROR = 0.01

JobName = Case | str  # a job's names, or its identity


class Past(Protocol):
    """What the history can prove of a job's failures on two builds."""

    def is_same_regression(self, change: Change, acknowledged: "AcknowledgedResults") -> bool: ...

    def have_outputs_moved(self, old: Result, new: Result) -> bool: ...


@dataclass(frozen=True)
class AcknowledgedJob:
    """One job's failure, by the two results that show it. Its signature is derived when read."""

    model: str
    pipeline: str
    target: str
    build: str  # one that has it
    old_job: str
    new_job: str
    failure: FailureKey
    high: float | None = None  # of a slowdown: the upper end of its ratio's interval
    outliers: int | None = None  # of a broad one: how many jobs were far worse than the typical

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target

    @classmethod
    def of(cls, change: Change) -> "AcknowledgedJob":
        return cls(
            model=change.new.model,
            pipeline=change.new.pipeline,
            target=change.new.target,
            build=change.new.build,
            old_job=change.old.job,
            new_job=change.new.job,
            failure=failure_key(change),
            high=change.timing.high if change.timing else None,
            outliers=change.outliers if change.timing else None,
        )


@dataclass(frozen=True)
class Acknowledgement:
    id: str
    regression: str  # its id
    title: str
    reason: str
    owner: str | None
    until: date | None  # the first day on which it no longer holds
    link: str | None
    accepted: bool  # an intended change, which nobody is to fix
    jobs: list[AcknowledgedJob]
    made_at: int
    withdrawn_at: int | None = None

    @property
    def name(self) -> str:
        """Its name among the known failures."""
        return f"ack:{self.id}"


@dataclass(frozen=True)
class AcknowledgedResults:
    """What the store has of an acknowledged job today."""

    job: AcknowledgedJob
    old: Result
    new: Result
    names: Collection[JobName]  # all that it has had since


class AcknowledgedFailures:
    """An acknowledgement as an entry among the known failures."""

    def __init__(
        self, record: Acknowledgement, results: Iterable[AcknowledgedResults], past: Past
    ) -> None:
        self.record = record
        self._past = past
        self._by_name: dict[JobName, list[AcknowledgedResults]] = defaultdict(list)
        for acknowledged in results:
            for name in acknowledged.names:
                self._by_name[name].append(acknowledged)

    def names(self, case: Case) -> bool:
        return case in self._by_name

    def covers(self, change: Change) -> bool:
        """Say whether `change` is an acknowledged failure, from the same cause, and no worse."""
        for name in (change.new.case, change.new.identity):
            for acknowledged in self._by_name.get(name, ()):
                if self._is_same_failure(change, acknowledged):
                    return True
        return False

    def _is_same_failure(self, change: Change, acknowledged: AcknowledgedResults) -> bool:
        if _compiler(acknowledged.new) != _compiler(change.new):
            return False
        if not _is_within(change, acknowledged):
            return False
        if not self._past.is_same_regression(change, acknowledged):
            return False
        # An edited job has other outputs, so only the size of its error can be compared.
        if change.kind == Outcome.MISMATCH and change.new.identity == acknowledged.new.identity:
            return not self._past.have_outputs_moved(acknowledged.new, change.new)
        return True


def is_no_worse(change: Change, than: Change) -> bool:
    """Say whether an acknowledgement of `than` would cover `change`, if both are of one job."""
    if change.timing:
        return _is_no_slower(change, AcknowledgedJob.of(than))
    if change.kind == than.kind and change.kind in (Outcome.TIMEOUT, Outcome.OOM):
        return True  # Where a job is when it reaches a limit is chance.
    if change.signature != than.signature or failure_key(change) != failure_key(than):
        return False
    # All wrong values have one signature, so only their size can tell of a second fault.
    if change.kind == Outcome.MISMATCH:
        errors = change.new.max_error, than.new.max_error
        if errors == (None, None):  # A test's assertion, or a shape, has no size.
            return change.message == than.message
        return _is_same_error(*errors)
    if change.kind == MOVED:
        return how_outputs_moved(than.new, change.new) is None
    if change.kind == PRECISION:
        return _has_not_jumped(change.new.drift, than.new.drift)
    return True


def _is_within(change: Change, acknowledged: AcknowledgedResults) -> bool:
    if change.timing:
        return _is_no_slower(change, acknowledged.job)
    for then in rules.changes_between(acknowledged.old, acknowledged.new):
        is_acknowledged = then.direction != "fix" and failure_key(then) == acknowledged.job.failure
        if is_acknowledged and is_no_worse(change, then):
            return True
    return False


def _is_no_slower(slowdown: Change, acknowledged: AcknowledgedJob) -> bool:
    assert slowdown.timing
    return (
        failure_key(slowdown) == acknowledged.failure
        and slowdown.timing.low <= (acknowledged.high or 0) * _SLOWER_STILL
        and slowdown.outliers <= (acknowledged.outliers or 0)
    )


def _is_same_error(error: float | None, earlier: float | None) -> bool:
    if error is None or earlier is None or math.isnan(error):
        return repr(error) == repr(earlier)
    return math.isclose(error, earlier, rel_tol=_SAME_ERROR)


def _has_not_jumped(error: float | None, earlier: float | None) -> bool:
    if repr(error) == repr(earlier):  # Two NaNs are alike too.
        return True
    return error is not None and earlier is not None and error < earlier * JUMP


def _compiler(job: Result) -> str:
    return job.build.partition("@")[0]
