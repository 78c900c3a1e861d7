"""TensorFlow, Arm NN, ONNX Runtime and the manual's own adapter, on the real packages."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.guard.sitecustomize import refuse_in_logic
from tests.support.project import INSTALLED, ROOT, SharedProject
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.zoo.config import Config
from zoowatch.zoo.support.errors import UserError

pytestmark = pytest.mark.long

MANUAL = (ROOT / "docs/reference/adapters.md").read_text()
TENSORFLOW, ARMNN, ORT = "tensorflow@installed", "armnn@installed", "onnxruntime@installed"


@pytest.fixture(scope="module")
def armnn():
    refuse_in_logic("system")
    python = shutil.which("python3", path=os.defpath)
    present = (
        python
        and not subprocess.run([python, "-c", "import pyarmnn"], capture_output=True).returncode
    )
    if not present and not os.environ.get("CI"):
        pytest.skip("python3-pyarmnn is not installed")
    assert present, "CI must install python3-pyarmnn"


def with_own_adapter(project):
    for name, language in [("evaluator.py", "python"), ("zoowatch.toml", "toml")]:
        project.write(name, re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1])
    return project


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.system
def test_every_adapter_conforms_and_a_wrong_one_does_not(project, armnn):
    with_own_adapter(project)
    source = (project.folder / "evaluator.py").read_text()
    project.write("liar.py", source.replace("dict(zip(names, inputs))", "{names[0]: -inputs[0]}"))
    with (project.folder / "zoowatch.toml").open("a") as config:
        config.write('[compilers.liar]\nrunner = "liar.py:Evaluator"\n')
    builds = ["tvm@installed", TENSORFLOW, ORT, ARMNN, "evaluator@installed", "liar@installed"]
    project.write("conformance/right_onnx.onnx", "not the built-in suite")
    report = project.json("conform", *builds, expect=1, program=INSTALLED)
    broken = {b: [c["model"] for c in report[b] if not c["holds"]] for b in builds}
    assert broken == {build: ["right_onnx"] * (build == builds[-1]) for build in builds}
    assert all(len(report[build]) >= 12 for build in builds)


@pytest.mark.probe
def test_the_manuals_template_gives_its_adapter_a_reproducer(project):
    with_own_adapter(project).write(
        "repro.jinja", re.search("```jinja\n(.*?)```", MANUAL, re.DOTALL)[1]
    )
    source = (project.folder / "evaluator.py").read_text()
    project.write(
        "evaluator.py", source.replace("    formats", '    reproducer = "repro.jinja"\n    formats')
    )
    arguments = ["conformance:wrong_onnx", "--bad", "evaluator@installed", "--out", "bug"]
    summary = project.json("reduce", *arguments)
    assert (summary["kind"], summary["reproduces"]) == ("mismatch", True)


def test_an_adapter_comes_from_an_entry_point_and_mistakes_are_named(project, monkeypatch):
    with_own_adapter(project)
    project.write("acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    points = "[zoowatch.adapters]\nacme = evaluator:Evaluator\ntypo = evaluator:Evaluater\n"
    project.write("acme-1.dist-info/entry_points.txt", points)
    monkeypatch.syspath_prepend(project.folder)
    first = find_compiler("acme", Config()).adapter
    assert (first.manifest.module, first.default_target) == ("onnx", "cpu")
    project.write("evaluator.py", (project.folder / "evaluator.py").read_text() + "# edited\n")
    assert find_compiler("acme", Config()).adapter.id != first.id
    with pytest.raises(UserError, match="has no class Evaluater"):
        find_compiler("typo", Config())


@pytest.fixture(scope="module")
def tensorflow(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("tensorflow"))
    pipelines = ["--pipeline", "default", "--pipeline", "tflite", "--pipeline", "xla"]
    results = project.json("run", "tensorflow", "--build", TENSORFLOW, *pipelines)["results"]
    project.results = {(r["model"], r["pipeline"]): r for r in results}
    return project


@pytest.mark.probe
def test_a_swallowed_grappler_failure_names_its_pass_and_what_was_skipped(tensorflow):
    served = {
        model: r for (model, pipeline), r in tensorflow.results.items() if pipeline == "default"
    }
    failed = served.pop("tf_dense_table_in_map")
    assert (failed["outcome"], failed["pass"]) == ("degraded", "tfg_optimizer")
    diagnostic, skipped = failed["message"].splitlines()
    assert "'tfg.While' op body function argument" in diagnostic and "not compatible" in diagnostic
    assert "constant_folding" in skipped and "model_pruner" not in skipped
    assert len(served) == 9
    assert {(r["outcome"], r["message"]) for r in served.values()} == {("pass", None)}


@pytest.mark.probe
def test_the_swallowed_failure_has_a_reproducer(tensorflow):
    arguments = ["tensorflow:tf_dense_table_in_map", "--bad", TENSORFLOW, "--out", "bug"]
    summary = tensorflow.json("reduce", *arguments, "--pipeline", "default")
    assert (summary["pass"], summary["reproduces"]) == ("tfg_optimizer", True)


MAX_OF_ROOTS = """
import numpy as np, tensorflow as tf
module = tf.Module()
largest = tf.function(lambda x: tf.reduce_max(tf.sqrt(x), 1), [tf.TensorSpec([2, 2], name="x")])
tf.saved_model.save(module, "roots", signatures=largest)
np.save("x.npy", np.float32([[1, 4], [-1, 9]]))
"""


@pytest.mark.probe
def test_blame_finds_the_optimizer_of_grappler_that_changes_an_answer(project):
    # It takes the root after the maximum, and so loses the NaN of a negative number's root.
    subprocess.run([sys.executable, "-c", MAX_OF_ROOTS], cwd=project.folder, check=True)
    project.write("zoowatch.toml", 'models.roots = {path = "roots", inputs.x = "x.npy"}')
    assert project.json("blame", "roots", "--build", TENSORFLOW)["pass"] == "arithmetic_optimizer"


@pytest.mark.probe
def test_each_tensorflow_pipeline_has_its_passes(tensorflow):
    rows = tensorflow.sql("FROM passes WHERE model = 'tf_dense_layers' AND wall_ms IS NOT NULL")
    verdicts = {(row["pipeline"], row["name"]): row["verdict"] for row in rows}
    assert verdicts["default", "constant_folding"] == "ok"
    assert verdicts["tflite", "CanonicalizerPass"] == verdicts["xla", "layout-assignment"] == "ok"
    assert (
        verdicts["xla", "async-collective-replacer"] == "unchecked"
    )  # Its pipeline has no verifier.
    assert "failed" not in verdicts.values()
    for pipeline in ("tflite", "xla"):
        for model, outcome in {
            "loop": "pass",
            "keras_classifier": "pass",
            "strings": "unsupported",
        }.items():
            assert tensorflow.results[f"tf_{model}", pipeline]["outcome"] == outcome
    assert tensorflow.results["tf_strings", "tflite"]["pass"] is None


@pytest.mark.probe
@pytest.mark.system
def test_where_armnn_notices_each_fault_and_what_onnx_runtime_optimises(project, armnn):
    models = ["malformed:*_tflite", "frontends:*_tflite", "frontends:twin_skips_onnx"]
    pipelines = ["--pipeline", "default", "--pipeline", "basic"]
    project.zoowatch("run", *models, "--build", ARMNN, "--build", ORT, *pipelines)
    rows = project.sql(f"FROM results WHERE build = '{ARMNN}' AND pipeline = 'default'")
    results = {row["model"].removesuffix("_tflite"): row for row in rows}
    assert {name: (r["outcome"], r["stage"]) for name, r in results.items()} == {
        "weights_of_rank_3": ("invalid", "import"),
        "output_too_wide": ("invalid", "transform"),
        "input_too_wide": ("invalid", "validate"),
        "bias_too_short": ("invalid", "validate"),
        "twin_mean": ("error", "transform"),
        "twin_skips_onnx": ("skipped", "import"),
        **dict.fromkeys(["twin_dense", "twin_convolutions", "twin_skips"], ("pass", None)),
    }
    assert results["bias_too_short"]["message"].endswith("The compiler never noticed.")
    assert results["twin_mean"]["pass"] == "Optimize"
    assert "Unspecified dimension" in results["twin_mean"]["message"]
    assert [
        layer["ms"] > 0 for layer in results["twin_skips"]["layers"] if "Conv" in layer["name"]
    ] == [True] * 2

    query = "SELECT pipeline, list(name) AS names FROM passes WHERE verdict = 'ok' GROUP BY ALL"
    ran = {row["pipeline"]: set(row["names"]) for row in project.sql(query)}
    assert (
        "ConstantFolding" in ran["basic"]
        and "ConvActivationFusion" in ran["default"] - ran["basic"]
    )
