"""Real TVM's code for GPUs goes through the vendors' real compilers."""

import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from tests.support.project import system_program

pytestmark = [pytest.mark.probe, pytest.mark.index]

GOOD, BAD = "tvm@installed", "bad@installed"
CONFIG = """
[compilers.bad]
runner = "tvm"
env.HAS_A_TYPO = "1"

[pipelines.planting]
passes = ["planting.py:plant"]
"""
# It has TVM's own code generator leave out a semicolon, on the build with that variable.
PLANTING = """
import os
import tvm

def plant(module):
    if "HAS_A_TYPO" in os.environ:
        spoil = lambda code, target: "".join(code.rsplit(";", 1))
        tvm.register_global_func("tvm_callback_cuda_postproc", spoil, override=True)
    return module
"""


def relu(g):
    return [g.op("Relu", g.input("x", [64, 64]))]


def test_a_syntax_error_in_cuda_is_an_error_in_nvrtc_and_the_reproducer_shows_it(project):
    project.write("zoowatch.toml", CONFIG)
    project.write("planting.py", PLANTING)
    models.save(project.folder / "relu.onnx", relu)
    job = ["relu.onnx", "--pipeline", "planting", "--target", "cuda"]
    found = project.json("reduce", *job, "--good", GOOD, "--bad", BAD, "--out", "bundle")
    assert (found["kind"], found["pass"], found["reproduces"]) == ("error", "nvrtc", True)
    assert 'error: expected a ";"' in found["message"]
    assert "nvidia-cuda-nvrtc==" in (project.folder / "bundle/requirements-bad.txt").read_text()
    assert "__global__" in (project.folder / "bundle/report.md").read_text()

    good = project.json("show", "relu", "--build", GOOD, "--pipeline", "planting")
    assert (good["outcome"], good["gpu_code_compiled"]) == ("pass", True)
    assert "accepts its GPU code for sm_90" in good["message"]
    last = good["passes"][-1]
    assert (last["name"], last["stage"], last["verdict"]) == ("nvrtc", "codegen", "ok")
    assert last["wall_ms"] > 10


@pytest.mark.system
def test_each_target_meets_its_tool_or_says_that_it_has_none(tmp_path):
    system_program("clang")
    with DirectJobs(tmp_path) as jobs:
        model = jobs.model(relu, run=False)
        seen = {}
        for target in ("opencl", "nvptx", "hip", "metal"):
            attempt = jobs.run(model, GOOD, target)
            assert attempt.outcome == "pass", attempt.message
            seen[target] = attempt.checkers, attempt.cause
            assert target != "hip" or "gfx942" in attempt.message
    assert seen == {
        "opencl": (["clang"], None),
        "nvptx": (["ptxas"], None),
        "hip": ([], None),
        "metal": ([], "gpu-code-not-compiled"),
    }
