"""What timing and checking every pass adds to compiling a small CNN, on IREE and torch.compile.

A watched job and a plain one share a core, and only compile. The cost is all the CPU time by which
they differ: in the compiler, in the job's process, and in the worker that reads the events.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from multiprocessing import Manager, Pool
from pathlib import Path

import numpy as np
import psutil

from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.sweep.job_requests import job_request
from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.suites.float_networks import cnn
from zoowatch_probe.protocol import Timed, Variation

IREE, TORCH = "iree@3.13.0", "torch@2.13.0"
ROUNDS = 9
# The same network as `cnn`.
BUILDER = """
import torch
from torch import nn

def make():
    layers = [
        *(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(128, 10), nn.Softmax(1)),
    ]
    return nn.Sequential(*layers), (torch.randn(1, 3, 16, 16),)
"""


def cpu_seconds():
    """Of this process, and of its probes with the jobs that they have waited for."""
    probes = psutil.Process().children()
    return time.process_time(), sum(sum(probe.cpu_times()[:4]) for probe in probes)


def model_for(spec, jobs):
    if spec.startswith("iree"):
        return jobs.model(cnn, run=False)
    (path := jobs.folder / "net.py").write_text(BUILDER)
    source = Source("net", path, [], ModelSettings(builder="net.py:make", run=False))
    return jobs.prepared(source, jobs.resolve(spec).source.realize().python)


def rounds(spec, is_watched, together):
    """For each: the CPU seconds of the worker, of the job, and of its stages alone."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch, DirectJobs(Path(scratch), warm_up=True) as jobs:
        request = job_request(
            jobs.job(model_for(spec, jobs), spec), jobs.resolve(spec), Variation()
        )
        timing = None if is_watched else Timed(runs=False)
        request = replace(request, for_probe=replace(request.for_probe, timing=timing))
        seconds = []
        for _ in range(1 + ROUNDS):
            together.wait(timeout=1800)
            began, attempt = cpu_seconds(), jobs.attempt(request, spec)
            assert attempt.outcome == "pass", attempt.message
            stages = sum(stage["cpu_ms"] for stage in attempt.stages) / 1000
            seconds.append([*np.subtract(cpu_seconds(), began), stages])
    return np.array(seconds[1:])  # The first one starts the probe.


if __name__ == "__main__":
    for spec in sys.argv[1:] or (IREE, TORCH):
        with Manager() as manager, Pool(2) as pool:
            together = manager.Barrier(2)
            sides = [(spec, True, together), (spec, False, together)]
            watched, plain = pool.starmap(rounds, sides, chunksize=1)
        worker, job, _ = ((watched - plain) / plain[:, 2:]).T
        low, middle, high = np.quantile(worker + job, [0.25, 0.5, 0.75])
        print(
            f"{spec}: {np.median(plain[:, 2]):.2f} s plain; watching adds {middle:.1%} "
            f"(quartiles {low:.1%} and {high:.1%}), of which {np.median(worker):.1%} in the worker"
        )
