"""What `zoowatch ack` records, and which failures that stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from zoowatch.zoo.analysis.history.incidents import Incident, failure_key
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result

# A slowdown that is measured again is the same, unless its interval lies so far above the first.
_SLOWER_STILL = 1.05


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
    failure: str  # its `failure_key`
    high: float | None = None  # of a slowdown: the upper end of its ratio's interval
    outliers: int | None = None  # of a broad one: how many jobs it named as far worse

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target

    @classmethod
    def of(cls, change: Change) -> "AcknowledgedJob":
        old, new, timing = change.old, change.new, change.timing
        size = (timing.high, _outliers(change)) if timing else (None, None)
        return cls(*new.case, new.build, old.job, new.job, failure_key(change), *size)


@dataclass(frozen=True)
class Acknowledgement:
    id: str
    regression: str  # the id by which it was named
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
        """Among the known failures."""
        return f"ack:{self.id}"


@dataclass(frozen=True)
class AcknowledgedResults:
    """What the store has of an acknowledged job today."""

    job: AcknowledgedJob
    old: Result
    new: Result
    names: Collection[object]  # the cases and identities that it has had since


@dataclass(eq=False)
class AcknowledgedFailures:
    """An acknowledgement as an entry among the known failures."""

    record: Acknowledgement
    results: Iterable[AcknowledgedResults]
    past: Past
    _by_name: dict[object, list[AcknowledgedResults]] = field(init=False)
    _past_by_name: dict[str, dict[object, list[Incident]]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._by_name = defaultdict(list)
        for each in self.results:
            for name in each.names:
                self._by_name[name].append(each)

    def covers(self, change: Change) -> bool:
        """The same job, failing in the same way and no worse, and not fixed in between."""
        job = change.new
        return any(
            _compiler(each.new) == _compiler(job)
            and _is_no_worse(change, each)
            and not (change.timing and self._may_be_on_top(change, each.job))
            and (
                job.build == each.job.build
                or self._occurrence(each, job.build) == self._occurrence(each, each.job.build)
            )
            for name in (job.case, job.identity)
            for each in self._by_name.get(name, ())
        )

    def _may_be_on_top(self, slowdown: Change, acknowledged: AcknowledgedJob) -> bool:
        """Whether its old build may already have the acknowledged one, merged and never timed."""
        old, new, past = slowdown.old.build, slowdown.new.build, self.past
        return not (
            past.is_ancestor(old, of=acknowledged.build)
            or past.is_ancestor(acknowledged.build, of=new)
            or past.is_watched(new)
        )

    def _occurrence(self, acknowledged: AcknowledgedResults, build: str) -> int:
        """How often the job has begun to fail so, up to that build. A rebase keeps this number."""
        if build not in self._past_by_name:
            by_name = self._past_by_name.setdefault(build, defaultdict(list))
            for incident in self.past.incidents_up_to(build):
                for name in (incident.case, incident.failing.identity):
                    by_name[name].append(incident)
        own = {each for name in acknowledged.names for each in self._past_by_name[build][name]}
        key = acknowledged.job.failure
        failures = sum(key in each.keys for each in own if not each.change.timing)
        # In any pass, as two measurements of one slowdown can put different ones first.
        timed = (each.change for each in own if each.change.timing and each.began)
        slowdowns = sum(each.kind == key.split()[0] for each in timed)
        return max(failures + slowdowns, 1)


def latest_form(incident: Incident) -> Change:
    """Its message and its size can change while it stands. This is how it last showed."""
    first = incident.change
    if first.timing or incident.last is first.new:
        return first
    forms = [
        each
        for each in rules.changes_between(first.old, incident.last)
        if each.direction != "fix" and failure_key(each) in incident.keys
    ]
    return min(forms, key=lambda each: each.signature != first.signature, default=first)


def _is_no_worse(change: Change, acknowledged: AcknowledgedResults) -> bool:
    job = acknowledged.job
    if change.timing:
        return (
            failure_key(change) == job.failure
            and change.timing.low <= (job.high or 0) * _SLOWER_STILL
            and _outliers(change) <= (job.outliers or 0)
        )
    return any(
        failure_key(then) == job.failure and _is_like(change, then)
        for then in rules.changes_between(acknowledged.old, acknowledged.new)
        if then.direction != "fix"
    )


def _is_like(change: Change, then: Change) -> bool:
    if change.kind == then.kind and change.kind in (Outcome.TIMEOUT, Outcome.OOM):
        return True  # Where a job is when it reaches a limit is chance.
    if (change.signature, failure_key(change)) != (then.signature, failure_key(then)):
        return False
    if change.kind not in (Outcome.MISMATCH, PRECISION):
        return True
    # All wrong values have one signature, so only their size can tell of a second fault.
    measure = "drift" if change.kind == PRECISION else "max_error"
    was, now = (getattr(each.new, measure) for each in (then, change))
    return repr(was) == repr(now) or (None not in (was, now) and now < was * rules.JUMP)


def _outliers(change: Change) -> int:
    """A broad slowdown's message has a line for each."""
    return change.message.count("\n")


def _compiler(job: Result) -> str:
    return job.build.partition("@")[0]
