"""The one way to run jobs: skip what is known, run the rest on Ray, and spool each result."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from typing import Protocol, Self

from runners.builds.catalog import Ready
from runners.cluster.embedded import embedded_ray
from runners.cluster.worker import Order, untested
from runners.references import case_file, prepare_cases
from zoo.jobs import Job
from zoo.models.model import Model
from zoo.results import Attempt
from zoo.store import queries
from zoo.store.recorder import Recorder


class Reporter(Protocol):
    def say(self, text: str) -> None: ...

    def progress(self, title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        """Gives the function to call as each step ends."""


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


class Sweeper:
    """Starts Ray when there first is work, and keeps it for later sweeps."""

    def __init__(self, recorder: Recorder, reporter: Reporter, cpus: int | None = None) -> None:
        self._recorder = recorder
        self._reporter = reporter
        self._cpus = cpus or available_cpus()
        self._ray: ExitStack | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._ray:
            self._ray.close()

    def run(self, jobs: Sequence[Job], builds: Sequence[Ready], rerun: bool = False) -> set[str]:
        """Give every job a result in the store. Returns the keys of those that were not known."""
        recorder = self._recorder
        recorder.plan(jobs)
        known = set() if rerun else queries.known_jobs(recorder.store, [job.key for job in jobs])
        pending = {job.key: job for job in jobs if job.key not in known}
        runnable = self._settle_the_unrunnable(list(pending.values()))
        if runnable:
            with self._reporter.progress("Jobs", len(runnable)) as advance:
                for attempts in self._execute(runnable, builds):
                    recorder.add_attempts(attempts)
                    advance()
        recorder.flush()
        return set(pending)

    def _settle_the_unrunnable(self, jobs: list[Job]) -> list[Job]:
        wanted = {j.model.id: j.model for j in jobs if not (j.model.problem or j.build.problem)}
        missing = [model for model in wanted.values() if not case_file(model).exists()]
        failures = {}
        if missing:
            with self._reporter.progress("References", len(missing)) as advance:
                failures = prepare_cases(missing, self._cpus, advance)
        self._record_models([model for model in wanted.values() if model.id not in failures])

        runnable, settled = [], []
        for job in jobs:
            if job.build.problem:
                settled.append(
                    untested(job.key, f"{job.build.label} is broken. {job.build.problem}")
                )
            elif job.model.problem:
                settled.append(untested(job.key, job.model.problem))
            elif failure := failures.get(job.model.id):
                settled.append(untested(job.key, failure.message, failure.log))
            else:
                runnable.append(job)
        self._recorder.add_attempts(settled)
        return runnable

    def _record_models(self, models: list[Model]) -> None:
        if models:
            from runners.probe.cases import read_facts

            self._recorder.add_models([(model, read_facts(case_file(model))) for model in models])

    def _execute(self, jobs: list[Job], builds: Sequence[Ready]) -> Iterator[list[Attempt]]:
        if self._ray is None:
            self._ray = ExitStack()
            self._ray.enter_context(embedded_ray(self._cpus))
        from runners.cluster.scheduler import run_on_ray  # Only now may Ray be imported.

        work: dict[str, tuple[Ready, list[Order]]] = {each.build.id: (each, []) for each in builds}
        for job in jobs:
            work[job.build.id][1].append(_order(job))
        return run_on_ray(list(work.values()))


def _order(job: Job) -> Order:
    settings, pipeline = job.model.settings, job.pipeline
    request = {
        "do": "job",
        "model": job.model.path,
        "format": job.model.format,
        "case": case_file(job.model),
        "run": settings.run,
        "rtol": settings.rtol,
        "atol": settings.atol,
        "target": job.target,
        "pipeline": {
            "name": pipeline.name,
            "opt_level": pipeline.opt_level,
            "steps": None if pipeline.steps is None else list(map(asdict, pipeline.steps)),
        },
    }
    return Order(job.key, request, job.timeout, job.memory)
