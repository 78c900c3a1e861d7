"""What recording a job's files and functions adds to its stages on TVM. Takes a Python's version.

A probe that records and one that does not share a core, so that both meet the same machine.
"""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep.job_requests import job_request
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch_probe.protocol import Variation

SPEC = "tvm@0.27.0.post1"
ROUNDS = 21


def one_operator(g):
    return [g.op("Relu", g.input("x", [4, 4]))]


def forty_operators(g):
    x = g.input("x", [8, 8])
    for _ in range(20):
        x = g.op("Softmax", g.op("MatMul", x, x))
    return [x]


def main(jobs):
    resolved = jobs.resolve(SPEC)
    interpreter = resolved.source.realize()
    (package,) = Path(interpreter.python).parents[1].glob("lib/*/site-packages/tvm")
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    probes = [
        jobs.enter_context(
            Probe(launch_of(resolved.compiler, replace(interpreter, checkout=c), True))
        )
        for c in (package, None)
    ]
    for build in (one_operator, forty_operators):
        job = jobs.job(jobs.model(build), SPEC)
        request = job_request(job, resolved, Variation())

        def cpu_ms(probe, request=request):
            limits = request.timeout, request.memory
            transcript = probe.ask(request.for_probe, *limits)
            attempt = attempt_from("", transcript, *limits, resolved.pass_rules)
            assert attempt.outcome == "pass", attempt.message
            return sum(stage["cpu_ms"] for stage in attempt.stages)

        with ThreadPoolExecutor(2) as pool:
            rounds = [tuple(pool.map(cpu_ms, probes)) for _ in range(ROUNDS)]
        low, middle, high = statistics.quantiles(a / b - 1 for a, b in rounds)
        print(f"{build.__name__}: recording adds {middle:.1%} (quartiles {low:.1%} and {high:.1%})")


if __name__ == "__main__":
    config = Config(compilers={"tvm": CompilerSettings(python=(sys.argv[1:] or [None])[0])})
    with tempfile.TemporaryDirectory() as scratch, DirectJobs(Path(scratch), config) as direct:
        main(direct)
