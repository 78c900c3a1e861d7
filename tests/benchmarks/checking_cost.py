"""What the checks and fingerprints after every pass add to compiling ResNet-50."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from runners.probe import compiler
from runners.probe.adapter import ModelFile
from runners.probe.adapters import tvm
from runners.probe.trace import Trace
from tests.support.large_networks import save_resnet50

ROUNDS = 3


class Watched(Trace):
    """Adds up the CPU time of all that is done between passes."""

    spent = 0.0

    def _timed(self, method, *arguments):
        began = time.process_time()
        method(*arguments)
        self.spent += time.process_time() - began

    def begin_pass(self, *arguments):
        self._timed(super().begin_pass, *arguments)

    def end_pass(self, *arguments):
        self._timed(super().end_pass, *arguments)

    def imported(self, *arguments):
        self._timed(super().imported, *arguments)


def one_round(path):
    trace = Watched(os.open(os.devnull, os.O_WRONLY))
    adapter = tvm.pick(None)(trace, "llvm")
    began = trace.clock()[1]
    adapter.compile(adapter.load(ModelFile("onnx", path, {})), runnable=True)
    adapter.close()
    return trace.spent, trace.clock()[1] - began


if __name__ == "__main__":
    compiler.start({"adapter": "tvm", "warm_up": True, "target": "llvm"})
    with tempfile.TemporaryDirectory() as scratch:
        model = save_resnet50(Path(scratch))
        checks, compiling = map(
            statistics.median, zip(*(one_round(model) for _ in range(ROUNDS)), strict=True)
        )
    print(f"checks {checks:.2f} s, compile {compiling:.2f} s: {checks / compiling:.1%}")
