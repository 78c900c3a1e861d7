"""One run over a folder such as users have: odd names, several layouts, and broken files."""

import json
import shutil

import numpy as np
import pytest

from tests.support import models
from tests.support.in_process import generate
from tests.support.project import SharedProject

pytestmark = pytest.mark.probe

ODD = """l'été "2" [red]"""


def doubling(g):
    return [g.op("Mul", g.input("x", ["n", 2]), g.constant(2))]


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp('a user\'s "zoo" é'))
    folder = project.folder / "my models"
    whole = models.save(folder / f"{ODD}.ONNX").read_bytes()
    (folder / "truncated.onnx").write_bytes(whole[:900])
    (folder / "pointer.onnx").write_text(models.LFS_POINTER)
    (folder / "empty.tflite").touch()
    (folder / "dangling.onnx").symlink_to("nowhere")
    models.save_with_external_data(folder / "a" / "external.onnx")
    models.save_with_external_data(folder / "b" / "weightless.onnx")
    (folder / "b" / "weights.bin").unlink()
    (folder / "c").mkdir()
    (folder / "c" / "linked.onnx").symlink_to(folder / "a" / "external.onnx")
    (folder / "c" / "weights.bin").symlink_to(folder / "a" / "weights.bin")
    for side in ("left", "right"):
        models.save(folder / side / "twin.onnx", name=side)

    for name, factor in [("right_outputs", 2), ("wrong_outputs", 3), ("tolerant", 3)]:
        models.save(folder / name / "model.onnx", doubling)
        for number, (rows, gain) in enumerate([(1, 2), (3, factor)]):
            x = np.ones((rows, 2), np.float32)
            models.save_data_set(folder / name, number, [x], [x * gain])
    models.save(folder / "compiled_only.onnx", doubling)

    (keras,) = generate(["smoke_tflite"])
    shutil.copy(keras / "keras_cnn.tflite", folder / "float.TFLite")
    shutil.copy(keras / "keras_residual_int8.tflite", folder / "int8.tflite")
    (folder / "cut.tflite").write_bytes((keras / "keras_cnn.tflite").read_bytes()[:2000])

    project.write("zoowatch.toml", "models.tolerant.atol = 1.5\nmodels.compiled_only.run = false")
    project.done = project.zoowatch("run", "my models", "missing.onnx", "--json", expect=2)
    project.results = {r["model"]: r for r in json.loads(project.done.stdout)["results"]}
    return project


@pytest.mark.parametrize(
    "name", [ODD, "external", "linked", "right_outputs", "tolerant", "float", "int8"]
)
def test_good_models_pass_beside_the_bad_ones(zoo, name):
    assert zoo.results[name] == {
        "model": name,
        "build": "tvm@installed",
        "pipeline": "default",
        "target": "llvm",
        "outcome": "pass",
        "stage": None,
        "pass": None,
        "message": None,
        "inherited_from": None,
        "cached": False,
    }


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("truncated", "truncated"),
        ("cut", "truncated"),
        ("empty", "empty"),
        ("pointer", "git lfs pull"),
        ("weightless", "weights.bin"),
    ],
)
def test_an_unreadable_file_is_invalid_and_says_why(zoo, name, cause):
    result = zoo.results[name]
    assert (result["outcome"], result["stage"]) == ("invalid", "validate")
    assert cause in result["message"]


def test_a_file_that_cannot_be_opened_is_untested(zoo):
    assert zoo.results["dangling"]["outcome"] == "untested"


def test_every_data_set_is_compared_and_wins_over_the_reference(zoo):
    assert zoo.results["wrong_outputs"]["outcome"] == "mismatch"


def test_a_model_that_is_only_compiled_says_so(zoo):
    result = zoo.results["compiled_only"]
    assert result["outcome"] == "pass" and result["message"].startswith("Not run")


def test_mistakes_in_the_arguments_are_named(zoo):
    assert "missing.onnx" in zoo.done.stderr


def test_files_with_one_stem_are_two_models(zoo):
    assert [zoo.results[f"{side}/twin"]["outcome"] for side in ("left", "right")] == ["pass"] * 2


def test_names_are_printed_as_they_are(zoo):
    assert ODD in zoo.zoowatch("show").stdout
    assert zoo.json("show", ODD)["outcome"] == "pass"


def test_a_renamed_model_is_known_and_an_edited_one_is_not(zoo):
    shutil.copy(zoo.folder / "my models" / f"{ODD}.ONNX", zoo.folder / "renamed.onnx")
    assert zoo.run("renamed.onnx")["renamed"]["cached"]
    models.save(zoo.folder / "renamed.onnx", name="other weights")
    assert not zoo.run("renamed.onnx")["renamed"]["cached"]
    rows = zoo.sql("SELECT latest FROM results WHERE model = 'renamed' ORDER BY attempt")
    assert rows == [{"latest": False}, {"latest": True}]


def test_rerun_appends_an_attempt_and_a_foreign_target_is_only_compiled(zoo):
    foreign = '{"kind": "llvm", "mtriple": "riscv64-linux-gnu"}'
    results = zoo.run(
        "my models/int8.tflite", "--rerun", "--target=llvm", f"--target={foreign}", by="target"
    )
    assert not results["llvm"]["cached"]
    assert results[foreign]["outcome"] == "pass" and "cannot run" in results[foreign]["message"]
    rows = zoo.sql("SELECT attempts FROM results WHERE model = 'int8' AND target = 'llvm'")
    assert rows == [{"attempts": 2}]


def test_a_pass_that_is_edited_during_the_run_leaves_no_result_under_its_old_key(zoo):
    editing = """
        def make():
            with open(__file__, "a") as file:
                file.write("# edited")
            return lambda module: module
    """
    zoo.write("editing.py", editing)
    zoo.write("editing.toml", "pipelines.mine.passes = ['editing.py:make']")
    results = zoo.run("my models/int8.tflite", "--pipeline=mine", "--config=editing.toml", expect=3)
    assert "changed while the run" in results["int8"]["message"]


@pytest.mark.index
def test_after_an_edit_diff_asks_for_the_build_that_has_not_run_the_new_model(project):
    older, newer = "onnxruntime@1.23.0", "onnxruntime@1.32.0"
    for build in (older, newer):
        models.save(project.folder / "net.onnx", name=build)
        project.run("net.onnx", "--build", build)
    said = project.zoowatch("diff", older, newer, expect=3).stderr
    assert f"{older} has no result to compare" in said
