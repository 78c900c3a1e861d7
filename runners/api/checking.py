"""`gate`, and a round of `watch`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from filelock import FileLock, Timeout

from zoowatch.runners.api.problems import misspelt_passes, problems_with
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.gate import gate_ends, run_gate
from zoowatch.runners.watch.github.culprit_comments import comment_on_culprits
from zoowatch.runners.watch.github.gate_comment import GateComment
from zoowatch.runners.watch.github.pulls import GitHub
from zoowatch.runners.watch.rounds import LATEST, Watcher
from zoowatch.runners.watch.webhooks import webhooks_of
from zoowatch.zoo.config import parsed
from zoowatch.zoo.models.findings import findings_folder
from zoowatch.zoo.records.specs import Spec, abbreviate
from zoowatch.zoo.reports.comments import Comment, gate_with_mistakes
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.report_results import ReportResult
from zoowatch.zoo.support.errors import Untestable, UserError


def gate(
    workspace: Workspace,
    wanted: JobSelection,
    base: str | None,
    head: str | None,
    github: GitHub | None = None,
    pr: int | None = None,
) -> ReportResult:
    ends = gate_ends(workspace, base, head)
    if github is None:
        return _gate_between(workspace, wanted, ends)
    new = ends[1]
    repository = workspace.catalog.commits(new.compiler).repository if new.kind == "git" else None
    comment = GateComment(github, new, repository.parents(new.revision) if repository else [], pr)
    comment.begin()
    result = _gate_between(workspace, wanted, ends)
    text = result.as_markdown()
    text = gate_with_mistakes(text) if result.exit_status == Exit.BAD_INPUT else text
    return _with_comments(workspace, result, [comment.finish(text)])


def _with_comments(
    workspace: Workspace, result: ReportResult, comments: Sequence[Comment]
) -> ReportResult:
    """One that failed is a problem, and leaves the exit status to the verdict."""
    for each in comments:
        if each.action != "failed":
            workspace.reporter.say(str(each))
    failures = [Problem(str(each)) for each in comments if each.action == "failed"]
    return replace(result, comments=list(comments), problems=[*result.problems, *failures])


def _gate_between(
    workspace: Workspace, wanted: JobSelection, ends: tuple[Spec, Spec]
) -> ReportResult:
    wanted = wanted if wanted.models else _with_findings(workspace, wanted)
    plan = workspace.plan(wanted.as_watched(workspace.config.watch), ends)
    if len(plan.builds) < 2:
        raise Untestable(
            f"There is nothing to compare: {abbreviate(str(ends[1]))} is already part of the "
            "base. Commit the change on a branch, or name it with --head."
        )
    with workspace.sweeping(brief=True) as sweeper:
        report = run_gate(workspace, sweeper, wanted, plan, ends)
    plan.selection.mistakes += misspelt_passes(report.comparison.results)
    problems = problems_with(
        plan.selection, map(sweeper.executor.latest, plan.builds), sweeper.executor.timing_failures
    )
    return ReportResult.of(report, Exit.of(report.verdict, bool(plan.selection.mistakes)), problems)


def watcher_for(
    workspace: Workspace,
    wanted: JobSelection,
    follow: str | None,
    budget: float | str | None = None,
    reduce: bool = False,
    explore: float | str | None = None,
) -> Watcher:
    settings = workspace.config.watch
    if not (follow := follow or settings.follow):
        raise UserError(
            "Say what to watch: --follow acme@git:main or tvm@latest, or `follow` in [watch]."
        )
    follow = follow if "@" in follow else f"{follow}@{LATEST}"
    seconds = settings.budget if budget is None else parsed("--budget", "time", budget)
    exploring = settings.explore if explore is None else parsed("--explore", "time", explore)
    wanted = _with_findings(workspace, wanted)
    return Watcher(workspace, follow, wanted, seconds, reduce or settings.reduce, exploring)


def _with_findings(workspace: Workspace, wanted: JobSelection) -> JobSelection:
    return replace(wanted, findings=findings_folder(workspace.config, workspace.store_path))


def watch_once(
    watcher: Watcher,
    since: str | None,
    publish: Callable[[ReportResult], object],
    environment: Mapping[str, str],
    github: GitHub | None = None,
) -> ReportResult:
    """`environment` still has the secrets."""
    workspace = watcher.workspace
    webhooks = webhooks_of(workspace.config, environment)
    try:
        with FileLock(f"{workspace.store.path}.round", blocking=False):
            with workspace.sweeping(brief=True) as sweeper:
                done = watcher.run_round(sweeper, since, webhooks)
            status = Exit.of(done.report.verdict, bool(done.selection.mistakes))
            problems = [*problems_with(done.selection), *map(Problem, done.undelivered)]
            result = replace(ReportResult.of(done.report, status, problems), state=done.round.state)
            if github:
                comments = comment_on_culprits(done.outbox, github)
                result = _with_comments(workspace, result, comments)
            publish(result)
            watcher.conclude(done)
    except Timeout:
        text = "Another round is running on this store, so this round did not start."
        raise Untestable(text) from None
    return result
