"""What checking, fingerprinting and reporting every pass adds to compiling ResNet-50.

A watched compile and a plain one share a core, so that both meet the same machine.
"""

import os
import statistics
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

from tvm.relax.frontend.onnx import from_onnx

from runners.probe import compiler
from runners.probe.adapters import tvm
from runners.probe.onnx_files import load_onnx
from runners.probe.protocol import Options
from runners.probe.trace import Trace
from tests.support.large_networks import save_resnet50
from tests.support.planting import plant_faults

ROUNDS = 5


def cpu_seconds(path, watched):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    model, trace = load_onnx(path), Trace(os.open(os.devnull, os.O_WRONLY))
    adapter = tvm.pick(None)(trace, "llvm")
    if not watched:
        adapter.close()
    began = time.process_time()
    adapter.compile(from_onnx(model), runnable=True)
    return time.process_time() - began


def one_round(path):
    with get_context("fork").Pool(2) as pool:
        return pool.starmap(cpu_seconds, [(path, True), (path, False)], chunksize=1)


if __name__ == "__main__":
    compiler.start(Options("compiler", adapter="tvm", warm_up="llvm"))
    with tempfile.TemporaryDirectory() as scratch:
        saved = save_resnet50(Path(scratch))
        rounds = [one_round(saved) for _ in range(ROUNDS)]
        caught = plant_faults(saved)
    for watched, plain in rounds:
        print(f"watched {watched:.2f} s, plain {plain:.2f} s")
    print(f"checking adds {statistics.median(a / b - 1 for a, b in rounds):.1%}")
    print(f"caught {sum(caught)} of {len(caught)} planted faults")
