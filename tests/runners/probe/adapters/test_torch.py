"""torch.compile, on a real release, with planted passes and a planted graph break."""

import numpy as np
import pytest

from tests.support.project import SharedProject
from zoowatch.runners.cluster import stream
from zoowatch.zoo.suites.generated_torch.graphs.suite import builders

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.long]

TORCH = "torch@2.13.0"
NET = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(8, 4)

    def forward(self, x):
        return torch.tanh(self.dense(x).relu() * 2) + 1

def make():
    return Net(), (torch.randn(2, 8),)

class Streaming(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(64))
        self.register_buffer("total", torch.zeros(64))

    def forward(self, x):
        half = (x + self.last + self.total).half()
        self.last.copy_(x)
        self.total = self.total + x
        return ((half * 3.3 + 0.7) * half - half.exp()).float()

def streaming():
    return Streaming(), (torch.randn(64),)

def from_folder(folder):
    net = Net()
    net.dense.bias.data.fill_(float(open(f"{folder}/bias.txt").read()))
    return net, (torch.randn(2, 8),)

def brain_float():
    return Net().bfloat16(), (torch.randn(2, 8).bfloat16(),)
"""
PASSES = """
import torch

def _tanh(graph):
    return next(node for node in graph.nodes if node.target is torch.ops.aten.tanh.default)

def idle(graph):
    pass

def narrow(graph):
    node = _tanh(graph)
    node.target = torch.ops.prims.convert_element_type.default
    node.args = (node.args[0], torch.float16)

def swap(graph):
    _tanh(graph).target = torch.ops.aten.sin.default

def vendor(module, inputs):
    return lambda *given: [each + 1 for each in module(*given)]

def slightly(module, inputs):
    return lambda *given: [each * 1.02 for each in module(*given)]

def raising(module, inputs):
    return lambda *given: 1 / 0

def copying(module, inputs):
    return lambda *given: module(*[each.clone() for each in given])
"""
SMALL = """
import sys
import torch

if cpp := sys.modules.get("torch._inductor.codegen.cpp"):  # As a release would with a bad template.
    cpp.CppVecOverrides.cosh = staticmethod(lambda x: f"undeclared({x})")

class Small(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)

def _builder(function):
    return lambda: (Small(function), (torch.randn(64),))

sine, root, broken = map(_builder, [torch.sin, lambda x: x.abs().sqrt(), torch.cosh])
"""
SMALL_CONFIG = """
models.sine = { builder = "small/small.py:sine", batch = true }
models.root = { builder = "small/small.py:root", batch = true }
models.broken = { builder = "small/small.py:broken", batch = true }
pipelines.unknown.flags = ["no_such_setting=1"]

[models.wrong]
builder = "small/small.py:sine"
batch = true
inputs.input0 = "ones.npy"
outputs = ["ones.npy"]
"""
CONFIG = """
models.net.builder = "net.py:make"
pipelines.narrow.passes = ["planted.py:idle", "planted.py:narrow"]
pipelines.swap.passes = ["planted.py:swap", "planted.py:idle"]
pipelines.vendor.passes = ["planted.py:vendor"]
pipelines.slightly.passes = ["planted.py:slightly"]
pipelines.unknown.flags = ["no_such_setting=1"]
pipelines.erasing.flags = ["freezing=true", "freezing_discard_parameters=true"]
pipelines.raising.passes = ["planted.py:raising"]
models.streaming.builder = "net.py:streaming"
models.brain_float.builder = "net.py:brain_float"
models.from_folder = { builder = "net.py:from_folder", checkpoint = "saved" }
models.compiled_only = { builder = "net.py:make", run = false }
"""


@pytest.fixture(scope="module")
def torch(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("torch"))
    for name, text in [("net.py", NET), ("planted.py", PASSES), ("zoowatch.toml", CONFIG)]:
        project.write(name, text)
    project.write("saved/bias.txt", "0.5")
    names = ["default", "aot_eager", "narrow", "swap", "vendor", "unknown", "erasing"]
    pipelines = [f"--pipeline={name}" for name in names]
    project.results = project.run("net", "--build", TORCH, *pipelines, by="pipeline")
    return project


def outcome_and_pass(project, pipeline):
    return project.results[pipeline]["outcome"], project.results[pipeline]["pass"]


@pytest.mark.system
def test_it_conforms(torch):
    (checks,) = torch.json("conform", TORCH).values()
    assert len(checks) >= 5 and all(each["holds"] for each in checks)


@pytest.mark.system
def test_every_stage_is_timed_and_the_typed_graphs_are_checked(torch):
    assert outcome_and_pass(torch, "default") == ("pass", None)
    runs = torch.sql("FROM passes WHERE model = 'net' AND pipeline = 'default'")
    timed = {run["name"] for run in runs if run["self_cpu_ms"] > 0}
    assert {"Dynamo", "AOTAutograd", "lowering", "codegen", "C++ compile"} <= timed
    verdicts = {run["verdict"] for run in runs if run["name"].startswith("post_grad/")}
    assert verdicts == {"ok"}


@pytest.mark.system
def test_no_job_finds_the_code_that_another_has_compiled(torch):
    torch.run("net", "--build", TORCH, "--pipeline", "default", "--rerun")
    assert {"lowering", "C++ compile"} <= {
        run["name"] for run in torch.json("show", "net", "--pipeline", "default")["passes"]
    }


@pytest.mark.system
def test_a_pass_that_changes_a_dtype_is_ill_typed_and_has_a_reproducer(torch):
    assert outcome_and_pass(torch, "narrow") == ("ill-typed", "narrow")
    assert "float16" in torch.results["narrow"]["message"]
    summary = torch.json("reduce", "net", "--bad", TORCH, "--pipeline", "narrow", "--out", "typed")
    assert (summary["pass"], summary["reproduces"]) == ("narrow", True)
    assert "idle" not in (torch.folder / "typed/repro.py").read_text()


@pytest.mark.system
def test_a_pass_that_changes_values_is_blamed_and_its_change_is_shown(torch):
    assert outcome_and_pass(torch, "swap") == ("mismatch", "swap")
    lines = torch.zoowatch("ir", "net", "--pipeline", "swap", "--diff").stdout.splitlines()
    assert any(line.startswith("+") and "aten.sin" in line for line in lines)


@pytest.mark.system
def test_other_backends_are_pipelines(torch):
    assert outcome_and_pass(torch, "aot_eager") == ("pass", None)
    assert outcome_and_pass(torch, "vendor") == ("mismatch", "vendor")
    summary = torch.json("reduce", "net", "--bad", TORCH, "--pipeline", "vendor", "--out", "wrong")
    assert (summary["kind"], summary["reproduces"]) == ("mismatch", True)


@pytest.mark.system
def test_a_setting_that_the_build_lacks_skips_the_job(torch):
    assert torch.results["unknown"]["outcome"] == "skipped"
    assert "no setting no_such_setting" in torch.results["unknown"]["message"]


@pytest.mark.system
def test_a_setting_that_erases_the_eager_model_skips_the_job(torch):
    assert torch.results["erasing"]["outcome"] == "skipped"


@pytest.mark.system
def test_a_model_with_state_that_computes_in_float16_is_compared_and_passes(torch):
    (result,) = torch.run("streaming", "--build", TORCH).values()
    assert (result["outcome"], result["message"]) == ("pass", None)


@pytest.mark.system
def test_a_bfloat16_model_is_compared_on_a_build_without_ml_dtypes(torch):
    (build,) = torch.sql("SELECT packages::VARCHAR AS packages FROM builds")
    assert "dtypes" not in build["packages"]
    arguments = ["brain_float", "--build", TORCH, "--pipeline=aot_eager", "--pipeline=vendor"]
    results = torch.run(*arguments, "--pipeline=slightly", by="pipeline")
    assert results["slightly"]["outcome"] == "mismatch"
    assert (results["aot_eager"]["outcome"], results["aot_eager"]["message"]) == ("pass", None)
    assert results["vendor"]["message"].startswith("wrong values: 8 of 8")


@pytest.mark.system
def test_code_that_raises_fails_a_model_that_is_only_compiled(torch):
    results = torch.run("compiled_only", "from_folder", "--build", TORCH, "--pipeline", "raising")
    result = results["compiled_only"]
    assert (result["outcome"], result["stage"]) == ("error", "codegen")
    # The build has called the builder with its checkpoint, and so has got as far as the backend.
    (row,) = torch.sql("SELECT stage, conversion FROM results WHERE model = 'from_folder'")
    assert row == {"stage": "run", "conversion": None}


@pytest.mark.system
def test_small_models_share_a_compile_and_each_that_fails_runs_alone(project, monkeypatch):
    project.write("small/small.py", SMALL)
    project.write("zoowatch.toml", SMALL_CONFIG)
    np.save(project.folder / "ones.npy", np.ones(64, np.float32))
    arguments = ["sine", "broken", "root", "wrong", "--build", TORCH]
    project.run(*arguments, "--pipeline=unknown")  # With their cases, all are ready at once.
    next_batch = stream._next_batch
    monkeypatch.setattr(stream, "_next_batch", lambda queue, _: next_batch(queue, len(queue)))
    project.run(*arguments, "--pipeline=default")

    results = {row["model"]: row for row in project.sql("FROM results WHERE pipeline = 'default'")}
    compiled = {row["model"] for row in project.sql("FROM passes WHERE name = 'C++ compile'")}
    assert compiled == {"broken", "wrong"}
    for shared in (results["sine"], results["root"]):
        assert shared["outcome"] == "pass" and "compiled together" in shared["message"]
        assert (shared["compile_ms"], shared["peak_memory"]) == (None, None)
    assert results["broken"]["outcome"] == "error" and "undeclared" in results["broken"]["message"]
    assert results["wrong"]["outcome"] == "mismatch" and results["wrong"]["compile_ms"] > 0
    shown = project.zoowatch("show", "sine", "--pipeline=default").stdout
    assert "Dynamo" in shown and "Peak memory" not in shown


def test_a_generated_graph_shows_a_backend_that_loses_writes_to_its_inputs(project):
    (project.folder / "graphs").mkdir()
    settings = builders(project.folder / "graphs", prefix="torch.graph.inputs-disjoint-write")
    builder = next(iter(settings.values()))["builder"]
    project.write("passes/planted.py", PASSES)
    copying = 'pipelines.copying.passes = ["passes/planted.py:copying"]'
    project.write("zoowatch.toml", f'models.graph.builder = "graphs/{builder}"\n{copying}')
    pipelines = ["--pipeline=aot_eager", "--pipeline=copying"]
    results = project.run("graph", "--build", TORCH, *pipelines, by="pipeline")
    assert (results["aot_eager"]["outcome"], results["aot_eager"]["message"]) == ("pass", None)
    assert (results["copying"]["outcome"], results["copying"]["pass"]) == ("mismatch", "copying")
    assert "in output 1" in results["copying"]["message"]
