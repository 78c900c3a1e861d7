"""Runs jobs again, where a few attempts cannot tell chance from a change."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts import old_results, rules
from zoowatch.zoo.jobs import Job, by_build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.store import machines, queries
from zoowatch.zoo.support.words import listing


def repeat_in_doubt(
    sweeper: Sweeper,
    jobs: Sequence[Job],
    ends: Sequence[ResolvedBuild],
    unsteady: Collection[Case] = (),
) -> None:
    """Repeats `jobs` on both `ends`, the old build and the new, until each has a verdict.

    The `unsteady` ones were seen to be flaky elsewhere, and are repeated whatever they show here.
    Any other job that passes its first attempts is not repeated, so a rare failure can go unseen.
    """
    pairs = [(replace(job, build=ends[0].build), replace(job, build=ends[1].build)) for job in jobs]
    renew_old_results(sweeper, pairs, ends)
    has_announced = False
    while pairs:
        on_old, on_new = (_results_by_key(sweeper, end) for end in ends)
        due, doubted = [], []
        for old_job, new_job in pairs:
            before, after = on_old.get(old_job.key), on_new.get(new_job.key)
            if not (before and after and rules.are_tested(before, after)):
                continue
            wanted = rules.attempts_wanted(before, after)
            if new_job.case in unsteady:
                wanted = max(wanted, rules.ENOUGH_ATTEMPTS)
            if before.attempts < wanted:
                due.append(old_job)
            if after.attempts < wanted:
                due.append(new_job)
            if min(before.attempts, after.attempts) < wanted:
                doubted.append((old_job, new_job))
        if not due:
            break
        if not has_announced:
            names = listing(sorted({job.model.name for _, job in doubted}))
            sweeper.reporter.say(
                f"Running {names} again on both builds, to tell a flaky job from a real change."
            )
            has_announced = True
        tried = sweeper.run(due, ends, rerun=True)
        lost = {job.case for job in due if tried.get(job.key) in (None, Outcome.UNTESTED)}
        pairs = [(old, new) for old, new in doubted if new.case not in lost]


def renew_old_results(
    sweeper: Sweeper, pairs: Sequence[tuple[Job, Job]], ends: Sequence[ResolvedBuild]
) -> None:
    """Runs again what an earlier command left on `ends`, if the machine may have caused it.

    Each of `pairs` is one job on the old end and on the new. An old failure runs again only where
    it would excuse the new one, and once in a command.
    """
    if not pairs:
        return
    on_old, on_new = (_results_by_key(sweeper, end) for end in ends)
    hit_by_a_change = machines.identities_hit_by_a_change(sweeper.store)
    due, renewed = [], []
    for old_job, new_job in pairs:
        before, after = on_old.get(old_job.key), on_new.get(new_job.key)
        if not (before and after):
            continue
        is_old = before.inherited_from or before.last_run != sweeper.recorder.id
        is_suspect = (
            old_results.has_died(before)
            or before.identity in hit_by_a_change
            or old_results.fail_differently(before, after)
        )
        if is_old and is_suspect and old_results.excuses(before, after):
            due.append(old_job)
            renewed.append(new_job)
        elif old_results.lie_across_a_change(before, after):
            renewed += [old_job, new_job]
    if due:
        names = listing(sorted({job.model.name for job in due}))
        sweeper.reporter.say(
            f"Running {names} again on the old build, as the machine may have caused the failure."
        )
        if any(job.identity in hit_by_a_change for job in due):
            sweeper.build_anew(ends)  # A toolchain that has since been mended may have built them.
        sweeper.run(due, ends, rerun=True)
    if renewed:  # This runs only those that a change of the machine has left stale.
        sweeper.run(renewed, ends)


def _results_by_key(sweeper: Sweeper, resolved: ResolvedBuild) -> dict[str, Result]:
    return {result.job: result for result in queries.results_of(sweeper.store, [resolved.build])}


def repeat_between_neighbours(
    sweeper: Sweeper, jobs: Sequence[Job], builds: Sequence[ResolvedBuild]
) -> None:
    """Repeats those of `jobs` that fail, until each step along `builds` has a verdict on them."""
    if len(builds) < 2:
        return
    failing_cases = set()
    for result in sweeper.results_for(jobs):
        if result.outcome != Outcome.PASS:
            failing_cases.add(result.case)
    failing = by_build([job for job in jobs if job.case in failing_cases])
    for old, new in pairwise(builds):
        repeat_in_doubt(sweeper, failing.get(new.build.label, []), [old, new])


def repeat_until(
    sweeper: Sweeper, jobs: Sequence[Job], resolved: ResolvedBuild, attempts: int
) -> None:
    """Repeats each of `jobs` on `resolved` until it fails, or has passed so many `attempts`.

    This is for jobs that are known to be flaky, where one pass would prove nothing.
    """
    while jobs:
        due = []
        for job, result in zip(jobs, sweeper.results_for(jobs), strict=True):
            if result.outcome == Outcome.PASS and result.attempts < attempts:
                due.append(job)
        if not due:
            return
        tried = sweeper.run(due, [resolved], rerun=True)
        jobs = [job for job in due if tried.get(job.key) == Outcome.PASS]
