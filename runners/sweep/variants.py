"""Runs variants of one job on warm probes. None of them is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from runners.builds.resolved import ResolvedBuild
from runners.cluster.worker import JobRequest
from runners.sweep.sweeper import Sweeper
from zoo.jobs import Job
from zoo.results import Attempt, Result


@dataclass(frozen=True)
class Variant:
    job: Job
    wishes: Mapping[str, Any] = field(default_factory=dict)  # added to the probe's request


def run_variants(
    sweeper: Sweeper, variants: Sequence[tuple[Variant, ResolvedBuild]]
) -> list[Attempt]:
    """One attempt each: the caller knows what it is looking for, so a death needs no second."""
    cluster = sweeper.cluster
    from runners.cluster.scheduler import run_jobs

    found: dict[str, Attempt] = {}
    work = []
    for index, (variant, resolved) in enumerate(variants):
        made = sweeper.job_request(variant.job, resolved)
        if isinstance(made, JobRequest):
            request = made.request | dict(variant.wishes)
            work.append((resolved, [replace(made, key=str(index), request=request, once=True)]))
        else:
            found[str(index)] = made
    found |= {attempts[-1].job: attempts[-1] for attempts in run_jobs(cluster, work)}
    return [found[str(index)] for index in range(len(variants))]


def as_result(attempt: Attempt, like: Result) -> Result:
    names = ("outcome", "stage", "pass_name", "message", "goal", "faults", "checkers", "composites")
    own = {name: getattr(attempt, name) for name in (*names, "passes_before", "unreadable")}
    return replace(like, **own, failed_as=None, wrong_outputs=False)
