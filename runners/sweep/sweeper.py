"""The one way to give jobs a result: skip what is known, run the rest, and spool each result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild
from zoowatch.runners.sweep.ancestry import record_ancestry
from zoowatch.runners.sweep.executor import Executor
from zoowatch.runners.sweep.inheritance import Inheritance
from zoowatch.runners.sweep.patches import record_patches
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.runners.sweep.settling import settle
from zoowatch.zoo.jobs import Job, by_build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.packing import Recordable
from zoowatch.zoo.store.recorder import Recorder

_log = logging.getLogger("zoowatch.sweep")
# Commits are prepared a few at a time, so that results come early and the cache can be pruned.
_MOST_COMMITS_AT_ONCE = 8


@dataclass(frozen=True)
class Sweeper:
    store: Store
    recorder: Recorder
    executor: Executor
    inheritance: Inheritance
    reporter: Reporter
    # By key, how the last attempt ended at each job that this command tried.
    _tried: dict[str, Outcome] = field(default_factory=dict, init=False)

    def run(
        self,
        jobs: Sequence[Job],
        builds: Sequence[ResolvedBuild],
        rerun: bool = False,
        budget: float | None = None,
    ) -> dict[str, Outcome]:
        """Gives all `jobs` a result in the store. Returns the outcomes of those that ran, by key.

        A job whose result is known runs only with `rerun`, if the machine has changed since, or
        if it is not reusable and this command has yet to run it.
        Jobs start in their order, and none later than `budget` seconds after the first.
        """
        builds = list(map(self.executor.latest, builds))
        self.recorder.plan(jobs, [resolved.build for resolved in builds])
        self.executor.record_inventories(builds)
        known: set[str] = set()
        if not rerun:
            known = queries.known_jobs(self.store, [job.key for job in jobs if job.is_reusable])
            known.update(job.key for job in jobs if self.has_run(job))
        pending = {job.key: job for job in jobs if job.key not in known}
        _log.debug("%d jobs are known, and %d pending", len(known), len(pending))
        self.recorder.expect(pending.keys(), known)
        rebuilt = self.executor.rebuilt
        self.recorder.note_rebuilt(job.key for job in jobs if job.build.label in rebuilt)
        record_ancestry(self.recorder, builds)
        record_patches(self.store, builds)
        outcomes = self._run_once(list(pending.values()), rerun, budget)
        self.recorder.flush()
        runnable = [job for job in jobs if outcomes.get(job.key) != Outcome.UNTESTED]
        run_again = partial(self._run_once, rerun=True, budget=None)
        return outcomes | settle(runnable, run_again, self.recorder, self.reporter)

    def _run_once(self, jobs: list[Job], rerun: bool, budget: float | None) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        if not jobs:
            return outcomes
        unfinished = {job.key for job in jobs}
        with self.reporter.progress("Jobs", len(jobs)) as advance:

            def finish(key: str) -> None:
                if key in unfinished:
                    unfinished.remove(key)
                    advance()

            for attempts in self._attempt(jobs, rerun, budget, finish):
                self.recorder.add_attempts(attempts)
                for attempt in attempts:
                    if not attempt.inherited_from:
                        outcomes[attempt.job] = attempt.outcome
                    self._tried[attempt.job] = attempt.outcome
                    finish(attempt.job)
        return outcomes

    def build_anew(self, builds: Sequence[ResolvedBuild]) -> None:
        """Has this command build each of `builds` before its next job, unless it already has.

        An earlier command may have had another toolchain.
        """
        self.executor.plan_anew(builds)

    def has_run(self, job: Job) -> bool:
        """Tells whether the result of `job` is this command's own."""
        return self._tried.get(job.key, Outcome.UNTESTED) != Outcome.UNTESTED

    def results_for(self, jobs: Sequence[Job]) -> list[Result]:
        """Returns the results of `jobs`. One that is not reusable needs this command's attempt."""
        results = queries.results_for(self.store, jobs)
        for index, job in enumerate(jobs):
            if not job.is_reusable and self._tried.get(job.key) == Outcome.UNTESTED:
                why = queries.last_untested(self.store, job.key)
                results[index] = replace(results[index], outcome=Outcome.UNTESTED, message=why)
        return results

    def _attempt(
        self, jobs: list[Job], rerun: bool, budget: float | None, on_held: Callable[[str], None]
    ) -> Iterator[Sequence[Recordable]]:
        """Yields the attempts of `jobs` in batches. Without `rerun`, some may be inherited."""
        execute = partial(self.executor.execute, budget=budget)
        for group in self._groups(by_build(jobs), rerun):
            if rerun:
                yield from execute(group)
            else:
                yield from self.inheritance.attempt(group, execute, on_held)

    def _groups(self, jobs_by_build: dict[str, list[Job]], rerun: bool) -> Iterator[list[Job]]:
        """Yields the jobs, in their order, in groups whose builds are worth preparing together.

        Each group is made only once the one before has run, as that may have built what it needs,
        or have results for it to inherit.
        """
        members: list[ResolvedBuild] = []
        group: list[Job] = []
        for label, jobs in jobs_by_build.items():
            resolved = self.executor.latest(self.executor.builds[label])
            may_inherit = any(self.inheritance.may_inherit(resolved, other) for other in members)
            if (may_inherit and not rerun) or not self._may_join(resolved, members):
                yield group
                members, group = [], []
            members.append(self.executor.latest(resolved))
            group += jobs
        yield group

    def _may_join(self, resolved: ResolvedBuild, group: list[ResolvedBuild]) -> bool:
        """Decides whether `resolved` can be prepared together with the builds in `group`.

        A group has at most one native build for each node.
        """
        commits = [member for member in [*group, resolved] if member.commit_source]
        if len(commits) > _MOST_COMMITS_AT_ONCE:
            return False
        unbuilt = {commit.unbuilt for commit in commits if isinstance(commit, PlannedBuild)}
        unbuilt.discard(None)
        # One build always fits, so the cluster need not be asked.
        return len(unbuilt) <= 1 or len(unbuilt) <= self.executor.width()
