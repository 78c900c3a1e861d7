"""A user's adapter for a made-up compiler of one-operator models. It loads far sooner than TVM.

Its IR is an operator's name, and is ill-formed with a `?` after it. Passes come from the pipeline.
"""

import numpy as np

from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.factories import find_factory
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.trace import Inspection

KERNELS = {"relu": lambda x: np.maximum(x, 0), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
KERNELS |= {name: getattr(np, name) for name in ("tanh", "exp", "abs", "sin")}
KERNELS |= {"neg": np.negative}


def inspection(module):
    return Inspection({"tiny": "Var x is not defined." if "?" in module else ""}, module, module)


class Tiny(Adapter):
    module = "numpy"
    pipelines = ("reckless",)
    reproducer = "tiny_repro.py.jinja"
    dissects = True
    prints_ir = True
    supports_blame = True

    @classmethod
    def trusted_checkers(cls):
        return ["tiny"]

    def accepts(self, pipeline):
        return pipeline["variant"] in (None, *self.pipelines)

    def load(self, model):
        (operator,) = read_facts(model.case)["operators"]
        with self.trace.running("Parse", lambda: inspection(operator.lower())):
            return operator.lower()

    def transform(self, module, pipeline):
        passes = [find_factory(step, np)() for step in pipeline["steps"]]
        passes += [reckless] if pipeline["variant"] else []
        self.trace.emit("facts", pipeline_passes=[each.__name__ for each in passes])
        for index, each in enumerate(passes):
            if index not in pipeline["omit"] and self.trace.snapshots.stopped_at is None:
                with self.trace.running(each.__name__, lambda: inspection(module)):  # noqa: B023
                    module = each(module)
        return module

    def compile(self, module, runnable):
        return KERNELS[module]

    def bind(self, compiled, inputs, names):
        return Program(lambda: [compiled(*inputs)])


def reckless(module):
    return "abs" if module == "relu" else module
