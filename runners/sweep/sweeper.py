"""The one way to run jobs: skip what is known, run the rest on Ray, and spool each result."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from runners.builds.resolved import ResolvedBuild
from runners.builds.sources import CommitSource
from runners.cluster.connection import remote_ray
from runners.cluster.embedded import embedded_ray
from runners.cluster.worker import JobRequest, untested
from runners.sweep.ancestry import record_ancestry
from runners.sweep.inheritance import Inheritance
from runners.sweep.job_requests import Preparer
from runners.sweep.references import EDITED
from runners.sweep.reporter import Reporter
from zoo.config import ClusterSettings
from zoo.jobs import Job
from zoo.outcomes import Outcome
from zoo.results import Attempt
from zoo.store import inheriting, queries
from zoo.store.recorder import Recorder

if TYPE_CHECKING:
    from runners.cluster.building import Builder
    from runners.cluster.calls import Cluster

# Commits are prepared a few at a time, so that results come early and the cache can be pruned.
_MOST_COMMITS_AT_ONCE = 8


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Machines:
    """Where jobs run."""

    cache_limit: int
    cluster: ClusterSettings
    cpus: int | None = None
    address: str | None = None  # of a Ray cluster; without one, Ray is embedded


class Sweeper:
    """Starts Ray when there first is work, and keeps it for later sweeps."""

    def __init__(self, recorder: Recorder, reporter: Reporter, machines: Machines) -> None:
        self.recorder = recorder
        self._reporter = reporter
        self._machines = machines
        self._cpus = machines.cpus or available_cpus()
        self._preparer = Preparer(recorder, reporter, self._cpus)
        self._ray = ExitStack()
        self._builder: Builder | None = None
        self.prepared: dict[str, ResolvedBuild] = {}  # by label: with its findings, or broken
        self.inheritance: Inheritance | None = None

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

    def slots(self) -> int:
        """How many jobs can run at once."""
        return sum(self.cluster.nodes().values())

    def width(self) -> int:
        """How many commits can be built at once."""
        return self._started().cluster.idle_nodes() if self._machines.address else 1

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
        recorder = self.recorder
        builds = [self.prepared.setdefault(resolved.build.label, resolved) for resolved in builds]
        recorder.plan(jobs, [resolved.build for resolved in builds])
        known = set() if rerun else queries.known_jobs(recorder.store, [job.key for job in jobs])
        pending = list({job.key: job for job in jobs if job.key not in known}.values())
        recorder.expect((job.key for job in pending), known)
        record_ancestry(recorder, builds)
        outcomes = {}
        for attempts in self._attempt(pending, rerun, budget):
            recorder.add_attempts(attempts)
            outcomes.update({a.job: a.outcome for a in attempts if not a.inherited_from})
        recorder.flush()
        return outcomes

    def prepare(self, builds: Sequence[ResolvedBuild]) -> list[ResolvedBuild]:
        """Each comes back built and examined, or broken."""
        builds = [self.prepared.setdefault(resolved.build.label, resolved) for resolved in builds]
        if any(resolved.source and not resolved.info for resolved in builds):
            builds = self._started().prepare(builds)
            self.prepared.update({resolved.build.label: resolved for resolved in builds})
            self.recorder.add_builds(resolved.build for resolved in builds)
        return builds

    def job_request(self, job: Job, resolved: ResolvedBuild) -> JobRequest | Attempt:
        """For running a job on a prepared build without storing a result."""
        job = replace(job, build=resolved.build)
        self._preparer.prepare([(job, resolved)], record=False)
        return self._preparer.job_request(job, resolved)

    @property
    def cluster(self) -> "Cluster":
        return self._started().cluster

    def _attempt(
        self, jobs: list[Job], rerun: bool, budget: float | None
    ) -> Iterator[list[Attempt]]:
        by_build = _by_build(jobs)
        if not by_build:
            return
        self._preparer.prepare([(job, self.prepared[job.build.label]) for job in jobs])
        with self._reporter.progress("Jobs", len(jobs)) as advance:
            for wave in self._waves([self.prepared[label] for label in by_build]):
                members = [job for resolved in wave for job in by_build[resolved.build.label]]
                for attempts in self._attempt_wave(members, rerun, budget):
                    yield attempts
                    for _ in {attempt.job for attempt in attempts}:
                        advance()

    def _waves(self, builds: list[ResolvedBuild]) -> Iterator[list[ResolvedBuild]]:
        """Runs of builds with at most one native build for each node, and none that inherit."""
        wave: list[ResolvedBuild] = []
        for resolved in builds:
            commits = [
                each.source for each in [*wave, resolved] if isinstance(each.source, CommitSource)
            ]
            natives = {source.unbuilt for source in commits} - {None}
            inherits = any(self._may_inherit(resolved, each) for each in wave)
            too_many = len(natives) > 1 and len(natives) > self.width()
            if inherits or too_many or len(commits) > _MOST_COMMITS_AT_ONCE:
                yield wave
                wave = []
            wave.append(resolved)
        yield wave

    def _may_inherit(self, resolved: ResolvedBuild, earlier: ResolvedBuild) -> bool:
        one, other = resolved.source, earlier.source
        if self.inheritance and isinstance(one, CommitSource) and isinstance(other, CommitSource):
            return one.outputs == other.outputs
        return bool(resolved.build.shares) and resolved.build.shares == earlier.build.shares

    def _attempt_wave(
        self, jobs: list[Job], rerun: bool, budget: float | None
    ) -> Iterator[list[Attempt]]:
        if not rerun and any(job.shares for job in jobs):
            self.recorder.flush()
            inherited = inheriting.shared_results(self.recorder.store, jobs)
            yield list(inherited.values())
            jobs = [job for job in jobs if job.key not in inherited]
        if rerun or not self.inheritance:
            yield from self._execute(jobs, budget)
            return
        self.recorder.flush()
        work = [(self.prepared[label], own) for label, own in _by_build(jobs).items()]
        yield from self.inheritance.attempt(work, lambda some: self._execute(some, budget))

    def _execute(self, jobs: list[Job], budget: float | None) -> Iterator[list[Attempt]]:

        by_build = _by_build(jobs)
        builds = self.prepare([self.prepared[label] for label in by_build])
        work = []
        for resolved in builds:
            own = by_build[resolved.build.label]
            if resolved.source:
                self._preparer.prepare([(job, resolved) for job in own])
                made = [self._preparer.job_request(job, resolved) for job in own]
                yield [each for each in made if isinstance(each, Attempt)]
                # Those that need the same packages go together, and so share a probe.
                if orders := [each for each in made if isinstance(each, JobRequest)]:
                    grouped = sorted(orders, key=lambda order: order.requires)
                    work.append((resolved, orders if budget else grouped))
            else:
                yield [
                    untested(job.key, f"The build is broken. {resolved.build.problem}")
                    for job in own
                ]
        if work:
            cluster = self.cluster
            from runners.cluster.scheduler import run_jobs

            by_key = {job.key: job for job in jobs}
            for attempts in run_jobs(cluster, work, budget):
                job = by_key[attempts[0].job]
                yield attempts if job.is_current() else [untested(job.key, EDITED)]

    def _started(self) -> "Builder":
        if self._builder is None:
            address = self._machines.address
            settings = self._machines.cluster
            self._ray.enter_context(
                remote_ray(address) if address else embedded_ray(self._cpus, settings.resources)
            )
            # Only now may Ray be imported.
            from runners.cluster.building import Builder
            from runners.cluster.calls import Cluster

            cluster = Cluster(address is not None, settings.wait)
            limit = int(self._machines.cache_limit)  # Not the config's type, which nodes lack.
            self._builder = Builder(cluster, limit, self._reporter.say)
        return self._builder


def _by_build(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    found = defaultdict(list)
    for job in jobs:
        found[job.build.label].append(job)
    return found
