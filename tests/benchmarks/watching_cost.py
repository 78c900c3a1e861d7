"""What timing and checking every pass adds to compiling a small CNN, on IREE and torch.compile.

Watched and plain jobs take turns. Both only compile. The cost is all the CPU time by which they
differ: in the compiler, in the job's process, and in the worker that reads the events.
"""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from runners.probe.generators.float_networks import cnn
from runners.probe.protocol import Timed, Variation
from runners.sweep.job_requests import job_request
from tests.support.direct_jobs import DirectJobs
from zoo.config import ModelSettings
from zoo.models.model import Source

IREE, TORCH = "iree@3.13.0", "torch@2.13.0"
ROUNDS = 15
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
    return time.process_time() + sum(sum(probe.cpu_times()[:4]) for probe in probes)


def measured(jobs, request, spec):
    began = cpu_seconds()
    attempt = jobs.attempt(request, spec)
    assert attempt.outcome == "pass", attempt.message
    return cpu_seconds() - began, attempt


def report(jobs, model, spec):
    watched = job_request(jobs.job(model, spec), jobs.resolve(spec), Variation())
    plain = replace(watched, for_probe=replace(watched.for_probe, timing=Timed(runs=False)))
    runs = len(measured(jobs, watched, spec)[1].passes)
    compiles, shares = [], []
    for _ in range(ROUNDS):
        (more, _), (less, attempt) = measured(jobs, watched, spec), measured(jobs, plain, spec)
        compiles.append(sum(stage["cpu_ms"] for stage in attempt.stages) / 1000)
        shares.append((more - less) / compiles[-1])
    low, middle, high = statistics.quantiles(shares)
    print(
        f"{spec}: {runs} pass runs, {statistics.median(compiles):.2f} s plain, "
        f"watching adds {middle:.1%} (quartiles {low:.1%} and {high:.1%})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, DirectJobs(Path(scratch), warm_up=True) as jobs:
        report(jobs, jobs.model(cnn, run=False), IREE)
        (path := Path(scratch, "net.py")).write_text(BUILDER)
        settings = ModelSettings(builder="net.py:make", run=False)
        python = jobs.resolve(TORCH).source.realize().python
        report(jobs, jobs.prepared(Source("net", path, [], settings), python), TORCH)
