"""Runs jobs again, where a few attempts cannot tell chance from a change."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.support.words import listing


def repeat_in_doubt(
    sweeper: Sweeper,
    jobs: Sequence[Job],
    ends: Sequence[ResolvedBuild],
    unsteady: Collection[Case] = (),
) -> None:
    """Repeats `jobs` on both `ends`, the old build and the new, until each has a verdict.

    The `unsteady` ones were seen to be flaky elsewhere, and are repeated whatever they show here.
    """
    has_announced = False
    while jobs:
        old_results, new_results = (_results_by_key(sweeper, end) for end in ends)
        due, doubted = [], []
        for job in jobs:
            old_job, new_job = (replace(job, build=end.build) for end in ends)
            before, after = old_results.get(old_job.key), new_results.get(new_job.key)
            if not (before and after and rules.is_tested(before) and rules.is_tested(after)):
                continue
            wanted = rules.attempts_wanted(before, after)
            if job.case in unsteady:
                wanted = max(wanted, rules.ENOUGH_ATTEMPTS)
            if before.attempts < wanted:
                due.append(old_job)
            if after.attempts < wanted:
                due.append(new_job)
            if min(before.attempts, after.attempts) < wanted:
                doubted.append(job)
        if not due:
            break
        if not has_announced:
            names = listing(sorted({job.model.name for job in doubted}))
            sweeper.reporter.say(
                f"Running {names} again on both builds, to tell a flaky job from a real change."
            )
            has_announced = True
        tried = sweeper.run(due, ends, rerun=True)
        lost = {job.case for job in due if tried.get(job.key) in (None, Outcome.UNTESTED)}
        jobs = [job for job in doubted if job.case not in lost]


def _results_by_key(sweeper: Sweeper, resolved: ResolvedBuild) -> dict[str, Result]:
    return {result.job: result for result in queries.results_of(sweeper.store, [resolved.build])}


def repeat_between_neighbours(
    sweeper: Sweeper, jobs: Sequence[Job], builds: Sequence[ResolvedBuild]
) -> None:
    """Repeats the flaky ones of `jobs`, until each step along `builds` has a verdict on them."""
    if len(builds) < 2:
        return
    results = sweeper.results_for(jobs)
    flaky_cases = {result.case for result in results if result.outcome == Outcome.FLAKY}
    flaky_jobs = [job for job in jobs if job.case in flaky_cases]
    for old, new in pairwise(builds):
        on_new = [job for job in flaky_jobs if job.build.label == new.build.label]
        repeat_in_doubt(sweeper, on_new, [old, new])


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
