"""Finds the commit, the pass and a small model for what a round has seen."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from zoowatch.runners.bisect.bisector import Bisector
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.bases import build_if_there
from zoowatch.runners.watch.definitions import redefined_on
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.records.searches import Search
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.store.bundles import bundle_folder
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import Untestable


class Turn(NamedTuple):
    """Two builds, between which failures began or ended. One search covers them all."""

    before: str
    after: str
    is_fix: bool


def unsearched_changes(
    members: Iterable[Member], zoo: Collection[Case]
) -> dict[Turn, list[Change]]:
    """Collect the beginnings and ends of `members` that no search has looked at."""
    changes = defaultdict(list)
    for member in members:
        if member.case not in zoo:
            continue
        model, pipeline, _ = member.case
        turns = [(member.onset, member.change), (member.fix, member.incident.ending)]
        for transition, change in turns:
            if transition and change and not transition.finding:
                renamed = replace(change.new, model=model, pipeline=pipeline)
                turn = Turn(*transition.span, is_fix=change.direction == "fix")
                changes[turn].append(replace(change, new=renamed))
    return changes


def search_turn(
    workspace: Workspace,
    sweeper: Sweeper,
    wanted: JobSelection,
    plan: Plan,
    turn: Turn,
    changes: Sequence[Change],
) -> set[Case]:
    """Bisect `changes`, all of one `turn`, if that is possible. Return the jobs that are flaky."""
    current = {(job.case, job.identity): job for job in plan.jobs}
    jobs = {}
    searchable = []
    for change in changes:
        # A job that has since been redefined cannot be run as it was.
        if job := current.get((change.new.case, change.new.identity)):
            jobs[job.case] = job
            searchable.append(change)
    older, newer = parse_single(turn.before), parse_single(turn.after)
    if not searchable or "installed" in (older.kind, newer.kind):
        return set()

    old_end = build_if_there(turn.before, workspace.catalog)
    new_end = build_if_there(turn.after, workspace.catalog)
    if old_end is None or new_end is None:
        text = f"Cannot bisect {turn.before} to {turn.after}: one of them is no longer available."
        if older.kind == "git":
            text += " A shallow clone needs `git fetch --unshallow`."
        workspace.reporter.say(abbreviate(text))
        return set()
    redefined = redefined_on(workspace, wanted, old_end, plan)
    if not redefined.isdisjoint(jobs):
        text = f"Cannot bisect from {turn.before}: its config, adapter or models define other jobs."
        workspace.reporter.say(abbreviate(text))
        searchable = [change for change in searchable if change.new.case not in redefined]
        jobs = {case: job for case, job in jobs.items() if case not in redefined}
        if not searchable:
            return set()

    on_both_ends = []
    for end in (old_end, new_end):
        on_both_ends += [replace(job, build=end.build) for job in jobs.values()]
    if turn.is_fix:
        search = Search(good=turn.after, bad=turn.before, fix=True)
    else:
        search = Search(good=turn.before, bad=turn.after, fix=False)
    plan = replace(plan, builds=[old_end, new_end], jobs=on_both_ends)
    Bisector(workspace.catalog, sweeper, search).explain(searchable, plan, older, newer)
    return search.flaky_cases


def blame_on_the_head(sweeper: Sweeper, plan: Plan, regressions: Sequence[Regression]) -> bool:
    """Find the pass of each new wrong answer that no search took apart. Say if any was tried."""
    (head,) = plan.builds
    has_blamed = False
    for regression in regressions:
        is_unnamed = regression.kind == Outcome.MISMATCH and not regression.pass_name
        is_unsearched = regression.onset and not regression.onset.finding
        if is_unnamed and is_unsearched and regression.is_new:
            has_blamed |= blame_smallest(sweeper, _jobs_of(regression, plan), head)
    return has_blamed


def blame_smallest(sweeper: Sweeper, jobs: Sequence[Job], on: ResolvedBuild) -> bool:
    """Find the pass behind the wrong answer of the smallest of `jobs`. Say if that worked."""
    models = [job for job in jobs if job.model.format != "script"]
    if models:
        with contextlib.suppress(Untestable):
            blame_job(sweeper, min(models, key=lambda job: job.model.size), on)
            return True
    return False


def make_bundles(
    workspace: Workspace,
    sweeper: Sweeper,
    wanted: JobSelection,
    plan: Plan,
    history: History,
    regressions: Sequence[Regression],
) -> None:
    """Make a bundle for each open regression that has none, in a folder named by its id."""
    from zoowatch.runners.reduce.reducer import Reducer  # It imports onnx.

    for regression in regressions:
        if regression.onset is None or not regression.is_open:
            continue
        if regression.onset.is_the_machines:  # It has no good build, and is no compiler's bug.
            continue
        if regression.excuse or regression.change.timing or history.bundles(regression):
            continue
        jobs = _jobs_of(regression, plan)
        good, bad = (build_if_there(label, workspace.catalog) for label in regression.onset.span)
        if not jobs or bad is None:
            continue
        job = min(jobs, key=lambda job: (job.model.format != "onnx", job.model.size))
        if good and job.case in redefined_on(workspace, wanted, good, plan):
            good = None
        out = bundle_folder(workspace.store, regression.id)
        try:
            reducer = Reducer(sweeper, workspace.config.watch.reduce_budget)
            reducer.reduce(job, bad, good, out, regression)
            workspace.reporter.say(f"The bug report for {job.model.name} is in {out}.")
        except Exception as error:  # Whatever it is, the regression must still be reported.
            workspace.reporter.say(f"Could not write a bug report for {job.model.name}. {error}")


def _jobs_of(regression: Regression, plan: Plan) -> list[Job]:
    cases = {member.case for member in regression.members}
    return [job for job in plan.jobs if job.case in cases and not job.model.problem]


def watched_regressions(history: History, this: Round) -> list[Regression]:
    """List the regressions on the line of the round `this` that began after the watch did."""
    regressions = history.regressions_on(history.line_of_round(this))
    return [regression for regression in regressions if history.began_under_watch(regression, this)]


def members_to_explain(history: History, this: Round) -> list[Member]:
    """List the failures that stand in the round `this`, and the reported ones that have ended."""
    members = []
    for regression in history.regressions_on(history.line_of_round(this)):
        is_watched = history.began_under_watch(regression, this)
        for member in regression.members:
            records = member.standing_records
            was_told = any(record.opened_in or not record.excused for record in records)
            if (is_watched and member.is_open) or (member.fix and was_told):
                members.append(member)
    return members


def fixes_of_standing_failures(history: History, this: Round) -> list[Regression]:
    """List the failures from before the watch, with those of their jobs that `this` saw mended."""
    line = history.line_of_round(this)
    if this.base not in line.places:
        return []
    fixes = []
    for regression in history.regressions_on(line):
        mended = []
        for member in regression.members:
            if member.fix and line.places[member.fix.after.label] > line.places[this.base]:
                mended.append(replace(member, onset=None))
        if mended and not history.began_under_watch(regression, this):
            fixes.append(replace(regression, members=mended))
    return fixes
