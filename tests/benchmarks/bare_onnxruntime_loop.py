"""The floor on ONNX Runtime: fork, make a session and run it, and check and store nothing.

Its argument is a file with a line for each job: a model, a tab, and the case that has its inputs.
"""

import contextlib
import sys
from pathlib import Path

import onnxruntime

from tests.benchmarks.forking import on_every_core
from zoowatch_probe.formats.cases import read_facts, read_sets


def one(line):
    model, case = map(Path, line.split("\t"))
    with contextlib.suppress(Exception):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names, inputs = read_facts(case)["names"], read_sets(case)[0]["inputs"]
        session.run(None, dict(zip(names, inputs, strict=True)))
        return True
    return False


if __name__ == "__main__":
    listed = Path(sys.argv[1]).read_text().splitlines()
    one(listed[0])  # As zoowatch does: the first session registers every kernel.
    on_every_core(one, listed)
