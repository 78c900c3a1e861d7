"""What checking, fingerprinting and reporting every pass adds to compiling ResNet-50.

A watched compile and a plain one share a core, so that both meet the same machine.
"""

import os
import statistics
import tempfile
import time
from collections import Counter
from multiprocessing import get_context
from pathlib import Path

from tests.support.large_networks import save_resnet50
from tests.support.planting import plant_faults
from zoowatch_probe.adapter import ModelFile
from zoowatch_probe.adapters import tvm
from zoowatch_probe.adapters.tvm.base_adapter import TvmAdapter
from zoowatch_probe.adapters.tvm.relax import checks
from zoowatch_probe.adapters.tvm.trusted_checkers import hash_of
from zoowatch_probe.job import service
from zoowatch_probe.protocol import Options
from zoowatch_probe.trace import Trace

ROUNDS = 5


def timed(function, part, seconds):
    def call(*arguments):
        began = time.process_time()
        try:
            return function(*arguments)
        finally:
            seconds[part] += time.process_time() - began

    return call


def time_parts(seconds):
    """Of the inspectors made from now on, in this process."""
    plain = checks.Functions

    def with_clocks(checker, by_hash, hasher=hash_of):
        ir = "TIR" if by_hash else "Relax"
        check = timed(checker, f"{ir} checker", seconds)
        return plain(check, by_hash, timed(hasher, f"{ir} hashes", seconds))

    checks.Functions = with_clocks
    TvmAdapter._types_in = timed(TvmAdapter._types_in, "static shapes", seconds)


def cpu_seconds(path, watched):
    seconds = Counter()
    time_parts(seconds)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    trace = Trace(os.open(os.devnull, os.O_WRONLY))
    trace.inspecting = watched
    adapter = tvm.pick(None)(trace, "llvm")
    if not watched:
        adapter.close()
    began = time.process_time()
    adapter.compile(adapter.load(ModelFile("onnx", path, {})), runnable=True)
    return {"all": time.process_time() - began, **seconds}


def one_round(path):
    with get_context("fork").Pool(2) as pool:
        return pool.starmap(cpu_seconds, [(path, True), (path, False)], chunksize=1)


if __name__ == "__main__":
    service.start(Options("job.service", adapter="tvm", warm_up="llvm"))
    with tempfile.TemporaryDirectory() as scratch:
        saved = save_resnet50(Path(scratch))
        rounds = [one_round(saved) for _ in range(ROUNDS)]
        caught = plant_faults(saved)
    for watched, plain in rounds:
        print(f"watched {watched['all']:.2f} s, plain {plain['all']:.2f} s")
    print(f"checking adds {statistics.median(a['all'] / b['all'] - 1 for a, b in rounds):.1%}")
    for part in sorted(rounds[0][0].keys() - {"all"}):
        print(f"  {part}: {statistics.median(a[part] / b['all'] for a, b in rounds):.1%}")
    print(f"caught {sum(caught)} of {len(caught)} planted faults")
