"""A file that is not run, or a name that finds no model, is met with what to do about it."""

import json

import pytest

from tests.support import models
from tests.support.kept_stores import copy_kept_store
from zoowatch.zoo.config import load_config
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.errors import suggest


@pytest.fixture
def select(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("ZOOWATCH_CACHE", str(project.scratch))
    models.save(project.folder / "nets/first.ONNX")

    def run(*arguments, config="", stored=None):
        loaded = load_config(project.write("zoowatch.toml", config))
        return select_models(arguments, loaded, None, stored=stored)

    return run


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("net.py", "pass", "Name each such file"),
        ("net.PB", "graph", "save a TensorFlow graph as a SavedModel"),
        ("net.pt", "weights", "torch.export.save"),
        ("net.h5", "weights", "model.save"),
        ("net.mlir", "module {}", "name it as a MODEL"),
        ("net.onnx.gz", "packed", "Unpack"),
        ("net.gguf", "other", "Rename or convert"),
        ("net.pbtxt", models.LFS_POINTER, "git lfs pull"),
        ("bert/pytorch_model.bin", "pickle", "name the config.json"),
    ],
)
def test_a_file_that_is_passed_over_is_named(select, project, name, content, remedy):
    project.write(f"nets/more/{name}", content)
    (note,) = select("nets").notes
    assert f"more/{name}: " in note and remedy in note
    assert select("zoo", config="models.zoo.path = 'nets'").notes == [note]
    (mistake,) = select("nets/more").mistakes
    assert "holds no model" in mistake and f"{name}: " in mistake and remedy in mistake


def test_what_is_no_model_or_is_used_or_was_not_asked_for_is_not_named(select, project):
    for name in ["README.md", "LICENSE", "x.npy", "tf/saved_model.pb", "tf/variables/v.index"]:
        project.write(f"nets/{name}", "text")
    project.write("nets/script.py", "pass")
    assert select("nets", "nets/script.py").notes == select("nets:first").notes == []
    assert "Name each such file" in select("nets:script").mistakes[0]

    models.save(project.folder / "nets/tf/beside.onnx")
    assert "tf/beside.onnx: If it is a model" in select("nets").notes[0]


@pytest.mark.parametrize(
    ("typed", "config", "advice"),
    [
        ("test_abs", "", "write onnx-node:test_abs."),
        ("tflite.ADD-int8", "", "write generated-tflite:tflite.ADD-int8."),
        ("onnx-node/test_abs", "", "Write onnx-node:test_abs."),
        ("gelu-seed7", "", "Write generated@7:gelu-seed7."),
        ("first", "", "Write nets/first.ONNX."),
        ("first", "models.zoo.path = 'nets'", "Write zoo:first."),
        ("tiny", "", "Write hf:org/tiny."),
        ("Qwen/Qwen2.5-0.5B", "", "write hf:Qwen/Qwen2.5-0.5B."),
        ("nets/repo@v1", "", "write hf:nets/repo@v1."),
        ("org/repo/onnx/model.onnx", "", "write hf:org/repo/onnx/model.onnx."),
        ("huggingface.co/org/repo", "", "write hf:org/repo."),
        ("a", "models.a.path = 'org/repo'", "write hf:org/repo."),
        ("a", "models.a = {builder = 'a.py:f', checkpoint = 'org/repo'}", "write hf:org/repo."),
    ],
)
def test_a_name_without_its_prefix_gets_the_name_to_type(select, project, typed, config, advice):
    def fill(folder):
        (folder / "settings.json").write_text(json.dumps({"gelu-seed7": {}}))

    make_once(cache_entry("suites", "patterns"), fill, "generated.suites:patterns@7#gelu")
    project.write("a.py", "def f(): pass")
    (mistake,) = select(typed, config=config, stored={"tiny": "hf:org/tiny"}).mistakes
    assert mistake.endswith(advice)


def test_a_stored_name_is_suggested_for_one_with_another_prefix(select):
    known = ["a/net", "b/net", "nest", "test_abs"]
    assert suggest("net", known) == "Did you mean 'a/net' or 'b/net'?"
    assert suggest("builtin/onnx-node:test_abs", known) == "Did you mean 'test_abs'?"
    (note,) = select("nets", config="models.'some-org/first'.atol = 1").notes
    assert note.endswith("Is it for first?")


@pytest.mark.parametrize("command", ["show", "steps"])
def test_commands_that_read_give_the_stored_name(project, command):
    copy_kept_store("010", project.store)
    assert "Did you mean 'relu'?" in project.zoowatch(command, "nets:relu", expect=2).stderr
    project.zoowatch(command, "relu")
