"""Finds the commit, the pass and a small model for what a round has seen."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from zoowatch.runners.bisect.bisector import Bisector
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.bases import build_if_there
from zoowatch.runners.watch.definitions import edit_between
from zoowatch.zoo.analysis.diff import group_changes
from zoowatch.zoo.analysis.history.incidents import Span
from zoowatch.zoo.analysis.regressions import Member, Regression
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.records.searches import Search, Status
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.support.errors import Untestable

# By their two builds, and whether they are fixes.
Transitions = dict[tuple[Span, bool], list[Change]]


def unsearched_transitions(members: Sequence[Member], zoo: Collection[Case]) -> Transitions:
    transitions = defaultdict(list)
    for member in members:
        incident = member.incident
        model, pipeline, _ = incident.case
        for transition, change in [(member.onset, incident.change), (member.fix, incident.ending)]:
            if transition and change and not transition.search and incident.case in zoo:
                renamed = replace(change, new=replace(change.new, model=model, pipeline=pipeline))
                transitions[transition.span, change.direction == "fix"].append(renamed)
    return transitions


def search_transitions(
    workspace: Workspace,
    sweeper: Sweeper,
    wanted: JobSelection,
    plan: Plan,
    transitions: Transitions,
) -> set[Case]:
    """One search for all that turned between the same two builds. Returns the flaky jobs."""
    flaky = set()
    current = {(job.case, job.identity): job for job in plan.jobs}
    for ((before, after), is_fix), changes in transitions.items():
        # A job that has since been redefined cannot be run as it was.
        changes = [each for each in changes if (each.new.case, each.new.identity) in current]
        older, newer = parse_single(before), parse_single(after)
        if not changes or "installed" in (older.kind, newer.kind):
            continue
        builds = [
            end for label in (before, after) if (end := build_if_there(label, workspace.catalog))
        ]
        if len(builds) < 2:
            workspace.reporter.say(
                abbreviate(
                    f"Cannot bisect {before} to {after}: one of them is no longer available."
                )
                + (" A shallow clone needs `git fetch --unshallow`." if older.kind == "git" else "")
            )
            continue
        edit = edit_between(workspace, wanted, builds[0], plan)
        if edit and edit.changes_the_build:
            workspace.reporter.say(
                abbreviate(f"Cannot bisect from {before}: today's config builds it differently.")
            )
            continue
        jobs = {each.new.case: current[each.new.case, each.new.identity] for each in changes}
        both = [replace(job, build=resolved.build) for resolved in builds for job in jobs.values()]
        search = Search(after, before, True) if is_fix else Search(before, after, False)
        bisector = Bisector(workspace.catalog, sweeper, search)
        bisector.explain(
            group_changes(changes), replace(plan, builds=builds, jobs=both), older, newer
        )
        models = {m for each in search.findings if each.status == Status.FLAKY for m in each.models}
        flaky |= {case for case in jobs if case[0] in models}
    return flaky


def blame_on_the_head(sweeper: Sweeper, plan: Plan, regressions: Sequence[Regression]) -> bool:
    """For the wrong answers that no search could take apart. Returns whether there was one."""
    (head,), has_blamed = plan.builds, False
    for regression in regressions:
        is_unnamed = regression.change.kind == Outcome.MISMATCH and not regression.pass_name
        is_unsearched = regression.onset and not regression.onset.search
        if is_unnamed and is_unsearched and regression.is_new:
            has_blamed |= blame_smallest(sweeper, _jobs_of(regression, plan), head)
    return has_blamed


def blame_smallest(sweeper: Sweeper, jobs: Sequence[Job], on: ResolvedBuild) -> bool:
    if models := [job for job in jobs if job.model.format != "script"]:
        with contextlib.suppress(Untestable):
            blame_job(sweeper, min(models, key=lambda each: each.model.size), on)
            return True
    return False


def make_bundles(
    workspace: Workspace,
    sweeper: Sweeper,
    plan: Plan,
    history: History,
    regressions: Sequence[Regression],
) -> None:
    """One for each open regression that has none, from its smallest model."""
    from zoowatch.runners.reduce.reducer import Reducer  # It imports onnx.

    for regression in regressions:
        jobs = _jobs_of(regression, plan)
        wanted = regression.is_open and not regression.excuse and not regression.change.timing
        if not (wanted and jobs and regression.onset) or history.bundles(regression):
            continue
        job = min(jobs, key=lambda each: (each.model.format != "onnx", each.model.size))
        good, bad = (build_if_there(label, workspace.catalog) for label in regression.onset.span)
        if bad is None:
            continue
        out = (
            workspace.store.path.parent
            / "bundles"
            / f"{regression.signature_id}-{bad.build.id[:8]}"
        )
        try:
            reducer = Reducer(sweeper, workspace.config.watch.reduce_budget)
            reducer.reduce(job, bad, good, out, regression.change.signature)
            workspace.reporter.say(f"The bug report for {job.model.name} is in {out}.")
        except Exception as error:  # Whatever it is, the regression must still be reported.
            workspace.reporter.say(f"Could not write a bug report for {job.model.name}. {error}")


def _jobs_of(regression: Regression, plan: Plan) -> list[Job]:
    cases = {member.incident.case for member in regression.members}
    return [job for job in plan.jobs if job.case in cases and not job.model.problem]
