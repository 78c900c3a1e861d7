"""What a node does to time one job on two builds. Like `cluster.jobs`, it imports little.

A shared machine's speed drifts by a tenth from one second to the next, which drowns a comparison
of runs in turn. So both jobs run at once on one core: the kernel alternates them every few
milliseconds, they meet the same machine, and each is charged only its own time.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.jobs import JobRequest, probe_for
from zoowatch.runners.cluster.probes import machine
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Probe
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN, Sample
from zoowatch.zoo.support.errors import Transient, Untestable
from zoowatch_probe.protocol import Facts, Timed


class TimedJob(NamedTuple):
    requests: tuple[JobRequest, JobRequest]
    rounds: int
    runs: bool  # whether the compiled model is timed too
    first: int  # which side starts the first round


def time_in_pairs(
    builds: tuple[UsableBuild, UsableBuild], job: TimedJob
) -> Iterator[tuple[Sample, Sample]]:
    with machine(alone=True):
        for number in range(job.rounds):
            sides = zip(builds, job.requests, strict=True)
            probes = [probe_for(build, request.requires) for build, request in sides]
            yield _round(probes, job, (job.first + number) % 2)


def _round(probes: list[Probe], job: TimedJob, first: int) -> tuple[Sample, Sample]:
    # A device would serve the two in turn, and charge each the other's time.
    together = not (job.requests[0].demand.needs_a_device or job.requests[0].for_probe.board)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1 + together) as pool:

        def run(side: int) -> Sample:
            request, files = job.requests[side], [Path(folder, str(n)) for n in (side, 1 - side)]
            timing = Timed(max(os.sched_getaffinity(0)), job.runs, files[: 1 + together])
            timed, memory = replace(request.for_probe, timing=timing), request.memory
            try:
                transcript = probes[side].ask(timed, 3 * request.timeout, memory)
            finally:
                files[0].touch()  # The other may be waiting for it.
            attempt = attempt_from(request.key, transcript, request.timeout, memory, PassRules())
            facts = (each for each in transcript.events if isinstance(each, Facts))
            by_cpu = together and any((each.threads or 1) > 1 for each in facts)
            if attempt.outcome != Outcome.PASS:
                kind = Transient if attempt.outcome == Outcome.UNTESTED else Untestable
                said = f"On the {('older', 'newer')[side]} build it ended as {attempt.outcome}."
                raise kind(f"{said} {attempt.message or ''}".strip(), attempt.log or "")
            return replace(_sample(attempt, by_cpu), loaded=probes[side].resident() / 2**20)

        futures = {side: pool.submit(run, side) for side in (first, 1 - first)}
        return futures[0].result(), futures[1].result()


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
