"""The generated-stablehlo suite, from the real jax, on XLA and on TVM's frontend."""

import numpy as np
import pytest

from tests.support.in_process import generate
from zoowatch.zoo.config import Config
from zoowatch.zoo.models.selection import select_models

pytestmark = [pytest.mark.probe, pytest.mark.index]

XLA, TVM = "tensorflow@installed", "tvm@installed"
PART = "generated-stablehlo:stablehlo.m*"
TOSA = """\
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""


def data_of(model):
    return [[np.load(file) for file in [*data.inputs, *data.outputs]] for data in model.data_sets]


def test_the_interpreter_gives_defined_outputs_and_judges_xla_and_tvm(project):
    selected = select_models([PART], Config(), generate).models
    models = {model.name.removeprefix("stablehlo."): model for model in selected}
    assert {name.partition("-")[0] for name in models} == {"max", "min", "mul"}
    for name, model in models.items():
        assert "loc(" not in model.path.read_text()
        if name.startswith(("mul-int", "mul-uint")):  # No product overflows.
            for left, right, product in data_of(model):
                assert np.array_equal(left.astype(object) * right.astype(object), product)
    (unsigned,) = [model for name, model in models.items() if name.startswith("max-uint")]
    _, (left, right, largest) = data_of(unsigned)
    assert np.array_equal(np.maximum(left, right), largest)
    assert largest.max() > np.iinfo(largest.dtype).max // 2

    project.write("tosa.mlir", TOSA)
    chosen = [f"{PART}ax-float32-[14]", f"{PART}ul-float32-1-constant", "tosa.mlir"]
    results = project.json("run", *chosen, "--build", XLA, "--build", TVM)["results"]
    outcomes = {(result["build"], result["model"]): result["outcome"] for result in results}
    for build in (XLA, TVM):
        assert outcomes[build, "stablehlo.max-float32-1"] == "pass"
        assert outcomes[build, "stablehlo.mul-float32-1-constant"] == "pass"
        assert outcomes[build, "tosa"] == "skipped"
    # XLA is the format's reference, and yet not its own judge: its maximum drops NaN.
    assert outcomes[XLA, "stablehlo.max-float32-4"] == "mismatch"
    passes = project.sql(f"FROM passes WHERE build = '{XLA}' AND name = 'layout-assignment'")
    assert {row["verdict"] for row in passes} == {"ok"}

    # The script needs jax too, which the build itself lacks.
    summary = project.json("reduce", f"{PART}ax-float32-4", "--bad", TVM, "--out", "bug")
    assert (summary["kind"], summary["reproduces"]) == ("mismatch", True)
    assert "jax==" in (project.folder / "bug/requirements-bad.txt").read_text()
