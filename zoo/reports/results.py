"""What `run`, `show`, `diff`, `bisect` and `reduce` give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoowatch.zoo.analysis.decisions import Triage, group_id, triage_in
from zoowatch.zoo.analysis.diff import Diff, Group
from zoowatch.zoo.analysis.verdicts.movement import Movement, ScoreChange, score_changes
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.comparison import Comparison, Unconfirmed
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.reports.documents import (
    OPTIONAL,
    CommandResult,
    Exit,
    Problem,
    as_json,
    with_pass,
)
from zoowatch.zoo.store.queries import Detail

_FIGURES = ("ratio", "low", "high", "detectable", "rounds", "passes")
_MEASURES = ["goal", "diagnostic", "log", "stages", "composites", "latencies_ms", "layers"]
_MEASURES += ["conversion", "max_error", "drift", "score", "peak_memory", "printed", "fallbacks"]
with_pass(Finding)
with_pass(Unconfirmed)


@with_pass
@dataclass(frozen=True, slots=True)
class JobResult:
    model: str
    build: str
    pipeline: str
    target: str
    outcome: Outcome
    stage: str | None
    pass_name: str | None
    message: str | None
    inherited_from: str | None
    cached: bool | None = field(
        default=None, metadata=OPTIONAL
    )  # from `run`: whether it was already known

    @classmethod
    def of(cls, r: Result, cached: bool | None = None) -> "JobResult":
        names = r.model, r.build, r.pipeline, r.target
        return cls(*names, r.outcome, r.stage, r.pass_name, r.message, r.inherited_from, cached)


def job_results(results: Sequence[Result]) -> list[JobResult]:
    return list(map(JobResult.of, results))


def job_json(result: Result, detail: Detail | None) -> dict[str, object]:
    """All that `show` has of one job."""
    found: dict[str, object] = as_json(JobResult.of(result))
    if detail:
        found |= {name: detail.attempt[name] for name in _MEASURES}
        found |= {"passes": [run._asdict() for run in detail.passes], "attempts": detail.attempts}
    return found


@dataclass(frozen=True)
class RunResult(CommandResult):
    results: list[JobResult]
    stored: list[Result] = field(repr=False)


@dataclass(frozen=True)
class ChangedJob:
    model: str
    pipeline: str
    target: str
    old: Outcome
    new: Outcome


@with_pass
@dataclass(frozen=True, kw_only=True)
class ChangeGroup:
    """The jobs that changed in one way. The figures are set for a change in time or memory."""

    ratio: float | None = field(default=None, metadata=OPTIONAL)
    low: float | None = field(default=None, metadata=OPTIONAL)
    high: float | None = field(default=None, metadata=OPTIONAL)
    detectable: float | None = field(default=None, metadata=OPTIONAL)
    rounds: int | None = field(default=None, metadata=OPTIONAL)
    passes: Sequence[object] | None = field(default=None, metadata=OPTIONAL)
    kind: str
    models: list[str]
    pass_name: str | None
    message: str
    stage: str | None
    jobs: list[ChangedJob]
    smallest: str  # of its models
    operators: list[str]  # that set these wrong answers apart from others
    hints: list[str] | None = field(default=None, metadata=OPTIONAL)  # for a regression
    id: str | None = field(default=None, metadata=OPTIONAL)  # likewise, as the next two
    signature: str | None = field(default=None, metadata=OPTIONAL)
    triage: Triage | None = field(default=None, metadata=OPTIONAL)
    known: str | None = field(default=None, metadata=OPTIONAL)  # the entry that excuses it

    @classmethod
    def of(cls, group: Group) -> "ChangeGroup":
        first = group.first
        return cls(
            **{name: getattr(first.timing, name, None) for name in _FIGURES},
            kind=first.kind,
            models=group.models,
            pass_name=first.pass_name,
            message=first.message,
            stage=first.signature.stage,
            jobs=[ChangedJob(*c.new.case, c.old.outcome, c.new.outcome) for c in group.changes],
            smallest=group.models_by_size[0],
            operators=list(group.operators),
            known=group.excuse,
        )


@dataclass(frozen=True)
class DiffResult(CommandResult):
    old: str
    new: str
    verdict: Verdict
    paired: int
    only_compiled: int
    not_compared: int
    shapes_frozen: int
    regressions: list[ChangeGroup]
    fixes: list[ChangeGroup]
    changed: list[ChangeGroup]
    known: list[ChangeGroup]
    now_passing: dict[str, list[str]]
    suspects: list[Unconfirmed]
    moved: list[Movement]
    scores: list[ScoreChange]
    flaky: list[JobResult]
    untested: list[JobResult]
    unpaired: list[JobResult]
    removed: list[JobResult]
    comparison: Comparison = field(repr=False)

    @classmethod
    def of(cls, comparison: Comparison, hints: Callable[[Group], list[str]]) -> "DiffResult":
        diff, ends = comparison.diff, (comparison.old, comparison.new)

        def regression(group: Group) -> ChangeGroup:
            return replace(
                ChangeGroup.of(group),
                id=group_id(group),
                signature=signature_id(group.first.signature),
                triage=triage_in(diff, comparison.known, group),
            )

        return cls(
            old=ends[0].label,
            new=ends[1].label,
            verdict=diff.verdict,
            paired=diff.paired,
            **diff.depth,
            regressions=[replace(regression(g), hints=hints(g)) for g in diff.regressions],
            fixes=list(map(ChangeGroup.of, diff.fixes)),
            changed=list(map(ChangeGroup.of, diff.changed)),
            known=list(map(regression, diff.known)),
            now_passing=comparison.now_passing,
            suspects=comparison.suspects,
            moved=comparison.moved,
            scores=score_changes(diff.pairs),
            flaky=job_results(diff.flaky),
            untested=job_results(diff.untested),
            unpaired=job_results(diff.unpaired),
            removed=job_results(diff.removed),
            comparison=comparison,
            exit_status=Exit.of(diff.verdict),
            problems=[
                Problem(f"{b.label} is broken. {b.problem}", b.log) for b in ends if b.problem
            ],
        )


@dataclass(frozen=True)
class BisectResult(CommandResult):
    culprits: list[Finding]
    tested: int
    native_builds: int
    dependencies: list[Finding]
    inconclusive: list[Finding]
    left_out: list[JobResult]
    steps: list[SearchStep]
    search: Search = field(repr=False)
    diff: Diff = field(repr=False)  # between its ends
    pipelines: list[str] = field(repr=False)

    @classmethod
    def of(
        cls, search: Search, diff: Diff, pipelines: list[str], status: Exit, problems: list[Problem]
    ) -> "BisectResult":
        def having(*statuses: Status) -> list[Finding]:
            return [each for each in search.findings if each.status in statuses]

        return cls(
            having(Status.FOUND, Status.HIDDEN),
            search.tested,
            search.native_builds,
            having(Status.DEPENDENCY),
            having(Status.FLAKY, Status.INCONCLUSIVE),
            job_results(diff.flaky + diff.untested),
            search.steps,
            search,
            diff,
            pipelines,
            exit_status=status,
            problems=problems,
        )


@dataclass(frozen=True)
class NodeCounts:
    before: int
    after: int


@dataclass(frozen=True)
class PassLists:
    before: list[str]
    after: list[str]


@with_pass
@dataclass(frozen=True)
class ReduceResult(CommandResult):
    model: str
    bad: str
    good: str | None
    kind: str
    pass_name: str | None
    message: str | None
    nodes: NodeCounts | None
    passes: PassLists
    tested: int
    finished: bool
    reproduces: bool
    notes: list[str]
    title: str = field(repr=False)
    out: Path | None = field(default=None, metadata=OPTIONAL)
