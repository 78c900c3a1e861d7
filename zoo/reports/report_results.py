"""A report as `gate`, `watch` and `report` give it, and as webhooks get its entries."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.analysis.decisions import Triage
from zoowatch.zoo.analysis.regressions import Transition
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.comparison import Unconfirmed
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.reports.comments import Comment
from zoowatch.zoo.reports.content import Entry, Report
from zoowatch.zoo.reports.documents import OPTIONAL, CommandResult, Exit, Problem, with_pass
from zoowatch.zoo.reports.junit import as_junit
from zoowatch.zoo.reports.markdown import as_markdown
from zoowatch.zoo.reports.results import ChangeGroup, JobResult, job_results


@dataclass(frozen=True)
class Culprit:
    """Where a failure began or ended. All but the first two are None until a search has run."""

    last_before: str
    first_after: str
    status: Status | None = None
    candidates: list[str] | None = None
    pr: int | None = None
    link: str | None = None
    subject: str | None = None
    author: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, transition: Transition) -> "Culprit":
        span, f = transition.span, transition.finding
        if f is None:
            return cls(*span)
        return cls(*span, f.status, f.candidates, f.pr, f.link, f.subject, f.author, f.note)


@dataclass(frozen=True)
class ReportedJob:
    model: str
    pipeline: str
    target: str
    open: bool
    news: bool


@with_pass
@dataclass(frozen=True)
class ReportedRegression:
    id: str | None
    title: str
    kind: str
    models: list[str]
    jobs: list[ReportedJob]
    pass_name: str | None
    message: str
    hints: list[str]
    culprit: Culprit | None
    fixed_by: list[Culprit]
    known: str | None
    command: str | None
    reproduce: str | None
    page: str | None
    has_bundle: bool
    signature: str
    ack: str | None
    triage: Triage | None
    reason: str | None = field(default=None, metadata=OPTIONAL)  # and `link`: of a known failure
    link: str | None = field(default=None, metadata=OPTIONAL)

    @classmethod
    def of(cls, entry: Entry) -> "ReportedRegression":
        regression, news = entry.regression, entry.news
        excusing = entry.triage if regression.excuse else None
        incidents = (member.incident for member in regression.members)
        return cls(
            entry.id,
            entry.title,
            regression.change.kind,
            regression.models,
            [ReportedJob(*i.case, i.is_open, news is None or i.case in news) for i in incidents],
            regression.pass_name,
            regression.change.message,
            entry.hints,
            Culprit.of(regression.onset) if regression.onset else None,
            list(map(Culprit.of, regression.fixes)),
            regression.excuse,
            entry.command,
            entry.reproduce,
            entry.page,
            entry.has_bundle,
            regression.signature_id,
            entry.ack,
            entry.triage,
            *((excusing.reason, excusing.link) if excusing else (None, None)),
        )


@dataclass(frozen=True)
class VerdictGap:
    models: list[str]
    why: str


@dataclass(frozen=True)
class ReportResult(CommandResult):
    old: str
    new: str
    verdict: Verdict
    summary: str
    regressions: list[ReportedRegression]
    fixes: list[ReportedRegression]
    still_open: list[ReportedRegression]
    known: list[ReportedRegression]
    changed: list[ChangeGroup]
    flaky: list[JobResult]
    outcomes: dict[str, int]
    notes: list[str]
    now_passing: dict[str, list[str]]
    suspects: list[Unconfirmed]
    untested: int
    problem: str | None
    gaps: list[VerdictGap]
    removed: list[str]
    first_round: bool
    only_compiled: int
    not_compared: int
    shapes_frozen: int
    report: Report = field(repr=False)
    state: str | None = field(default=None, metadata=OPTIONAL)  # of a round
    comments: list[Comment] | None = field(default=None, metadata=OPTIONAL)  # with [github]

    def as_markdown(self) -> str:
        return as_markdown(self.report)

    def as_junit(self) -> str:
        return as_junit(self.report)

    @classmethod
    def of(cls, report: Report, status: Exit, problems: Sequence[Problem] = ()) -> "ReportResult":
        comparison, told = report.comparison, ReportedRegression.of
        return cls(
            old=comparison.old.label,
            new=comparison.new.label,
            verdict=report.verdict,
            summary=report.summary,
            regressions=list(map(told, report.regressions)),
            fixes=list(map(told, report.fixes)),
            still_open=list(map(told, report.older)),
            known=list(map(told, report.known)),
            changed=list(map(ChangeGroup.of, comparison.diff.changed)),
            flaky=job_results(comparison.diff.flaky),
            outcomes=report.outcomes,
            notes=list(report.notes),
            now_passing=comparison.now_passing,
            suspects=comparison.suspects,
            untested=report.untested,
            problem=comparison.new.problem,
            gaps=[VerdictGap(models, why) for why, models in report.gaps.items()],
            removed=sorted({each.model for each in comparison.diff.removed}),
            first_round=report.is_first_round,
            **comparison.diff.depth,
            state=None,
            comments=None,
            report=report,
            exit_status=status,
            problems=list(problems),
        )
