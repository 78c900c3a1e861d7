"""What a node does to time one job on two builds. Like `cluster.jobs`, it imports little.

A shared machine's speed drifts by a tenth from one second to the next, which drowns a comparison
of runs in turn. So both jobs run at once on one core: the kernel alternates them every few
milliseconds, they meet the same machine, and each is charged only its own time. That
includes its own waits, unless the compiler runs threads: then only CPU time can be told apart.

The pages of their libraries count in neither time nor memory. The probe's `mapped_files` says why.
A program that the job starts still takes its own page faults.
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
from zoowatch.runners.cluster.jobs import JobRequest, probe_for, with_files_beside
from zoowatch.runners.cluster.probes import machine
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Probe
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.outcomes import COMPILING, Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN, Sample
from zoowatch.zoo.support.errors import Transient, Untestable
from zoowatch_probe.protocol import Facts, ResidentFiles, Timed


class TimedJob(NamedTuple):
    requests: tuple[JobRequest, JobRequest]
    rounds: int
    runs: bool  # whether the compiled model is timed too
    first: int  # which side starts the first round


def time_in_pairs(
    builds: tuple[UsableBuild, UsableBuild], job: TimedJob
) -> Iterator[tuple[Sample, Sample]]:
    """Yield the two builds' samples for each round of `job`. They take turns to start first."""
    with machine(alone=True), builds[0].source.in_use(), builds[1].source.in_use():
        for number in range(job.rounds):
            sides = zip(builds, job.requests, strict=True)
            probes = [probe_for(build, request, builds=2) for build, request in sides]
            yield _round(probes, job, first=(job.first + number) % 2)


def _round(probes: list[Probe], job: TimedJob, first: int) -> tuple[Sample, Sample]:
    # A device would serve the two in turn, and charge each the other's time.
    together = not (job.requests[0].demand.needs_a_device or job.requests[0].for_probe.board)
    threads = 2 if together else 1
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(threads) as pool:
        futures = {}
        for side in (first, 1 - first):
            futures[side] = pool.submit(_time_side, probes[side], job, side, together, Path(folder))
        return futures[0].result(), futures[1].result()


def _time_side(probe: Probe, job: TimedJob, side: int, together: bool, folder: Path) -> Sample:
    """Time `job` on one `side`. Sides that run `together` keep step by files in `folder`."""
    request = job.requests[side]
    own_file = folder / str(side)
    files = [own_file]
    if together:
        files.append(folder / str(1 - side))
    core = max(os.sched_getaffinity(0))
    timing = Timed(core, job.runs, files)
    timed = replace(with_files_beside(request.for_probe), timing=timing, hashes_import=False)
    # The job maps its libraries whole, which must not take it over its limit.
    memory_limit = request.memory + probe.memory_use().address_space
    try:
        transcript = probe.ask(timed, 3 * request.timeout, memory_limit)
    finally:
        own_file.touch()  # The other may be waiting for it.

    attempt = attempt_from(request.key, transcript, request.timeout, request.memory, PassRules())
    if attempt.outcome != Outcome.PASS:
        kind = Transient if attempt.outcome == Outcome.UNTESTED else Untestable
        said = f"On the {('older', 'newer')[side]} build it ended as {attempt.outcome}."
        raise kind(f"{said} {attempt.message or ''}".strip(), attempt.log or "")
    facts = [event for event in transcript.events if isinstance(event, Facts)]
    has_threads = any((fact.threads or 1) > 1 for fact in facts)
    files_at_end = transcript.last(ResidentFiles)
    allocated = transcript.peak_memory - (files_at_end.size if files_at_end else 0)
    sample = _sample(attempt, allocated, by_cpu=together and has_threads)
    return replace(sample, loaded=probe.memory_use().allocated / 2**20)


def _sample(attempt: Attempt, allocated: int, by_cpu: bool) -> Sample:
    """Read the times of `attempt`, from its CPU clock if `by_cpu`, and else from its wall clock.

    The wall clock stood still while the job waited for the core, if it had only one thread.
    `allocated` is its peak memory in bytes.
    """
    compile_ms = 0.0
    for stage in attempt.stages:
        if stage["name"] in COMPILING:
            compile_ms += (stage["cpu_ms"] if by_cpu else stage["wall_ms"]) or 0.0
    values = {COMPILE: compile_ms, MEMORY: allocated / 2**20}
    if attempt.latencies_ms:
        values[RUN] = attempt.latencies_ms[by_cpu]

    self_times = _self_times(attempt)
    # Passes that come from a log were charged the other job's time too.
    scale = min(1.0, compile_ms / (sum(self_times.values()) or 1.0))
    passes = {name: ms * scale for name, ms in self_times.items() if ms > 0}
    return Sample(values, passes, attempt.host)


def _self_times(attempt: Attempt) -> dict[str, float]:
    """Return the ms that each pass took while compiling, without the passes inside it."""
    times: dict[str, float] = defaultdict(float)
    for run in attempt.passes:
        if run.stage == "run":
            continue
        ms = run.wall_ms or 0.0
        times[str(short_name(run.name))] += ms
        if run.parent is not None:
            times[str(short_name(attempt.passes[run.parent].name))] -= ms
    return times
