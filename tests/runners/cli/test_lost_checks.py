"""A comparison is not clean where the new build was checked less than the plain path checks it."""

import pytest

from tests.support import models

pytestmark = pytest.mark.probe

ADAPTER = """
    import os
    import numpy as np
    from zoowatch_probe.adapter import Adapter, Program

    FAULT = os.environ.get("FAULT")

    class Toy(Adapter):
        module = "numpy"
        baseline_is_unoptimised = True

        @classmethod
        def trusted_checkers(cls): return [] if FAULT == "checker" else ["toy"]
        def why_inexact(self): return "it saturates" if FAULT == "saturates" else None
        def load(self, model): return np.abs if b"Abs" in model.path.read_bytes() else np.negative
        def compile(self, kernel, runnable): return kernel
        def bind(self, kernel, inputs, names):
            return Program(lambda: self.baseline(kernel, inputs, names))
        def baseline(self, kernel, inputs, names):
            return [kernel(*inputs) + (FAULT in ("saturates", kernel.__name__))]
"""


def compare(project, fault, on_old, on_new):
    project.write("toy.py", ADAPTER)
    for operator in ("Abs", "Neg"):
        path = project.folder / f"{operator.lower()}.onnx"
        models.save(path, lambda g, operator=operator: [g.op(operator, g.input("x", [2, 8]))])
    project.write(
        "zoowatch.toml",
        f"""
        compilers.old.runner = "toy.py:Toy"
        compilers.new = {{ runner = "toy.py:Toy", env.FAULT = "{fault}" }}
        """,
    )
    project.run(*on_old, "--build", "old@installed")
    project.run(*on_new, "--build", "new@installed")
    return project.json("diff", "old@installed", "new@installed", expect=3)["untested"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("checker", "its toy checker did not pass the self-test"),
        ("saturates", "Values were compared only with this build's unoptimised run"),
    ],
)
def test_a_check_that_only_the_old_build_had_leaves_no_verdict(project, fault, reason):
    (job,) = compare(project, fault, ["abs.onnx"], ["abs.onnx"])
    assert (job["model"], job["outcome"]) == ("abs", "pass")
    assert reason in job["message"]


def test_a_failure_that_was_never_tried_on_the_old_build_leaves_no_verdict(project):
    (job,) = compare(project, "negative", ["abs.onnx"], ["abs.onnx", "neg.onnx"])
    assert (job["model"], job["outcome"]) == ("neg", "mismatch")
    project.run("neg.onnx", "--build", "old@installed")
    project.zoowatch("diff", "old@installed", "new@installed", expect=1)
