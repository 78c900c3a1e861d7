"""What a node does to time one job on two builds. Like `worker`, it imports little.

A shared machine's speed drifts by a tenth from one second to the next, which drowns a comparison
of runs in turn. So both jobs run at once on one core: the kernel alternates them every few
milliseconds, they meet the same machine, and each is charged only its own time.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runners.builds.resolved import ResolvedBuild
from runners.cluster.worker import JobRequest, machine, probe_for
from runners.host.attempts import attempt_from
from runners.host.supervisor import Probe
from zoo.analysis.signatures import short_name
from zoo.outcomes import Outcome
from zoo.results import Attempt
from zoo.timings import COMPILE, MEMORY, RUN, Sample

TimedJob = tuple[
    str, tuple[JobRequest, JobRequest], int, bool
]  # a pairing, its orders, rounds, whether to run


def time_in_pairs(
    builds: tuple[ResolvedBuild, ResolvedBuild], timed_jobs: list[TimedJob]
) -> Iterator[tuple[str, Sample, Sample]]:
    turn = 0
    with machine(alone=True):
        for pairing, orders, rounds, runs in timed_jobs:
            for _ in range(rounds):
                turn += 1
                probes = [
                    probe_for(b, order.requires) for b, order in zip(builds, orders, strict=True)
                ]
                old, new = _round(probes, orders, runs, first=turn % 2)
                if old is None or new is None:
                    break
                yield pairing, old, new


def _round(
    probes: list[Probe], orders: tuple[JobRequest, JobRequest], runs: bool, first: int
) -> list[Sample | None]:
    # A device would serve the two in turn, and charge each the other's time.
    together = orders[0].demand.keys() <= {"CPU", "memory"}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1 + together) as pool:

        def play(side: int) -> Sample | None:
            order, ready_files = (
                orders[side],
                [Path(folder, str(each)) for each in (side, 1 - side)],
            )
            timing = {
                "core": max(os.sched_getaffinity(0)),
                "runs": runs,
                "signs": ready_files[: 1 + together],
            }
            try:
                transcript = probes[side].ask(
                    order.request | {"timing": timing}, 3 * order.timeout, order.memory
                )
            finally:
                ready_files[0].touch()  # The other may be waiting for it.
            attempt = attempt_from(order.key, transcript, order.timeout, order.memory, ())
            threads = max((event.get("threads", 1) for event in transcript.events), default=1)
            return (
                _sample(attempt, threads > 1 and together)
                if attempt.outcome == Outcome.PASS
                else None
            )

        futures = {side: pool.submit(play, side) for side in (first, 1 - first)}
        return [futures[side].result() for side in (0, 1)]


def _sample(attempt: Attempt, by_cpu: bool) -> Sample:
    """Its wall clock stood still while it waited for the core, if it had only one thread."""
    stages = [s for s in attempt.stages if s["name"] in ("import", "transform", "codegen")]
    total = sum((s["cpu_ms"] if by_cpu else s["wall_ms"]) or 0.0 for s in stages)
    passes: dict[str, float] = defaultdict(float)
    for run in (each for each in attempt.passes if each.stage != "run"):
        passes[str(short_name(run.name))] += run.wall_ms or 0.0
        if run.parent is not None:
            passes[str(short_name(attempt.passes[run.parent].name))] -= run.wall_ms or 0.0
    values = {COMPILE: total, MEMORY: (attempt.peak_memory or 0) / 2**20}
    if attempt.latencies_ms:
        values[RUN] = attempt.latencies_ms[by_cpu]
    # Passes that come from a log were charged the other job's time too.
    scale = min(1.0, total / (sum(passes.values()) or 1.0))
    return Sample(values, {name: ms * scale for name, ms in passes.items() if ms > 0}, attempt.host)
