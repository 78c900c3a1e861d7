"""A report as `gate`, `watch` and `report` give it, and as webhooks get its entries."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.analysis.regressions.regression import Transition
from zoowatch.zoo.analysis.triage.decisions import Triage
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.history.suspects import Unconfirmed
from zoowatch.zoo.records.flavours import Flavours
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.reports.comments import Comment
from zoowatch.zoo.reports.content import Report
from zoowatch.zoo.reports.diff_results import ChangeGroup
from zoowatch.zoo.reports.documents import OPTIONAL, CommandResult, Exit, Problem, with_pass
from zoowatch.zoo.reports.entries import Entry, command_text
from zoowatch.zoo.reports.junit import as_junit
from zoowatch.zoo.reports.markdown import as_markdown
from zoowatch.zoo.reports.results import JobResult, job_results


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
        last_before, first_after = transition.span
        finding = transition.finding
        if finding is None:
            return cls(last_before, first_after)
        return cls(
            last_before=last_before,
            first_after=first_after,
            status=finding.status,
            candidates=finding.candidates,
            pr=finding.pr,
            link=finding.link,
            subject=finding.subject,
            author=finding.author,
            note=finding.note,
        )


@dataclass(frozen=True)
class ReportedJob:
    model: str
    pipeline: str
    target: str
    open: bool
    news: bool


@with_pass
@dataclass(frozen=True, kw_only=True)
class ReportedRegression:
    """A regression as a report's JSON has it."""

    id: str | None  # None for one that ended before any round had reported it
    title: str
    subject: str
    kind: str
    models: list[str]
    jobs: list[ReportedJob]
    pass_name: str | None
    message: str
    likely_cause: list[str]
    hints: list[str]
    culprit: Culprit | None
    fixed_by: list[Culprit]
    known: str | None
    command: str | None
    reproduce: str | None
    page: str | None
    has_bundle: bool
    bundle: str | None
    signature: str
    ack: str | None
    triage: Triage | None
    reason: str | None = field(default=None, metadata=OPTIONAL)  # and `link`: of a known failure
    link: str | None = field(default=None, metadata=OPTIONAL)

    @classmethod
    def of(cls, entry: Entry) -> "ReportedRegression":
        regression = entry.regression
        jobs = []
        for member in regression.members:
            is_news = entry.news is None or member.case in entry.news
            jobs.append(ReportedJob(*member.case, open=member.is_open, news=is_news))
        excuse = entry.triage if regression.excuse else None
        return cls(
            id=regression.id if regression.is_open or regression.records else None,
            title=entry.title,
            subject=str(regression.subject),
            kind=regression.kind,
            models=regression.models,
            jobs=jobs,
            pass_name=regression.pass_name,
            message=regression.change.message,
            likely_cause=regression.change.causes,
            hints=entry.hints,
            culprit=Culprit.of(regression.onset) if regression.onset else None,
            fixed_by=[Culprit.of(fix) for fix in regression.fixes],
            known=regression.excuse,
            command=command_text(entry.bisect) if regression.is_open else None,
            reproduce=command_text(entry.reproduce),
            page=entry.page,
            has_bundle=entry.has_bundle,
            bundle=entry.bundle_path,
            signature=regression.signature_id,
            ack=command_text(entry.ack),
            triage=entry.triage,
            reason=excuse.reason if excuse else None,
            link=excuse.link if excuse else None,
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
    wrong_answers: list[ChangeGroup]
    flaky: list[JobResult]
    outcomes: dict[str, int]
    notes: list[str]
    now_passing: dict[str, list[str]]
    suspects: list[Unconfirmed]
    timing_notes: list[str]
    untested: int
    problem: str | None
    gaps: list[VerdictGap]
    removed: list[str]
    first_round: bool
    only_compiled: int
    gpu_code_not_compiled: int
    not_compared: int
    shapes_frozen: int
    report: Report = field(repr=False)
    libraries: str | None = field(default=None, metadata=OPTIONAL)  # for commits on a release's
    flavours: Flavours | None = field(default=None, metadata=OPTIONAL)  # if they differ
    state: str | None = field(default=None, metadata=OPTIONAL)  # of a round
    comments: list[Comment] | None = field(default=None, metadata=OPTIONAL)  # with [github]

    def as_markdown(self) -> str:
        return as_markdown(self.report)

    def as_junit(self) -> str:
        return as_junit(self.report)

    @classmethod
    def of(cls, report: Report, status: Exit, problems: Sequence[Problem] = ()) -> "ReportResult":
        comparison = report.comparison
        return cls(
            old=comparison.old.label,
            new=comparison.new.label,
            verdict=report.verdict,
            summary=report.summary,
            regressions=[ReportedRegression.of(entry) for entry in report.regressions],
            fixes=[ReportedRegression.of(entry) for entry in report.fixes],
            still_open=[ReportedRegression.of(entry) for entry in report.older],
            known=[ReportedRegression.of(entry) for entry in report.known],
            changed=[ChangeGroup.of(failure) for failure in comparison.changed],
            wrong_answers=[ChangeGroup.of(failure) for failure in report.wrong_answers],
            flaky=job_results(comparison.diff.flaky),
            outcomes=report.outcomes,
            notes=list(report.notes),
            now_passing=comparison.now_passing,
            suspects=comparison.suspects,
            timing_notes=comparison.timing_notes,
            untested=report.untested,
            problem=comparison.new.problem,
            gaps=[VerdictGap(models, why) for why, models in report.gaps.items()],
            removed=sorted({result.model for result in comparison.diff.removed}),
            first_round=report.is_first_round,
            **comparison.diff.depth,
            libraries=comparison.libraries,
            flavours=comparison.flavours,
            state=None,
            comments=None,
            report=report,
            exit_status=status,
            problems=list(problems),
        )
