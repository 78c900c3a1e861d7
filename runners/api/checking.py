"""`gate`, and a round of `watch`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from zoowatch.runners.api.problems import misspelt_passes, problems_with
from zoowatch.runners.sweep.patches import record_patches
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.gate import gate_ends, plan_gate, refuse_uncommitted_edits, run_gate
from zoowatch.runners.watch.github.culprit_comments import comment_on_culprits
from zoowatch.runners.watch.github.gate_comment import GateComment
from zoowatch.runners.watch.github.pulls import GitHub
from zoowatch.runners.watch.rounds import LATEST, Watcher
from zoowatch.runners.watch.webhooks import webhooks_of
from zoowatch.zoo.config import parsed
from zoowatch.zoo.models.findings import findings_folder
from zoowatch.zoo.records.specs import Spec
from zoowatch.zoo.reports.comments import Comment, gate_with_mistakes
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.report_results import ReportResult
from zoowatch.zoo.store.acknowledgements import note_lapses
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.errors import Untestable, UserError


def gate(
    workspace: Workspace,
    wanted: JobSelection,
    base: str | None,
    head: str | None,
    github: GitHub | None = None,
    pr: int | None = None,
) -> ReportResult:
    """Check `head` against `base`. With `github`, keep a comment on the pull request up to date."""
    ends = gate_ends(workspace, base, head)
    _, new = ends
    if head is None:
        refuse_uncommitted_edits(workspace, new)
    if github is None:
        return _gate_between(workspace, wanted, ends)
    parents: Sequence[str] = []
    if new.kind == "git":
        parents = workspace.catalog.commits(new.compiler).repository.parents(new.revision)
    comment = GateComment(github, new, parents, pr)
    comment.begin()
    result = _gate_between(workspace, wanted, ends)
    text = result.as_markdown()
    if result.exit_status == Exit.BAD_INPUT:
        text = gate_with_mistakes(text)
    return _with_comments(workspace, result, [comment.finish(text)])


def _with_comments(
    workspace: Workspace, result: ReportResult, comments: Sequence[Comment]
) -> ReportResult:
    """Add `comments` to `result`. A failed one is a problem, but changes no exit status."""
    problems = list(result.problems)
    for comment in comments:
        if comment.action == "failed":
            problems.append(Problem(str(comment)))
        else:
            workspace.reporter.say(str(comment))
    return replace(result, comments=list(comments), problems=problems)


def _gate_between(
    workspace: Workspace, wanted: JobSelection, ends: tuple[Spec, Spec]
) -> ReportResult:
    if not wanted.models:
        wanted = _with_findings(workspace, wanted)
    base, plan = plan_gate(workspace, wanted, ends)
    with workspace.sweeping(brief=True, inherit=True) as sweeper:
        record_patches(workspace.store, plan.builds, since=base.resolved)
        report = run_gate(workspace, sweeper, wanted, base, plan)
        note_lapses(workspace.store, report.comparison.history.known)
    on_base = [old for old, _ in report.comparison.diff.pairs]
    plan.selection.mistakes += misspelt_passes(on_base + report.comparison.results)
    builds = [sweeper.executor.latest(build) for build in [base.resolved, *plan.builds]]
    problems = problems_with(plan.selection, builds, sweeper.executor.timing_failures)
    status = Exit.of(report.verdict, bool(plan.selection.mistakes))
    return ReportResult.of(report, status, problems)


def watcher_for(
    workspace: Workspace,
    wanted: JobSelection,
    follow: str | None,
    budget: float | str | None = None,
    reduce: bool = False,
    explore: float | str | None = None,
) -> Watcher:
    """Make the watcher that the options ask for. What they leave open is as in [watch]."""
    settings = workspace.config.watch
    follow = follow or settings.follow
    if not follow:
        raise UserError(
            "Say what to watch: --follow acme@git:main or tvm@latest, or `follow` in [watch]."
        )
    store = Store(workspace.store_path)
    store.check_writable(_round_lock(store))  # Now, and not at the first round's hour.
    if "@" not in follow:
        follow = f"{follow}@{LATEST}"
    return Watcher(
        workspace=workspace,
        follows=follow,
        budget=settings.budget if budget is None else parsed("--budget", "time", budget),
        explore=settings.explore if explore is None else parsed("--explore", "time", explore),
        wanted=_with_findings(workspace, wanted),
        reduce=reduce or settings.reduce,
    )


def _round_lock(store: Store) -> Path:
    return Path(f"{store.path}.round")


def _with_findings(workspace: Workspace, wanted: JobSelection) -> JobSelection:
    return replace(wanted, findings=findings_folder(workspace.config, workspace.store_path))


def watch_once(
    watcher: Watcher,
    since: str | None,
    publish: Callable[[ReportResult], object],
    environment: Mapping[str, str],
    github: GitHub | None = None,
) -> ReportResult:
    """Run one round, and count it as reported once `publish` has returned.

    `environment` must still have the secrets, which the webhooks need. A lock beside the store
    keeps a second round from starting meanwhile.
    """
    workspace = watcher.workspace
    webhooks = webhooks_of(workspace.config, environment)
    try:
        with FileLock(_round_lock(workspace.store), blocking=False):
            with workspace.sweeping(brief=True, inherit=True) as sweeper:
                finished = watcher.run_round(sweeper, since, webhooks)
            status = Exit.of(finished.report.verdict, bool(finished.selection.mistakes))
            problems = problems_with(finished.selection)
            problems += [Problem(text) for text in finished.undelivered]
            result = ReportResult.of(finished.report, status, problems)
            result = replace(result, state=finished.round.state)
            if github:
                comments = comment_on_culprits(finished.outbox, github)
                result = _with_comments(workspace, result, comments)
            publish(result)
            watcher.conclude(finished)
    except Timeout:
        text = "Another round is running on this store, so this round did not start."
        raise Untestable(text) from None
    return result
