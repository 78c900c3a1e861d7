"""Runs jobs as tasks, each once its own build, case and conversion exist. It stores no attempt."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MethodType
from typing import Any

from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.building import Builder
from zoowatch.runners.cluster.jobs import JobRequest, job_call, untested
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import EDITED
from zoowatch.runners.sweep.job_requests import Failures, demand_of, facts_of, job_request, settled
from zoowatch.runners.sweep.preparer import Preparer
from zoowatch.runners.sweep.references import case_file
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.config import Config
from zoowatch.zoo.jobs import Job, by_build
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.store.packing import Recordable
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.support.cache import Lease, is_ready
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.formats.cases import is_whole
from zoowatch_probe.protocol import Variation

_FIRST_JOB = 1  # its rank: builds, references and conversions go before all jobs


@dataclass(frozen=True)
class Variant:
    """A job that is run to look into it."""

    job: Job
    variation: Variation = field(default_factory=Variation)


class Executor:
    def __init__(
        self, config: Config, recorder: Recorder, reporter: Reporter, tasks: TaskStream
    ) -> None:
        self.tasks, self._reporter, self._recorder = tasks, reporter, recorder
        self._builder = Builder(tasks, int(config.cache.limit), reporter.say)
        self.width = self._builder.width
        self._failures: Failures = {}
        self._recorded: set[str] = set()
        self.builds: dict[str, ResolvedBuild] = {}  # by label, each as far as it has come
        self._planned: dict[str, PlannedBuild] = {}  # by id
        self._leases: list[Lease] = []
        self.timing_failures: list[Untestable] = []

    @property
    def native_builds(self) -> tuple[int, float]:
        """How many were made, and the seconds that they took."""
        return self._builder.native_builds, self._builder.native_seconds

    def latest(self, resolved: ResolvedBuild) -> ResolvedBuild:
        """A commit may have been built since it was planned."""
        known = self.builds.get(label := resolved.build.label)
        if known is None or known.build.id != resolved.build.id:  # as under another config
            known = resolved
        self.builds[label] = known.as_of_now() if isinstance(known, PlannedBuild) else known
        return self.builds[label]

    def prepare(self, builds: Sequence[ResolvedBuild]) -> list[ResolvedBuild]:
        """Each comes back usable or broken."""
        self._submit_builds(builds, lambda _: None)
        self.tasks.finish()
        return list(map(self.latest, builds))

    def prepare_trial(self, build: PlannedBuild) -> ResolvedBuild:
        """For a build of which nothing is to be stored."""
        made: list[ResolvedBuild] = []
        self._builder.submit([build], made.append)
        self.tasks.finish()
        return made[0]

    def prepare_models(self, models: Sequence[tuple[Model, UsableBuild]]) -> None:
        """Their cases and conversions. Afterwards, `failure_of` tells what went wrong."""
        builds = {on.build.id: on for _, on in models}
        with Preparer(self.tasks, self._failures, None) as preparer:
            for identity, build in builds.items():
                own = {model.id: model for model, on in models if on.build.id == identity}
                preparer.submit(own.values(), build, lambda _: None)
            self.tasks.finish()

    def failure_of(self, model: Model) -> Untestable | None:
        return self._failures.get(model.id)

    def request_for(self, variant: Variant, on: ResolvedBuild) -> JobRequest | Attempt:
        """Or the attempt, where that is settled without the compiler."""
        job = replace(variant.job, build=on.build)
        if not isinstance(on, UsableBuild):
            return _on_a_broken_build(job, on)
        self.prepare_models([(job.model, on)])
        return settled(job, on, self._failures) or job_request(job, on, variant.variation)

    def execute(self, jobs: Sequence[Job], budget: float | None) -> Iterator[list[Recordable]]:
        """Jobs start in their order, and none later than `budget` seconds after the first."""
        grouped = by_build(jobs)
        ranks = {label: _FIRST_JOB + n * len(jobs) for n, label in enumerate(grouped)}
        ended: list[Recordable] = []
        unrecorded: list[Model] = []

        def finish(job: Job, done: Done) -> None:
            is_current = job.is_current()
            ended.extend(_attempts(job.key, done) if is_current else [untested(job.key, EDITED)])

        def run(on: UsableBuild, own: dict[str, list[tuple[int, Job]]], model: Model) -> None:
            unrecorded.append(model)
            call_on = partial(_job_call, on=on)
            for rank, job in own.pop(model.id):
                if attempt := settled(job, on, self._failures):
                    ended.append(attempt)
                else:
                    # Each of 250,000 jobs has two, and a `partial` takes three times the room.
                    call, then = MethodType(call_on, job), MethodType(finish, job)
                    self.tasks.submit(Task(call, then, demand_of(job), rank, not budget))

        def prepare_jobs(on: ResolvedBuild) -> None:
            own = grouped[on.build.label]
            if not isinstance(on, UsableBuild):
                ended.extend(_on_a_broken_build(job, on) for job in own)
                return
            by_model = defaultdict(list)
            # Those that need the same packages go together, and so share a probe.
            order = own if budget else sorted(own, key=lambda job: job.model.requires)
            for rank, job in enumerate(order, ranks[on.build.label]):
                by_model[job.model.id].append((rank, job))
            models = [alike[0][1].model for alike in by_model.values()]
            preparer.submit(models, on, partial(run, on, by_model))

        def hand_over() -> Iterator[list[Recordable]]:
            self._record_models(unrecorded)
            unrecorded.clear()
            if ended:
                yield ended.copy()
                ended.clear()

        with Preparer(self.tasks, self._failures, self._reporter) as preparer:
            self._submit_builds([self.builds[label] for label in grouped], prepare_jobs)
            for _ in self.tasks.steps():
                yield from hand_over()
                if budget and self._seconds_since_first_job() > budget:
                    self.tasks.drop_unstarted()
            yield from hand_over()

    def run_variants(self, variants: Sequence[tuple[Variant, UsableBuild]]) -> list[Attempt]:
        """One attempt each: the caller knows what it looks for, so a death needs no second."""
        found: dict[int, Attempt] = {}

        def finish(index: int, job: Job, done: Done) -> None:
            found[index] = _attempts(job.key, done)[-1]

        self.prepare_models([(variant.job.model, on) for variant, on in variants])
        for index, (variant, on) in enumerate(variants):
            job = replace(variant.job, build=on.build)
            if attempt := settled(job, on, self._failures):
                found[index] = attempt
            else:
                call, then = (
                    partial(_job_call, job, on, variant.variation),
                    partial(finish, index, job),
                )
                self.tasks.submit(Task(call, then, demand_of(job), is_batched=True))
        self.tasks.finish()
        return [found[index] for index in range(len(variants))]

    def _submit_builds(
        self, builds: Sequence[ResolvedBuild], then: Callable[[ResolvedBuild], None]
    ) -> None:
        def made(build: ResolvedBuild) -> None:
            self.builds[build.build.label] = build
            self._recorder.add_builds([build.build])
            then(build)

        self._hold(list(map(self.latest, builds)))
        latest = {each.build.label: each for each in map(self.latest, builds)}.values()
        for each in latest:
            if not isinstance(each, PlannedBuild):
                then(each)
        if planned := [each for each in latest if isinstance(each, PlannedBuild)]:
            self._planned |= {each.build.id: each for each in planned}
            self._builder.submit(planned, made)

    def _hold(self, builds: list[ResolvedBuild]) -> None:
        """Keeps earlier native builds for their next jobs. One that was pruned is planned again."""
        leases = []
        for each in builds:
            source = each.commit_source
            if isinstance(each, UsableBuild) and source and source.outputs:
                leases.append(Lease(source.outputs.root))
                if not is_ready(source.outputs.root):
                    self.builds[each.build.label] = self._planned.get(each.build.id, each)
        self._leases = leases

    def _seconds_since_first_job(self) -> float:
        now, started = time.monotonic(), self.tasks.started_at.items()
        return now - next((at for rank, at in started if rank >= _FIRST_JOB), now)

    def _record_models(self, models: Sequence[Model]) -> None:
        new = {each.id: each for each in models if each.id not in self._recorded}
        if read := [(m, facts_of(m)) for m in new.values() if is_whole(case_file(m))]:
            self._recorded.update(model.id for model, _ in read)
            self._recorder.add_models((m, facts["operators"], facts["dtypes"]) for m, facts in read)


def _job_call(job: Job, on: UsableBuild, variation: Variation | None = None) -> Call:
    request = job_request(job, on, variation or Variation())
    return job_call(on, replace(request, once=True) if variation else request)


def _attempts(key: str, done: Done) -> list[Any]:
    """Packed, unless they are a variant's or our own."""
    if done.items:
        return list(done.items[0])
    assert done.error
    return [untested(key, done.error.message, done.error.log)]


def _on_a_broken_build(job: Job, on: ResolvedBuild) -> Attempt:
    return untested(job.key, f"The build is broken. {on.build.problem}")
