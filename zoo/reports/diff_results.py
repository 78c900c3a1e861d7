"""What `diff` and `bisect` give."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.triage.decisions import Triage
from zoowatch.zoo.analysis.verdicts.movement import Movement, ScoreChange, score_changes
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.history.suspects import Unconfirmed
from zoowatch.zoo.records.flavours import Flavours
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch.zoo.reports.documents import OPTIONAL, CommandResult, Exit, Problem, with_pass
from zoowatch.zoo.reports.results import JobResult, job_results

_FIGURES = ("ratio", "low", "high", "detectable", "rounds", "passes")
with_pass(Finding)
with_pass(Unconfirmed)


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
    """A regression, fix or change as a diff's JSON has it. Only a timing has the figures."""

    ratio: float | None = field(default=None, metadata=OPTIONAL)
    low: float | None = field(default=None, metadata=OPTIONAL)
    high: float | None = field(default=None, metadata=OPTIONAL)
    detectable: float | None = field(default=None, metadata=OPTIONAL)
    rounds: int | None = field(default=None, metadata=OPTIONAL)
    passes: Sequence[object] | None = field(default=None, metadata=OPTIONAL)
    subject: str
    kind: str
    models: list[str]
    pass_name: str | None
    message: str
    stage: str | None
    jobs: list[ChangedJob]
    smallest: str  # of its models
    operators: list[str]  # that set these wrong answers apart from others
    hints: list[str] | None = field(default=None, metadata=OPTIONAL)  # for a regression
    id: str | None = field(default=None, metadata=OPTIONAL)  # for a regression, as are the next two
    signature: str | None = field(default=None, metadata=OPTIONAL)
    triage: Triage | None = field(default=None, metadata=OPTIONAL)
    known: str | None = field(default=None, metadata=OPTIONAL)  # the entry that excuses it

    @classmethod
    def of(cls, regression: Regression) -> "ChangeGroup":
        change = regression.change
        jobs = []
        for member in regression.members:
            old, new = member.change.old, member.change.new
            jobs.append(ChangedJob(*member.case, old=old.outcome, new=new.outcome))
        figures = {name: getattr(change.timing, name, None) for name in _FIGURES}
        return cls(
            **figures,
            subject=str(regression.subject),
            kind=change.kind,
            models=regression.models,
            pass_name=regression.pass_name,
            message=change.message,
            stage=change.signature.stage,
            jobs=jobs,
            smallest=regression.models_by_size[0],
            operators=list(regression.operators),
            known=regression.excuse,
        )

    @classmethod
    def with_id(cls, regression: Regression, comparison: Comparison) -> "ChangeGroup":
        """Add the keys that only a change for the worse has."""
        return replace(
            cls.of(regression),
            id=regression.id,
            signature=regression.signature_id,
            triage=comparison.triage_of(regression),
            hints=None if regression.excuse else comparison.history.hints_for(regression),
        )


@dataclass(frozen=True)
class DiffResult(CommandResult):
    old: str
    new: str
    verdict: Verdict
    paired: int
    only_compiled: int
    gpu_code_not_compiled: int
    not_compared: int
    shapes_frozen: int
    regressions: list[ChangeGroup]
    fixes: list[ChangeGroup]
    changed: list[ChangeGroup]
    known: list[ChangeGroup]
    now_passing: dict[str, list[str]]
    suspects: list[Unconfirmed]
    timing_notes: list[str]
    moved: list[Movement]
    identical: int
    tokens: list[TokenCounts]
    scores: list[ScoreChange]
    flaky: list[JobResult]
    untested: list[JobResult]
    unpaired: list[JobResult]
    removed: list[JobResult]
    comparison: Comparison = field(repr=False)
    libraries: str | None = field(default=None, metadata=OPTIONAL)  # for commits on a release's
    flavours: Flavours | None = field(default=None, metadata=OPTIONAL)  # if they differ

    @classmethod
    def of(cls, comparison: Comparison) -> "DiffResult":
        diff = comparison.diff
        problems = []
        for build in (comparison.old, comparison.new):
            if build.problem:
                problems.append(Problem(f"{build.label} is broken. {build.problem}", build.log))
        return cls(
            old=comparison.old.label,
            new=comparison.new.label,
            verdict=comparison.verdict,
            paired=diff.paired,
            **diff.depth,
            regressions=[
                ChangeGroup.with_id(worse, comparison) for worse in comparison.regressions
            ],
            fixes=[ChangeGroup.of(fix) for fix in comparison.fixes],
            changed=[ChangeGroup.of(failure) for failure in comparison.changed],
            known=[ChangeGroup.with_id(excused, comparison) for excused in comparison.known],
            now_passing=comparison.now_passing,
            suspects=comparison.suspects,
            timing_notes=comparison.timing_notes,
            moved=comparison.moved,
            identical=comparison.identical,
            tokens=comparison.tokens,
            scores=score_changes(diff.pairs),
            flaky=job_results(diff.flaky),
            untested=job_results(diff.untested),
            unpaired=job_results(diff.unpaired),
            removed=job_results(diff.removed),
            libraries=comparison.libraries,
            flavours=comparison.flavours,
            comparison=comparison,
            exit_status=Exit.of(comparison.verdict),
            problems=problems,
        )


@dataclass(frozen=True)
class BisectResult(CommandResult):
    culprits: list[Finding]
    tested: int
    native_builds: int
    dependencies: list[Finding]
    machine_changes: list[Finding]
    inconclusive: list[Finding]
    left_out: list[JobResult]
    steps: list[SearchStep]
    regressions: list[ChangeGroup]  # between its ends, as `diff` now gives them
    search: Search = field(repr=False)
    comparison: Comparison = field(repr=False)  # of its ends
    pipelines: list[str] = field(repr=False)

    @classmethod
    def of(
        cls, search: Search, comparison: Comparison, status: Exit, problems: list[Problem]
    ) -> "BisectResult":
        def having(*statuses: Status) -> list[Finding]:
            return [finding for finding in search.findings if finding.status in statuses]

        regressions = comparison.regressions + comparison.known
        return cls(
            culprits=having(Status.FOUND, Status.HIDDEN),
            tested=search.tested,
            native_builds=search.native_builds,
            dependencies=having(Status.DEPENDENCY),
            machine_changes=search.machine_changes,
            inconclusive=having(Status.FLAKY, Status.INCONCLUSIVE, Status.LIBRARIES),
            left_out=job_results(comparison.diff.flaky + comparison.diff.untested),
            steps=search.steps,
            regressions=[ChangeGroup.with_id(worse, comparison) for worse in regressions],
            search=search,
            comparison=comparison,
            pipelines=sorted({result.pipeline for result in comparison.results}),
            exit_status=status,
            problems=problems,
        )
