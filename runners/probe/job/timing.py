"""Times a job's runs, alone or while the same job on another build shares the core."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Any, Callable, Sequence

from zoowatch_probe.adapter import Program
from zoowatch_probe.protocol import File
from zoowatch_probe.trace import Trace

MOST_SAMPLES = 10
SAMPLING_SECONDS = 0.2
_TIMING_SECONDS = 0.3


def sample_calls(program: Program, look_at: Callable[[int, Any], None]) -> list[float]:
    """Call `program` a few more times, and return the ms that each call took.

    `look_at` gets the number of each call, which is 2 for the first of these, and its result.
    """
    if program.measure:
        return program.measure()
    samples: list[float] = []
    while len(samples) < MOST_SAMPLES and sum(samples) < SAMPLING_SECONDS * 1000:
        began = time.perf_counter()
        result = program.call()
        samples.append((time.perf_counter() - began) * 1000)
        look_at(len(samples) + 1, result)
    return samples


def time_calls(program: Program, trace: Trace, ready_files: Sequence[File]) -> list[float]:
    """Return the wall and the CPU ms of one call of `program`, by the clock of `trace`.

    Jobs that are timed together start together. This one makes the first of `ready_files`, and
    waits for the others.
    """
    if program.measure:
        return [statistics.median(program.measure())] * 2
    program.call()
    if ready_files:
        Path(ready_files[0]).touch()
    while not all(Path(file).exists() for file in ready_files):
        time.sleep(0.001)
    began = trace.clock()
    deadline = time.perf_counter() + _TIMING_SECONDS
    calls = 0
    batch = 1
    while not calls or time.perf_counter() < deadline:
        for _ in range(batch):
            program.call()
        calls += batch
        batch = max(1, calls // 8)
    return [(now - then) * 1000 / calls for now, then in zip(trace.clock(), began)]
