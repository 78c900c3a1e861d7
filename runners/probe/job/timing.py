"""Times a job's runs, alone or while the same job on another build shares the core."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Sequence

from zoowatch_probe.adapter import Program
from zoowatch_probe.protocol import File
from zoowatch_probe.trace import Trace

MOST_SAMPLES = 10
SAMPLING_SECONDS = 0.2
_SECONDS = 0.3


def sample_calls(program: Program) -> list[float]:
    """The ms of each of a few calls."""
    if program.measure:
        return program.measure()
    samples: list[float] = []
    while len(samples) < MOST_SAMPLES and sum(samples) < SAMPLING_SECONDS * 1000:
        began = time.perf_counter()
        program.call()
        samples.append((time.perf_counter() - began) * 1000)
    return samples


def time_calls(program: Program, trace: Trace, ready_files: Sequence[File]) -> list[float]:
    """The wall and the CPU ms of one call. Each job makes its file when it is ready."""
    if program.measure:
        return [statistics.median(program.measure())] * 2
    program.call()
    if ready_files:
        Path(ready_files[0]).touch()
    while not all(Path(file).exists() for file in ready_files):
        time.sleep(0.001)
    began, end, calls, batch = trace.clock(), time.perf_counter() + _SECONDS, 0, 1
    while not calls or time.perf_counter() < end:
        for _ in range(batch):
            program.call()
        calls += batch
        batch = max(1, calls // 8)
    return [(now - then) * 1000 / calls for now, then in zip(trace.clock(), began)]
