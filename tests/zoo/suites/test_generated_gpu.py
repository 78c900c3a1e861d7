"""The generated-gpu suite, and the targets of a model that is meant for a GPU."""

import onnx
import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.reduce.reduction import as_result
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.suites.generated_gpu.suite import generate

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
def test_a_kernel_that_is_left_to_the_host_is_a_regression(tmp_path):
    (tmp_path / "unscheduled.py").write_text(UNSCHEDULED)
    runner = CompilerSettings(runner=f"{tmp_path}/unscheduled.py:Unscheduled")
    with DirectJobs(tmp_path, Config(compilers={"bad": runner})) as jobs:
        model = jobs.model(models.two_layers, run=False)
        good = jobs.run(model, TVM, "cuda")
        bad = jobs.run(model, "bad@installed", "cuda")
    assert (good.outcome, good.fallbacks) == ("pass", {})
    assert bad.outcome == "pass" and "TVM made no GPU code for" in bad.message
    blank = Result(model.name, TVM, "default", "cuda", "pass")
    (change,) = changes_between(as_result(good, blank), as_result(bad, blank))
    assert (change.direction, change.kind) == ("regression", "fallbacks")
