"""What `zoowatch ack` records, and which failures that stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from zoowatch.zoo.analysis.history.incidents import Incident, failure_key
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

# A slowdown that is measured again is the same, unless its interval lies so far above the first.
_SLOWER_STILL = 1.05

JobName = Case | str  # a job's names, or its identity


class Past(Protocol):
    """What the history tells of a build, by its label."""

    def incidents_up_to(self, label: str) -> Sequence[Incident]: ...

    def is_ancestor(self, label: str, of: str) -> bool: ...

    def is_watched(self, label: str) -> bool: ...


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
        self._incidents_by_build: dict[str, dict[JobName, list[Incident]]] = {}

    def covers(self, change: Change) -> bool:
        """Say whether `change` is an acknowledged failure: no worse, and not fixed in between."""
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
        if change.timing and self._may_be_on_top(change, acknowledged.job):
            return False
        now, then = change.new.build, acknowledged.job.build
        if now == then:
            return True
        return self._occurrence(acknowledged, now) == self._occurrence(acknowledged, then)

    def _may_be_on_top(self, slowdown: Change, acknowledged: AcknowledgedJob) -> bool:
        """Say whether `slowdown` may be a second one, on top of the `acknowledged` one.

        Its old build may already have that, merged from a branch and never timed.
        """
        return not (
            self._past.is_ancestor(slowdown.old.build, of=acknowledged.build)
            or self._past.is_ancestor(acknowledged.build, of=slowdown.new.build)
            or self._past.is_watched(slowdown.new.build)
        )

    def _occurrence(self, acknowledged: AcknowledgedResults, build: str) -> int:
        """Count how often the job has begun to fail so, up to `build`. A rebase keeps the count."""
        by_name = self._incidents_up_to(build)
        incidents: set[Incident] = set()
        for name in acknowledged.names:
            incidents.update(by_name.get(name, ()))
        key = acknowledged.job.failure
        times = 0
        for incident in incidents:
            if incident.change.timing:
                # In any pass, as two measurements of one slowdown can put different ones first.
                times += incident.began is not None and incident.change.kind == key.kind
            else:
                times += key in incident.keys
        return max(times, 1)

    def _incidents_up_to(self, build: str) -> dict[JobName, list[Incident]]:
        if build not in self._incidents_by_build:
            by_name: dict[JobName, list[Incident]] = defaultdict(list)
            for incident in self._past.incidents_up_to(build):
                by_name[incident.case].append(incident)
                by_name[incident.failing.identity].append(incident)
            self._incidents_by_build[build] = by_name
        return self._incidents_by_build[build]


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
        return _has_not_jumped(change.new.max_error, than.new.max_error)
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


def _has_not_jumped(error: float | None, earlier: float | None) -> bool:
    if repr(error) == repr(earlier):  # Two NaNs are alike too.
        return True
    return error is not None and earlier is not None and error < earlier * rules.JUMP


def _compiler(job: Result) -> str:
    return job.build.partition("@")[0]
