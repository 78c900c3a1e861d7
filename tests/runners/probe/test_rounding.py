"""Small wrong answers are caught, and what rounding explains is not."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.benchmarks.planted_miscompiles import onnx_models, plants
from tests.support import models
from tests.support.project import SharedProject

pytestmark = pytest.mark.probe


def test_planted_miscompiles_are_caught_in_every_precision(project):
    shutil.copytree(Path(plants.__file__).parent, project.folder, dirs_exist_ok=True)
    onnx_models.write(project.folder / "zoo", [onnx_models.matmul])
    project.write("zoowatch.toml", 'compilers.planted.runner = "onnx_compiler.py:PlantedOnnx"')
    pipelines = [f"--pipeline={name}" for name in plants.PLANTS]
    project.run("zoo", "--build", "planted@installed", *pipelines)
    rows = project.sql("SELECT model, pipeline, outcome, message FROM results")
    results = {(row["pipeline"], row["model"].rpartition("_")[2]): row for row in rows}

    assert len(results) == 3 * len(plants.PLANTS)
    assert {case for case, row in results.items() if row["outcome"] != "mismatch"} == {
        ("right", "float32"),
        ("right", "float16"),
        ("right", "qdq"),
        ("small_values_lost", "qdq"),  # They are within two steps of zero, on both sides.
    }
    assert "in scale" in results["scale", "qdq"]["message"]
    assert "on call 2" in results["state_between_calls", "float32"]["message"]
    assert "on other inputs" in results["stale_border", "float32"]["message"]
    assert "wrote to its input x" in results["input_overwritten", "float32"]["message"]


# ONNX Runtime itself, with each output changed as the pipeline names it.
ADAPTER = """
import numpy as np, onnxruntime
from zoowatch_probe.adapter import Adapter, Program

CHANGES = {
    "right": lambda y, calls: y,
    "small_lost": lambda y, calls: np.where(np.abs(y) < 100, 0, y).astype(y.dtype),
    "tiny_lost": lambda y, calls: np.where(np.abs(y) < 1e-6, 0, y).astype(y.dtype),
    "late": lambda y, calls: y + (calls > 3),
}

class Changed(Adapter):
    module = "onnxruntime"
    pipelines = ("right", "small_lost", "tiny_lost", "late")
    def load(self, model): return onnxruntime.InferenceSession(str(model.path))
    def transform(self, module, pipeline):
        self.change, self.calls = CHANGES[pipeline["variant"]], 0
        return module
    def compile(self, module, runnable): return module
    def bind(self, compiled, inputs, names):
        def call():
            self.calls += 1
            (y,) = compiled.run(None, dict(zip(names, inputs)))
            return [self.change(y, self.calls)]
        return Program(call)
"""


def masked(g):
    logits = g.dense(g.input("x", [4, 16]), 16, 16)
    return [g.op("Where", g.constant(np.arange(16) < 3, "bool"), logits, g.constant(-1e9))]


def tiny(g):
    return [g.op("Mul", g.input("x", [4, 16]), g.constant(1e-8))]


def peaked(g):
    return [g.op("Softmax", g.op("Mul", g.input("x", [4, 16]), g.constant(8)))]


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("changed"))
    for build in (masked, tiny, peaked):
        models.save(project.folder / f"{build.__name__}.onnx", build)
    project.write("adapter.py", ADAPTER)
    project.write(
        "zoowatch.toml",
        """
        compilers.changed.runner = "adapter.py:Changed"
        models.masked.path = "masked.onnx"
        models.tiny.path = "tiny.onnx"
        models.peaked.path = "peaked.onnx"
        models.tolerant = { path = "peaked.onnx", atol = 1e-6 }
        models.relative = { path = "peaked.onnx", rtol = 1.0 }
        models.scored = { path = "peaked.onnx", metric = "top1", threshold = 1.0 }
        """,
    )
    pipelines = [f"--pipeline={name}" for name in ("right", "small_lost", "tiny_lost", "late")]
    project.run("--build", "changed@installed", *pipelines)
    rows = project.sql("FROM results")
    project.outcomes = {(row["model"], row["pipeline"]): row["outcome"] for row in rows}
    return project


@pytest.mark.parametrize(
    ("model", "pipeline"),
    [("masked", "small_lost"), ("tiny", "tiny_lost"), ("peaked", "tiny_lost"), ("masked", "late")],
)
def test_each_value_is_held_to_its_own_rounding(changed, model, pipeline):
    assert changed.outcomes[model, "right"] == "pass"
    assert changed.outcomes[model, pipeline] == "mismatch"


@pytest.mark.parametrize("model", ["tolerant", "relative", "scored"])
def test_a_users_own_bounds_decide_instead_and_hold_for_later_calls(changed, model):
    assert changed.outcomes[model, "tiny_lost"] == "pass"
    assert changed.outcomes[model, "late"] == "mismatch"


def embedded(g):
    rows = g.op("Gather", g.weights(1000, 256, fan_in=1), g.input("ids", [16], "int64"))
    return [g.op("MatMul", rows, g.weights(256, 512, fan_in=256))]


def pixels(g):
    return [g.conv(g.op("Cast", g.input("image", [1, 3, 32, 32], "uint8"), to=1), 3, 16)]


def long_mean(g):
    return [g.op("ReduceMean", g.op("Abs", g.input("x", [1, 3, 512, 512])))]


def spelled_out_gelu(g):
    x = g.op("Cast", g.input("x", [16, 64]), to=10)
    gate = g.op("Add", g.op("Tanh", g.op("Add", x, x)), g.constant(1, "float16"))
    return [g.op("Mul", x, gate)]


def test_sums_that_cancel_and_long_ones_are_right_on_tvm(project):
    for build in (embedded, pixels, long_mean, spelled_out_gelu):
        models.save(project.folder / f"zoo/{build.__name__}.onnx", build)
    results = project.run("zoo", "--build", "tvm@installed")
    assert [(row["outcome"], row["message"]) for row in results.values()] == [("pass", None)] * 4


IR = """
from tvm.script import ir as I, relax as R

@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((64, 64), "float32")):
        return R.nn.softmax(R.matmul(x, x))
"""
# What three builds of TVM make of the model's result.
PASSES = """
import os, numpy as np, tvm
from tvm import relax

def vendor():
    @tvm.transform.module_pass(opt_level=0, name="Vendor")
    def run(module, _context):
        factors = np.ones((64, 64), "float32") * np.float32(1 + 2**-22)
        factors[63, 5] = float(os.environ["CORNER"])
        builder = relax.BlockBuilder()
        (x,) = module["main"].params
        with builder.function("main", [x]):
            y = relax.op.nn.softmax(relax.op.matmul(x, x))
            if os.environ["CORNER"] != "0":
                y = relax.op.multiply(y, relax.const(factors))
            builder.emit_func_output(builder.emit(relax.op.log(y)))
        return builder.get()
    return run
"""


def test_with_no_reference_one_moved_value_is_a_regression_and_rounding_is_none(project):
    project.write("net.relax", IR)
    project.write("passes.py", PASSES)
    config = 'pipelines.vendor.passes = ["passes.py:vendor"]\n'
    for name, corner in [("old", 0), ("rounded", 1), ("wrong", 1.5)]:
        config += f'compilers.{name} = {{ runner = "tvm", env.CORNER = "{corner}" }}\n'
    project.write("zoowatch.toml", config)
    builds = [f"--build={name}@installed" for name in ("old", "rounded", "wrong")]
    project.run("net.relax", "--pipeline=vendor", *builds)

    rounded = project.json("diff", "old@installed", "rounded@installed")
    assert rounded["verdict"] == "clean" and rounded["moved"]
    wrong = project.json("diff", "old@installed", "wrong@installed", expect=1)
    (regression,) = wrong["regressions"]
    assert regression["kind"] == "moved"
    assert "× further than rounding explains" in regression["message"]
