"""The one way to give jobs a result: skip what is known, run the rest, and spool each result."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild
from zoowatch.runners.sweep.ancestry import record_ancestry
from zoowatch.runners.sweep.executor import Executor
from zoowatch.runners.sweep.inheritance import Inheritance
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.jobs import Job, by_build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store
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

    def run(
        self,
        jobs: Sequence[Job],
        builds: Sequence[ResolvedBuild],
        rerun: bool = False,
        budget: float | None = None,
    ) -> dict[str, Outcome]:
        """Give every job a result in the store. Returns the outcomes of those that were tried.

        Jobs start in their order, and none later than `budget` seconds after the first.
        """
        recorder, builds = self.recorder, list(map(self.executor.latest, builds))
        recorder.plan(jobs, [each.build for each in builds])
        known = set() if rerun else queries.known_jobs(self.store, [job.key for job in jobs])
        pending = list({job.key: job for job in jobs if job.key not in known}.values())
        _log.debug("%d jobs are known, and %d pending", len(known), len(pending))
        recorder.expect((job.key for job in pending), known)
        record_ancestry(recorder, builds)
        outcomes: dict[str, Outcome] = {}
        if pending:
            execute = partial(self.executor.execute, budget=budget)
            with self.reporter.progress("Jobs", len(pending)) as advance:
                for group in self._groups(by_build(pending)):
                    own = [job for _, some in group for job in some]
                    made = execute(own) if rerun else self.inheritance.attempt(group, execute)
                    for attempts in made:
                        recorder.add_attempts(attempts)
                        outcomes |= {a.job: a.outcome for a in attempts if not a.inherited_from}
                        for _ in {attempt.job for attempt in attempts}:
                            advance()
        recorder.flush()
        return outcomes

    def results_for(self, jobs: Sequence[Job]) -> list[Result]:
        return queries.results_for(self.store, jobs)

    def _groups(
        self, jobs: dict[str, list[Job]]
    ) -> Iterator[list[tuple[ResolvedBuild, list[Job]]]]:
        """Runs of builds with at most one native build for each node, and none that inherit."""
        group: list[tuple[ResolvedBuild, list[Job]]] = []
        latest = self.executor.latest
        for label, own in jobs.items():
            resolved, earlier = latest(self.executor.builds[label]), [each for each, _ in group]
            commits = [each for each in [*earlier, resolved] if each.commit_source]
            natives = {e.unbuilt for e in commits if isinstance(e, PlannedBuild)} - {None}
            inherits = any(self.inheritance.may_inherit(resolved, each) for each in earlier)
            too_many = len(natives) > 1 and len(natives) > self.executor.width()
            if inherits or too_many or len(commits) > _MOST_COMMITS_AT_ONCE:
                yield group
                group = []
            group.append((latest(resolved), own))
        yield group
