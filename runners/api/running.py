"""`run` and `bisect`."""

from collections.abc import Sequence

from zoowatch.runners.api.by_id import named_in
from zoowatch.runners.api.problems import misspelt_passes, problems_with, unfitting_data
from zoowatch.runners.bisect.bisector import Bisector
from zoowatch.runners.bisect.ends import ordered_ends
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import repeat_between_neighbours
from zoowatch.runners.sweep.stored_jobs import with_stored_jobs
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison, compare
from zoowatch.zoo.history.reruns import ends_of, members_to_search
from zoowatch.zoo.models.removals import StoredName
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import SETTLED, Search
from zoowatch.zoo.records.specs import DEFAULT_SPEC
from zoowatch.zoo.reports.diff_results import BisectResult
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.results import JobResult, RunResult
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.names import note_removals
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count


def run(
    workspace: Workspace, wanted: JobSelection, builds: Sequence[str], every: int, inherit: bool
) -> RunResult:
    """Run the `wanted` jobs on `builds`, and return their results, stored ones too."""
    if named := named_in(workspace, wanted.models):
        wanted = named.selection(named.regression.members, wanted)
        builds = builds or ends_of(named.regression).oldest_first
    specs = workspace.catalog.expand(builds or [DEFAULT_SPEC], every)
    plan = workspace.plan(wanted, specs, inherit=inherit)
    with workspace.sweeping(inherit=inherit) as sweeper:
        tried = sweeper.run(plan.jobs, plan.builds, workspace.rerun)
        repeat_between_neighbours(sweeper, plan.jobs, plan.builds)
        sweeper.inheritance.report_audit()
        if workspace.latency:
            confirm_among(sweeper, plan.builds, plan.jobs, workspace.latency, workspace.rerun)
    results = sweeper.results_for(plan.jobs)
    selection = plan.selection
    executor = sweeper.executor
    selection.mistakes += misspelt_passes(results) + unfitting_data(results)
    problems = problems_with(selection, executor.builds.values(), executor.timing_failures)
    # A rerun that could not be made leaves the earlier result standing.
    lost = {key for key, outcome in tried.items() if outcome == Outcome.UNTESTED}
    tested = [result for result in results if result.outcome != Outcome.UNTESTED]
    stale = [result.job for result in tested if result.job in lost]
    if stale:
        text = f"{count(len(stale), 'job')} could not be run again, so earlier results are shown."
        problems.insert(0, Problem(f"{text} {queries.last_untested(workspace.store, stale[0])}"))
    ran = tried.keys() - stale
    has_gaps = selection.failures or lost or len(tested) < len(results)
    return RunResult(
        [JobResult.of(result, cached=result.job not in ran) for result in results],
        results,
        exit_status=Exit.of("none" if has_gaps else "clean", bool(selection.mistakes)),
        problems=problems,
    )


def bisect(
    workspace: Workspace, wanted: JobSelection, good: str | None, bad: str | None, fix: bool
) -> BisectResult:
    """Find the cause of each regression between `good` and `bad`, or with `fix` of each fix."""
    latency = workspace.latency
    named = named_in(workspace, wanted.models)
    if named:
        regression = named.regression
        if not good and not bad:
            own = named.history.reruns.ends_to_search(regression, fix)
            good, bad = own.good, own.bad
        if not regression.change.timing:
            latency = None
    if not (good and bad):
        raise UserError("Give `bisect` both --good and --bad, or only a regression's id.")
    ends = ordered_ends(good, bad, fix, workspace.catalog)
    older, newer = ends
    if named:
        jobs = named.selection(members_to_search(named.regression, fix), wanted)
    else:
        jobs = with_stored_jobs(wanted, ends, workspace.store, workspace.config)
    plan = workspace.plan(jobs, ends)
    first, last = (resolved.build.label for resolved in plan.builds)
    if fix:
        search = Search(good=last, bad=first, fix=True)
    else:
        search = Search(good=first, bad=last, fix=False)
    with workspace.sweeping(brief=True, inherit=True) as sweeper:
        bisector = Bisector(workspace.catalog, sweeper, search, latency)
        bisector.run(plan, older, newer, workspace.rerun)
    comparison = _compare_ends(workspace, plan)
    diff = comparison.diff
    if wanted.pattern:  # Its jobs were for this search, and later builds do not owe them.
        names = [
            StoredName("model", model.name, origin=None, path=None, removed=True)
            for model in plan.selection.models
        ]
        note_removals(workspace.store, names)
    statuses = {finding.status for finding in search.findings}
    is_settled = statuses and statuses <= SETTLED
    is_whole = not (diff.untested or diff.flaky or plan.selection.failures)
    # What was once run and is now gone is no mistake in this command.
    has_mistakes = bool(plan.selection.mistakes and wanted.models)
    status = Exit.of("clean" if is_settled and is_whole else "none", has_mistakes)
    builds = [sweeper.executor.latest(build) for build in plan.builds]
    problems = problems_with(plan.selection, builds, sweeper.executor.timing_failures)
    return BisectResult.of(search, comparison, status, problems)


def _compare_ends(workspace: Workspace, plan: Plan) -> Comparison:
    old, new = (resolved.build for resolved in plan.builds)
    results = queries.results_for(workspace.store, plan.jobs)
    before = [result for result in results if result.build == old.label]
    after = [result for result in results if result.build == new.label]
    history = History(workspace.store, config=workspace.config)
    return compare(history, old, new, sides=(before, after))
