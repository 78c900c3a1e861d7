"""The generated-gpu suite, and the targets of a model that is meant for a GPU."""

import runpy
from pathlib import Path

import onnx
import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.sweep.plan import JobSelection, jobs_on
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.config.pipelines import Pipeline
from zoowatch.zoo.records.results import Result, as_result
from zoowatch.zoo.suites.generated_gpu.suite import generate
from zoowatch_probe import adapters

TVM = "tvm@installed"
GPUS = ["apple/m2-gpu", "nvidia/nvidia-a100"]


def test_every_model_is_valid_small_and_unlike_the_others(tmp_path):
    settings = generate(tmp_path)
    contents = {name: (tmp_path / f"{name}.onnx").read_bytes() for name in settings}
    assert len(set(contents.values())) == len(contents) > 150
    assert max(map(len, contents.values())) < 4000
    for name, content in contents.items():
        onnx.checker.check_model(content, full_check=True)
        assert settings[name]["dynamic"] or "symbolic" not in name


@pytest.mark.probe
@pytest.mark.index
def test_each_model_keeps_to_its_own_targets_unless_one_is_named(project):
    def jobs():
        rows = project.sql("SELECT model, target, outcome, goal FROM results ORDER BY ALL")
        return [tuple(row.values()) for row in rows]

    project.json("run", "generated-gpu:gpu.movement", "generated:Relu", "--build", TVM)
    on_gpus = [("gpu.movement", target, "pass", "codegen") for target in GPUS]
    assert jobs() == [("Relu", "llvm", "pass", "compare"), *on_gpus]
    scheduled = project.sql("FROM passes WHERE name = 'ApplyDefaultSchedule' AND changed")
    assert sorted(row["target"] for row in scheduled) == GPUS

    project.json("run", "generated-gpu:gpu.movement", "--build", TVM, "--target", "llvm")
    assert ("gpu.movement", "llvm", "pass", "codegen") in jobs()


@pytest.mark.probe
def test_a_model_that_is_run_keeps_the_one_target_on_which_its_values_are_checked(tmp_path):
    with DirectJobs(tmp_path) as direct:
        model = direct.model(models.two_layers, gpu=True)
        jobs = jobs_on(direct.resolve(TVM), [model], [Pipeline("own")], JobSelection(), Config())
    assert sorted(job.target for job in jobs) == sorted([*GPUS, "llvm"])


# A build whose schedules match nothing, so that no kernel starts threads.
UNSCHEDULED = """
from tvm.s_tir.dlight import gpu
from zoowatch_probe.adapters.tvm.relax.adapter import RelaxAdapter

for rule in (gpu.Matmul, gpu.GEMV, gpu.Reduction, gpu.GeneralReduction, gpu.Fallback):
    rule.apply = lambda *arguments: None

class Unscheduled(RelaxAdapter):
    module = "tvm"
    targets = ("llvm",)
"""


@pytest.mark.probe
@pytest.mark.index
def test_a_kernel_that_is_left_to_the_host_is_a_regression(tmp_path):
    (tmp_path / "unscheduled.py").write_text(UNSCHEDULED)
    runner = CompilerSettings(runner=f"{tmp_path}/unscheduled.py:Unscheduled")
    with DirectJobs(tmp_path, Config(compilers={"bad": runner})) as jobs:
        model = jobs.model(models.two_layers, run=False)
        good = jobs.run(model, TVM, "cuda")
        bad = jobs.run(model, "bad@installed", "cuda")
    assert (good.outcome, good.fallbacks) == ("pass", {})
    assert bad.outcome == "pass" and "TVM left work of" in bad.message
    blank = Result(model.name, TVM, "default", "cuda", "pass")
    (change,) = changes_between(as_result(good, blank), as_result(bad, blank))
    assert (change.direction, change.kind) == ("regression", "fallbacks")


KERNEL = """
def main(A: T.Buffer((64,), "float32"), b: T.handle):
    B = T.match_buffer(b, (64,))
    counter[0] = 0
    for i in T.thread_binding(64, thread="threadIdx.x"):
        B[i] = A[i]
"""


@pytest.mark.parametrize(
    ("rest", "is_on_host"),
    [
        ("", False),
        ("for i in range(64):\n        B[i] = 0", True),
        ("if n > 0:\n        pass\n    else:\n        counter[0] = A[0]", True),
        ('with T.launch_thread("blockIdx.x", 64) as i:\n        B[i] = 0', False),
        ('i = T.launch_thread("blockIdx.x", 64)\n    B[i] = 0', False),
    ],
)
def test_any_work_outside_the_threads_counts(rest, is_on_host):
    # Its package imports TVM, which this file does not need.
    rules = runpy.run_path(Path(adapters.__file__).parent / "tvm/relax/unscheduled.py")
    assert rules["_works_on_host"](f"{KERNEL}    {rest}") == is_on_host
