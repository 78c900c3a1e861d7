"""Runs jobs again, where a few attempts cannot tell chance from a change."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.store import queries
from zoowatch.zoo.support.words import listing


def repeat_in_doubt(
    sweeper: Sweeper,
    jobs: Sequence[Job],
    ends: Sequence[ResolvedBuild],
    unsteady: Collection[Case] = (),
) -> None:
    """On the old and the new build, until each job has a verdict.

    The `unsteady` ones were seen to be flaky elsewhere, and are repeated whatever they show here.
    """
    store, repeated = sweeper.store, False
    while jobs:
        old, new = ({r.job: r for r in queries.results_of(store, [end.build])} for end in ends)
        due, doubted = [], []
        for job in jobs:
            both = [replace(job, build=end.build) for end in ends]
            before, after = old.get(both[0].key), new.get(both[1].key)
            if not (before and after and rules.is_tested(before) and rules.is_tested(after)):
                continue
            least = rules.ENOUGH_ATTEMPTS if job.case in unsteady else 0
            wanted = max(rules.attempts_wanted(before, after), least)
            short = [j for j, r in zip(both, (before, after), strict=True) if r.attempts < wanted]
            due += short
            doubted += [job] if short else []
        if not due:
            break
        if not repeated:
            names = listing(sorted({job.model.name for job in doubted}))
            sweeper.reporter.say(
                f"Running {names} again on both builds, to tell a flaky job from a real change."
            )
        repeated, tried = True, sweeper.run(due, ends, rerun=True)
        lost = {job.case for job in due if tried.get(job.key) in (None, Outcome.UNTESTED)}
        jobs = [job for job in doubted if job.case not in lost]


def repeat_between_neighbours(
    sweeper: Sweeper, jobs: Sequence[Job], builds: Sequence[ResolvedBuild]
) -> None:
    """The same for each step of a row of builds, on which `jobs` have been run."""
    results = sweeper.results_for(jobs) if len(builds) > 1 else []
    flaky = {each.case for each in results if each.outcome == Outcome.FLAKY}
    for old, new in pairwise(builds if flaky else []):
        own = [job for job in jobs if job.case in flaky and job.build.label == new.build.label]
        repeat_in_doubt(sweeper, own, [old, new])


def repeat_until(
    sweeper: Sweeper, jobs: Sequence[Job], resolved: ResolvedBuild, attempts: int
) -> None:
    """For jobs that are known to be flaky, where one pass would prove nothing."""
    while jobs:
        results = sweeper.results_for(jobs)
        passing = (r.outcome == Outcome.PASS and r.attempts < attempts for r in results)
        jobs = [job for job, is_due in zip(jobs, passing, strict=True) if is_due]
        tried = sweeper.run(jobs, [resolved], rerun=True) if jobs else {}
        jobs = [job for job in jobs if tried.get(job.key) == Outcome.PASS]
