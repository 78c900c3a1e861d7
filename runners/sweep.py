"""The one way to run jobs: skip what is known, run the rest on Ray, and spool each result."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

from runners.builds.ancestry import record_ancestry
from runners.builds.ready import Ready
from runners.builds.sites import CommitSite
from runners.cluster.connection import remote_ray
from runners.cluster.embedded import embedded_ray
from runners.cluster.worker import untested
from runners.orders import order_for
from runners.references import EDITED, case_file, prepare_cases
from zoo.jobs import Job
from zoo.outcomes import Outcome
from zoo.results import Attempt
from zoo.store import queries
from zoo.store.recorder import Recorder

if TYPE_CHECKING:
    from runners.cluster.building import Builder

# Commits are prepared a few at a time, so that results come early and the cache can be pruned.
_MOST_COMMITS_AT_ONCE = 8


class Reporter(Protocol):
    def say(self, text: str) -> None: ...

    def progress(self, title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        """Gives the function to call as each step ends."""


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Machines:
    """Where jobs run."""

    cache_limit: int
    cpus: int | None = None
    address: str | None = None  # of a Ray cluster; without one, Ray is embedded


class Sweeper:
    """Starts Ray when there first is work, and keeps it for later sweeps."""

    def __init__(self, recorder: Recorder, reporter: Reporter, machines: Machines) -> None:
        self.recorder = recorder
        self._reporter = reporter
        self._machines = machines
        self._cpus = machines.cpus or available_cpus()
        self._ray = ExitStack()
        self._builder: Builder | None = None
        self.prepared: dict[str, Ready] = {}  # by label: with its findings, or broken

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._ray:
            if self._builder and failure is None:
                self._builder.prune_caches()
            elif self._builder:
                self._builder.cluster.cancel_all()

    @property
    def native_builds(self) -> tuple[int, float]:
        """How many were made, and the seconds that they took."""
        builder = self._builder
        return (builder.native_builds, builder.native_seconds) if builder else (0, 0.0)

    def width(self) -> int:
        """How many commits can be built at once."""
        return self._started().cluster.idle_nodes() if self._machines.address else 1

    def run(
        self, jobs: Sequence[Job], builds: Sequence[Ready], rerun: bool = False
    ) -> dict[str, Outcome]:
        """Give every job a result in the store. Returns the outcomes of those that were tried."""
        recorder = self.recorder
        builds = [self.prepared.setdefault(ready.build.label, ready) for ready in builds]
        recorder.plan(jobs, [ready.build for ready in builds])
        known = set() if rerun else queries.known_jobs(recorder.store, [job.key for job in jobs])
        pending = list({job.key: job for job in jobs if job.key not in known}.values())
        recorder.expect((job.key for job in pending), known)
        record_ancestry(recorder, builds)
        outcomes = {}
        for attempts in self._attempt(pending, rerun):
            recorder.add_attempts(attempts)
            outcomes.update({a.job: a.outcome for a in attempts if not a.inherited_from})
        recorder.flush()
        return outcomes

    def _attempt(self, jobs: list[Job], rerun: bool) -> Iterator[list[Attempt]]:
        hopeless = self._prepare_models(jobs)
        yield list(hopeless.values())
        by_build = defaultdict(list)
        for job in jobs:
            if job.key not in hopeless:
                by_build[job.build.label].append(job)
        if not by_build:
            return
        with self._reporter.progress("Jobs", len(jobs) - len(hopeless)) as advance:
            for wave in self._waves([self.prepared[label] for label in by_build]):
                members = [job for ready in wave for job in by_build[ready.build.label]]
                for attempts in self._attempt_wave(members, rerun):
                    yield attempts
                    for _ in {attempt.job for attempt in attempts}:
                        advance()

    def _prepare_models(self, jobs: list[Job]) -> dict[str, Attempt]:
        """Returns the attempts of the jobs whose model could not be had or prepared."""
        usable = [job for job in jobs if self.prepared[job.build.label].site]
        wanted = {job.model.id: job.model for job in usable if not job.model.problem}
        missing = [model for model in wanted.values() if not case_file(model).exists()]
        failures = {}
        if missing:
            with self._reporter.progress("References", len(missing)) as advance:
                failures = prepare_cases(missing, self._cpus, advance)
        if prepared := [model for model in wanted.values() if model.id not in failures]:
            from runners.probe.cases import read_facts

            self.recorder.add_models([(model, read_facts(case_file(model))) for model in prepared])
        hopeless = {}
        for job in jobs:
            if job.model.problem:
                hopeless[job.key] = untested(job.key, job.model.problem)
            elif failure := failures.get(job.model.id):
                hopeless[job.key] = untested(job.key, failure.message, failure.log)
        return hopeless

    def _waves(self, builds: list[Ready]) -> Iterator[list[Ready]]:
        """Runs of builds with at most one native build for each node, and none that inherit."""
        wave: list[Ready] = []
        for ready in builds:
            commits = [each.site for each in [*wave, ready] if isinstance(each.site, CommitSite)]
            natives = {site.unbuilt for site in commits} - {None}
            inherits = ready.build.shares and any(
                ready.build.shares == r.build.shares for r in wave
            )
            too_many = len(natives) > 1 and len(natives) > self.width()
            if inherits or too_many or len(commits) > _MOST_COMMITS_AT_ONCE:
                yield wave
                wave = []
            wave.append(ready)
        yield wave

    def _attempt_wave(self, jobs: list[Job], rerun: bool) -> Iterator[list[Attempt]]:
        if not rerun and any(job.shares for job in jobs):
            self.recorder.flush()
            inherited = queries.inheritable(self.recorder.store, jobs)
            yield list(inherited.values())
            jobs = [job for job in jobs if job.key not in inherited]

        builds = [self.prepared[label] for label in dict.fromkeys(job.build.label for job in jobs)]
        if any(ready.site and not ready.findings for ready in builds):
            builds = self._started().prepare(builds)
            self.prepared.update({ready.build.label: ready for ready in builds})
            self.recorder.add_builds(ready.build for ready in builds)
        work = []
        for ready in builds:
            own = [job for job in jobs if job.build.label == ready.build.label]
            if ready.site:
                work.append((ready, list(map(order_for, own))))
            else:
                yield [
                    untested(job.key, f"The build is broken. {ready.build.problem}") for job in own
                ]
        if work:
            cluster = self._started().cluster
            from runners.cluster.scheduler import run_jobs

            by_key = {job.key: job for job in jobs}
            for attempts in run_jobs(cluster, work):
                job = by_key[attempts[0].job]
                yield attempts if job.is_current() else [untested(job.key, EDITED)]

    def _started(self) -> "Builder":
        if self._builder is None:
            address = self._machines.address
            self._ray.enter_context(remote_ray(address) if address else embedded_ray(self._cpus))
            # Only now may Ray be imported.
            from runners.cluster.building import Builder
            from runners.cluster.calls import Cluster

            cluster = Cluster(remote=address is not None)
            limit = int(self._machines.cache_limit)  # Not the config's type, which nodes lack.
            self._builder = Builder(cluster, limit, self._reporter.say)
        return self._builder
