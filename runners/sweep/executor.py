"""Runs jobs on Ray, with the builds and references that they need. It stores no attempt."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from runners.builds.resolved import PlannedBuild, ResolvedBuild, UsableBuild
from runners.cluster.connection import remote_ray
from runners.cluster.embedded import embedded_ray
from runners.cluster.worker import JobRequest, untested
from runners.probe.protocol import Variation
from runners.sweep.job_requests import Preparer
from runners.sweep.references import EDITED
from runners.sweep.reporter import Reporter
from zoo.config import Config
from zoo.jobs import Job, by_build
from zoo.results import Attempt
from zoo.store.recorder import Recorder

if TYPE_CHECKING:
    from runners.cluster.building import Builder
    from runners.cluster.calls import Cluster


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Variant:
    """A job that is run to look into it."""

    job: Job
    variation: Variation = field(default_factory=Variation)


class Executor(ExitStack):
    """Starts Ray when there first is work, and keeps it to the end of its `with` block."""

    def __init__(
        self,
        config: Config,
        recorder: Recorder,
        reporter: Reporter,
        cpus: int | None,
        address: str | None,
    ) -> None:
        """Without the `address` of a cluster, Ray is embedded."""
        super().__init__()
        self._config, self._recorder, self._reporter = config, recorder, reporter
        self._cpus, self._address = cpus or available_cpus(), address
        self._preparer = Preparer(recorder, reporter, self._cpus)
        self.builds: dict[str, ResolvedBuild] = {}  # by label, each as far as it has come

    @property
    def cluster(self) -> "Cluster":
        return self._builder.cluster

    @property
    def native_builds(self) -> tuple[int, float]:
        """How many were made, and the seconds that they took."""
        is_started = "_builder" in vars(self)
        return (self._builder.native_builds, self._builder.native_seconds) if is_started else (0, 0)

    def slots(self) -> int:
        """How many jobs can run at once."""
        return sum(self.cluster.nodes().values())

    def width(self) -> int:
        """How many commits can be built at once."""
        return self.cluster.idle_nodes() if self._address else 1

    def latest(self, resolved: ResolvedBuild) -> ResolvedBuild:
        """A commit may have been built since it was planned."""
        known = self.builds.get(label := resolved.build.label)
        if known is None or known.build.id != resolved.build.id:  # as under another config
            known = resolved
        self.builds[label] = known.as_of_now() if isinstance(known, PlannedBuild) else known
        return self.builds[label]

    def prepare(self, builds: Sequence[ResolvedBuild]) -> list[ResolvedBuild]:
        """Each comes back usable or broken."""
        if planned := [each for each in map(self.latest, builds) if isinstance(each, PlannedBuild)]:
            made = self._builder.prepare(planned)
            self.builds |= {each.build.label: each for each in made}
            self._recorder.add_builds(each.build for each in made)
        return list(map(self.latest, builds))

    def prepare_trial(self, build: PlannedBuild) -> ResolvedBuild:
        """For a build of which nothing is to be stored."""
        return self._builder.prepare([build])[0]

    def prepare_models(self, jobs: Sequence[Job]) -> None:
        """What a commit can read is known only once it is built, so its jobs are left till then."""
        pairs = ((job, self.builds[job.build.label]) for job in jobs)
        self._preparer.prepare([(job, on) for job, on in pairs if isinstance(on, UsableBuild)])

    def request_for(self, variant: Variant, on: ResolvedBuild) -> JobRequest | Attempt:
        """Or the attempt, where that is settled without the compiler."""
        job = replace(variant.job, build=on.build)
        if not isinstance(on, UsableBuild):
            return _on_a_broken_build(job, on)
        self._preparer.prepare([(job, on)], record=False)
        return self._preparer.job_request(job, on, variant.variation)

    def execute(self, jobs: Sequence[Job], budget: float | None) -> Iterator[list[Attempt]]:
        """Jobs start in their order, and none later than `budget` seconds after the first."""
        grouped, work = by_build(jobs), []
        for on in self.prepare([self.builds[label] for label in grouped]):
            own = grouped[on.build.label]
            if not isinstance(on, UsableBuild):
                yield [_on_a_broken_build(job, on) for job in own]
                continue
            self.prepare_models(own)
            made = [self._preparer.job_request(job, on, Variation()) for job in own]
            yield [each for each in made if isinstance(each, Attempt)]
            if requests := [each for each in made if isinstance(each, JobRequest)]:
                # Those that need the same packages go together, and so share a probe.
                work.append((on, requests if budget else sorted(requests, key=_requires)))
        by_key = {job.key: job for job in jobs}
        for attempts in self.run_requests(work, budget) if work else ():
            job = by_key[attempts[0].job]
            yield attempts if job.is_current() else [untested(job.key, EDITED)]

    def run_variants(self, variants: Sequence[tuple[Variant, UsableBuild]]) -> list[Attempt]:
        """One attempt each: the caller knows what it looks for, so a death needs no second."""
        self._preparer.prepare([(variant.job, on) for variant, on in variants], record=False)
        made = [self.request_for(variant, on) for variant, on in variants]
        work = [
            (on, [replace(each, key=str(index), once=True)])
            for index, (each, (_, on)) in enumerate(zip(made, variants, strict=True))
            if isinstance(each, JobRequest)
        ]
        ran = {int(attempts[-1].job): attempts[-1] for attempts in self.run_requests(work)}
        return [each if isinstance(each, Attempt) else ran[i] for i, each in enumerate(made)]

    def run_requests(
        self, work: list[tuple[UsableBuild, list[JobRequest]]], budget: float | None = None
    ) -> Iterator[list[Attempt]]:
        cluster = self.cluster
        from runners.cluster.scheduler import run_jobs

        return run_jobs(cluster, work, budget)

    @cached_property
    def _builder(self) -> "Builder":
        address, settings = self._address, self._config.cluster
        self.enter_context(
            remote_ray(address) if address else embedded_ray(self._cpus, settings.resources)
        )
        # Only now may Ray be imported.
        from runners.cluster.building import Builder
        from runners.cluster.calls import Cluster

        limit = int(self._config.cache.limit)  # Not the config's type, which nodes lack.
        builder = Builder(Cluster(address is not None, settings.wait), limit, self._reporter.say)
        self.push(
            lambda failure, *_: builder.cluster.cancel_all() if failure else builder.prune_caches()
        )
        return builder


def _requires(request: JobRequest) -> tuple[str, ...]:
    return request.requires


def _on_a_broken_build(job: Job, on: ResolvedBuild) -> Attempt:
    return untested(job.key, f"The build is broken. {on.build.problem}")
