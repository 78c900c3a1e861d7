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
from zoowatch.runners.cluster.jobs import JobRequest, KnownImport, job_call, untested
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import EDITED
from zoowatch.runners.sweep.inheritance import Offers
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
        self.tasks = tasks
        self._reporter = reporter
        self._recorder = recorder
        self._builder = Builder(tasks, int(config.cache.limit), reporter.say)
        self.width = self._builder.width
        self._failures: Failures = {}
        self._recorded: set[str] = set()  # the ids of the models whose facts are stored
        self.builds: dict[str, ResolvedBuild] = {}  # by label, each as far as it has come
        self.rebuilt: set[str] = set()  # the labels of those that `plan_anew` has replaced
        self._planned: dict[str, PlannedBuild] = {}  # by id
        self._leases: list[Lease] = []
        self.timing_failures: list[Untestable] = []

    @property
    def native_builds(self) -> tuple[int, float]:
        """How many native builds were made, and the seconds that they took."""
        return self._builder.native_builds, self._builder.native_seconds

    def latest(self, resolved: ResolvedBuild) -> ResolvedBuild:
        """Returns `resolved` as far as it has come. A commit may have been built since its plan."""
        label = resolved.build.label
        known = self.builds.get(label)
        if known is None or known.build.id != resolved.build.id:  # as under another config
            known = resolved
        if isinstance(known, PlannedBuild):
            known = known.as_of_now()
        self.builds[label] = known
        return known

    def prepare(self, builds: Sequence[ResolvedBuild]) -> list[ResolvedBuild]:
        """Builds those of `builds` that are only planned, and returns each as usable or broken."""
        self._submit_builds(builds, lambda _: None)
        self.tasks.finish()
        return list(map(self.latest, builds))

    def plan_anew(self, builds: Sequence[ResolvedBuild]) -> None:
        """Makes the next jobs of `builds` run only on what this command itself has built."""
        for resolved in map(self.latest, builds):
            planned = self._planned.get(resolved.build.id, resolved)
            if isinstance(planned, PlannedBuild) and resolved.commit_source:
                fresh = replace(planned, build=resolved.build).anew()
                if fresh.source.beneath != resolved.commit_source.beneath:
                    self.builds[resolved.build.label] = fresh
                    self.rebuilt.add(resolved.build.label)

    def record_inventories(self, builds: Sequence[ResolvedBuild]) -> None:
        """Stores the operators and passes of those `builds` that have told theirs."""
        for resolved in builds:
            if isinstance(resolved, UsableBuild) and resolved.info.inventory:
                self._recorder.add_inventory(resolved.build, resolved.info.inventory)

    def prepare_trial(self, build: PlannedBuild) -> ResolvedBuild:
        """Prepares `build`, and stores nothing of it."""
        prepared: list[ResolvedBuild] = []
        self._builder.submit([build], prepared.append)
        self.tasks.finish()
        return prepared[0]

    def prepare_models(self, models: Sequence[tuple[Model, UsableBuild]]) -> None:
        """Makes the case of each of `models`, and the conversion that its build needs.

        Afterwards, `failure_of` tells what went wrong.
        """
        builds = {}
        models_on: dict[str, dict[str, Model]] = defaultdict(dict)
        for model, on in models:
            builds[on.build.id] = on
            models_on[on.build.id][model.case_id] = model
        with Preparer(self.tasks, self._failures, reporter=None) as preparer:
            for build_id, on in builds.items():
                preparer.submit(models_on[build_id].values(), on, then=lambda _: None)
            self.tasks.finish()

    def failure_of(self, model: Model) -> Untestable | None:
        return self._failures.get(model.case_id)

    def request_for(self, variant: Variant, on: ResolvedBuild) -> JobRequest | Attempt:
        """Returns the request that runs `variant` `on` a build, or its attempt if `settled`."""
        job = replace(variant.job, build=on.build)
        if not isinstance(on, UsableBuild):
            return _on_a_broken_build(job, on)
        self.prepare_models([(job.model, on)])
        return settled(job, on, self._failures) or job_request(job, on, variant.variation)

    def execute(
        self, jobs: Sequence[Job], budget: float | None, offers: Offers | None = None
    ) -> Iterator[list[Recordable]]:
        """Runs `jobs`, and yields their attempts in batches as they end.

        Jobs start in their order, and none later than `budget` seconds after the first. One
        whose model imports as for one of its `offers` ends there, with that offer's attempt.
        """
        offers = offers or {}
        jobs_by_build = by_build(jobs)
        first_ranks = {}
        for number, label in enumerate(jobs_by_build):
            first_ranks[label] = _FIRST_JOB + number * len(jobs)
        ended: list[Recordable] = []
        unrecorded: list[Model] = []

        def on_build_ready(on: ResolvedBuild) -> None:
            build_jobs = jobs_by_build[on.build.label]
            if not isinstance(on, UsableBuild):
                ended.extend(_on_a_broken_build(job, on) for job in build_jobs)
                return
            if not budget:  # Jobs that need the same packages go together, and so share a probe.
                build_jobs = sorted(build_jobs, key=lambda job: job.model.needs)
            models: dict[str, Model] = {}
            waiting = defaultdict(list)
            for rank, job in enumerate(build_jobs, first_ranks[on.build.label]):
                models.setdefault(job.model.case_id, job.model)
                waiting[job.model.case_id].append((rank, job))
            preparer.submit(models.values(), on, then=partial(on_model_ready, on, waiting))

        def on_model_ready(
            on: UsableBuild, waiting: dict[str, list[tuple[int, Job]]], model: Model
        ) -> None:
            unrecorded.append(model)
            call_on = partial(_job_call, on=on, offers=offers)
            for rank, job in waiting.pop(model.case_id):
                if attempt := settled(job, on, self._failures):
                    ended.append(attempt)
                    continue
                # Each of 250,000 jobs has two, and a `partial` takes three times the room.
                call = MethodType(call_on, job)
                then = MethodType(on_job_done, job)
                self.tasks.submit(Task(call, then, demand_of(job), rank, is_batched=not budget))

        def on_job_done(job: Job, done: Done) -> None:
            if not job.is_current():
                ended.append(untested(job.key, EDITED))
            elif done.items and isinstance(done.items[0], KnownImport):
                ended.append(offers[job.key][done.items[0].imported].attempt)
            else:
                ended.extend(_attempts(job.key, done))

        def hand_over() -> Iterator[list[Recordable]]:
            self._record_models(unrecorded)
            unrecorded.clear()
            if ended:
                yield ended.copy()
                ended.clear()

        with Preparer(self.tasks, self._failures, self._reporter) as preparer:
            self._submit_builds([self.builds[label] for label in jobs_by_build], on_build_ready)
            for _ in self.tasks.steps():
                yield from hand_over()
                if budget and self._seconds_since_first_job() > budget:
                    self.tasks.drop_unstarted()
            yield from hand_over()

    def run_variants(self, variants: Sequence[tuple[Variant, UsableBuild]]) -> list[Attempt]:
        """Runs each of `variants` once on its build, and returns the attempts in that order.

        The caller knows what it looks for, so a death needs no second attempt.
        """
        attempts: dict[int, Attempt] = {}

        def finish(index: int, job: Job, done: Done) -> None:
            attempts[index] = _attempts(job.key, done)[-1]

        self.prepare_models([(variant.job.model, on) for variant, on in variants])
        for index, (variant, on) in enumerate(variants):
            job = replace(variant.job, build=on.build)
            if attempt := settled(job, on, self._failures):
                attempts[index] = attempt
            else:
                call = partial(_variant_call, job, on, variant.variation)
                then = partial(finish, index, job)
                self.tasks.submit(Task(call, then, demand_of(job), is_batched=True))
        self.tasks.finish()
        return [attempts[index] for index in range(len(variants))]

    def _submit_builds(
        self, builds: Sequence[ResolvedBuild], then: Callable[[ResolvedBuild], None]
    ) -> None:
        """Calls `then` with each of `builds` as soon as it is usable or broken."""

        def on_built(resolved: ResolvedBuild) -> None:
            self.builds[resolved.build.label] = resolved
            self._recorder.add_builds([resolved.build])
            self.record_inventories([resolved])
            then(resolved)

        self._hold(list(map(self.latest, builds)))
        by_label = {resolved.build.label: resolved for resolved in map(self.latest, builds)}
        planned = []
        for resolved in by_label.values():
            if isinstance(resolved, PlannedBuild):
                planned.append(resolved)
                self._planned[resolved.build.id] = resolved
            else:
                then(resolved)
        if planned:
            self._builder.submit(planned, on_built)

    def _hold(self, builds: list[ResolvedBuild]) -> None:
        """Keeps the outputs of `builds` from being pruned. One that lost them is planned again."""
        leases = []
        for resolved in builds:
            source = resolved.commit_source
            if isinstance(resolved, UsableBuild) and source and source.outputs:
                leases.append(Lease(source.outputs.root))
                if not is_ready(source.outputs.root):
                    build = resolved.build
                    self.builds[build.label] = self._planned.get(build.id, resolved)
        self._leases = leases

    def _seconds_since_first_job(self) -> float:
        for rank, started_at in self.tasks.started_at.items():
            if rank >= _FIRST_JOB:
                return time.monotonic() - started_at
        return 0.0

    def _record_models(self, models: Sequence[Model]) -> None:
        """Stores the operators and dtypes of those `models` that are new and have a case."""
        rows = []
        for model in {model.id: model for model in models}.values():
            if model.id not in self._recorded and is_whole(case_file(model)):
                facts = facts_of(model)
                rows.append((model, facts["operators"], facts["dtypes"]))
                self._recorded.add(model.id)
        if rows:
            self._recorder.add_models(rows)


def _job_call(job: Job, on: UsableBuild, offers: Offers) -> Call:
    request = job_request(job, on, Variation())
    if by_ir := offers.get(job.key):
        times = {imported: offer.import_ms for imported, offer in by_ir.items()}
        request = replace(request, known_imports=times)
    return job_call(on, request)


def _variant_call(job: Job, on: UsableBuild, variation: Variation) -> Call:
    return job_call(on, replace(job_request(job, on, variation), once=True))


def _attempts(key: str, done: Done) -> list[Any]:
    """Returns the attempts of the job `key`. Those from a node are packed, but for a variant's."""
    if done.items:
        return list(done.items[0])
    assert done.error
    return [untested(key, done.error.message, done.error.log)]


def _on_a_broken_build(job: Job, on: ResolvedBuild) -> Attempt:
    return untested(job.key, f"The build is broken. {on.build.problem}")
