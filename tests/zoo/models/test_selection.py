import numpy as np
import pytest

from tests.support import models
from tests.support.network import free_port
from tests.support.project import INSTALLED
from zoowatch.zoo.config import load_config
from zoowatch.zoo.models import hub
from zoowatch.zoo.models.naming import named_apart
from zoowatch.zoo.models.removals import StoredName, changes_to_the_zoo
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.support.errors import UserError


@pytest.fixture
def select(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name in ("a", "b"):
        models.save(project.folder / "nets" / f"{name}.onnx", name=name)

    def run(*arguments, config="", tags=(), stored=None):
        return select_models(
            arguments, load_config(project.write("zoowatch.toml", config)), None, tags, stored
        )

    return run


def names(selection):
    return [model.name for model in selection.models]


def test_a_model_named_twice_is_one_and_a_loop_of_links_ends(select, project):
    (project.folder / "nets" / "loop").symlink_to(".")
    (project.folder / "nets" / "._a.onnx").write_text("what macOS leaves")
    selection = select("nets", "nets/a.onnx")
    assert (names(selection), selection.mistakes) == (["a", "b"], [])


def test_a_file_whose_content_is_missing_stays_in_the_zoo(select, project):
    for name in ("c.mlir", "d.h5", "e.pt"):
        project.write(f"nets/{name}", models.LFS_POINTER)
    project.write("nets/f.pt", "PK and then the download stopped")
    project.write("nets/g.h5", "")
    (project.folder / "nets/h.pt").symlink_to("/not/mounted/h.pt")
    for name in ("weights.pt", "table.h5", "index.ts", "notes.mlir"):
        project.write(f"nets/{name}", "It is readable, and no model.")
    assert names(select("nets")) == list("abcdefgh")


def test_files_with_one_stem_are_named_by_their_folders(select, project):
    for file in ["a/model", "b/model", "c/onnx/model", "d/onnx/model", "a/net", "b/net", "b/lone"]:
        models.save(project.folder / f"zoo/{file}.onnx", name=file)
    (project.folder / "zoo/b/lone.tflite").write_text("its twin")
    config = 'models.net.atol = 1\nmodels."b/net".atol = 2'
    selection = select("zoo", config=config)
    assert {model.name: model.settings.atol for model in selection.models} == {
        **dict.fromkeys(["a", "b", "c/onnx", "d/onnx", "lone.onnx", "lone.tflite"]),
        "a/net": 1,
        "b/net": 2,
    }
    assert (selection.mistakes, selection.notes) == ([], [])
    assert names(select("zoo:b/*")) == ["b/net"]
    assert [model.path.parent.name for model in select("zoo/b:b/net").models] == ["b"]


def test_a_file_never_takes_the_name_of_another_in_the_store_and_keeps_its_own(select, project):
    first, second = (project.folder / name / "model.onnx" for name in "ab")
    models.save(first, name="a")
    models.save(second, name="b")
    assert names(select("a")) == ["model"]
    assert names(select("b", stored={"model": str(first)})) == ["b"]
    assert names(select("b", stored={"b": str(second)})) == ["b"]
    first.unlink()  # As when a checkout has moved.
    assert names(select("b", stored={"model": str(first)})) == ["model"]


def test_two_downloads_with_one_stem_are_named_by_their_repositories():
    sources = [hub.sources_at(f"hf:org/{repo}/onnx/model.onnx@main")[0] for repo in ("bert", "gpt")]
    assert [each.name for each in named_apart(sources)] == ["bert/onnx", "gpt/onnx"]


def test_only_a_model_that_is_surely_gone_has_left_the_zoo(select, project):
    nets = project.folder / "nets"
    stored = [
        StoredName("model", "a", "zoo:a", str(nets / "a.onnx"), removed=True),
        StoredName("model", "b", "zoo", str(nets / "b.onnx"), False),
        StoredName("model", "deleted", "zoo", str(nets / "deleted.onnx"), False),
        StoredName("model", "undeclared", "undeclared", str(nets / "b.onnx"), False),
        StoredName("model", "unmounted", "/no/such/disk", "/no/such/disk/x.onnx", False),
        StoredName("model", "mlp", "smoke", "/cache/mlp.onnx", False),
        StoredName("pipeline", "dropped", None, None, False),
        StoredName("pipeline", "composite", None, None, False),
    ]

    def changes(*arguments):
        selection = select(*arguments, config='models.zoo.path = "nets"')
        found = changes_to_the_zoo(stored, selection, load_config(project.folder / "zoowatch.toml"))
        return {each.name: each.removed for each in found}

    gone = {"deleted": True, "undeclared": True, "dropped": True}
    assert changes("zoo") == changes("zoo:a") == {"a": False, **gone}
    assert changes("zoo", "misspelt") == {"a": False, "dropped": True}


def test_the_model_zoo_layout_is_one_model_with_its_files_in_numeric_order(select, project):
    models.save(project.folder / "resnet" / "resnet50-v1-7.onnx")
    models.save_data_set(project.folder / "resnet", 0, [np.zeros(1)] * 11, [])
    (model,) = select("resnet").models
    assert model.name == "resnet"
    assert "name its folder" in select("resnet/resnet50-v1-7.onnx").notes[0]
    assert [file.stem for file in model.data_sets[0].inputs][-2:] == ["input_9", "input_10"]


@pytest.mark.parametrize("name", ["rleu", "RELU", "relu.onnx"])
def test_settings_for_a_misspelt_model_are_pointed_out(select, project, name):
    models.save(project.folder / "relu.onnx")
    (note,) = select("relu.onnx", config=f'models."{name}".atol = 1\nmodels.other.atol = 1').notes
    assert note.endswith("Is it for relu?")


def test_the_config_names_tunes_tags_and_groups_models(select):
    config = """
        models.first = { path = "nets/a.onnx", tags = ["small"] }
        models.b = { atol = 0.5 }
        suites.nightly.models = ["first", "nets/b.onnx"]
    """
    assert names(select(config=config)) == ["first"]
    first, b = select("nightly", config=config).models
    assert (first.suite, b.settings.atol, first.settings.atol) == ("nightly", 0.5, None)
    assert names(select("nightly", config=config, tags=["small"])) == ["first"]
    assert names(select("nets:b")) == ["b"]
    assert names(select("nightly:f*", config=config)) == ["first"]
    assert "Did you mean 'small'?" in select("nightly", config=config, tags=["smal"]).mistakes[0]


@pytest.mark.parametrize(
    ("argument", "config", "cause"),
    [
        ("zoowatch.toml", "", "It reads .onnx, .tflite"),
        ("loop", "suites.loop.models = ['loop']", "includes itself"),
        ("nets/b.onnx", "models.b.inputs.x = 'absent.npy'", "absent.npy: no such file"),
        ("nets/b.onx", "", "Did you mean 'b.onnx'?"),
        ("mlp", "", "SUITE:mlp"),
        ("hf:repo", "", "Write hf:ORG/REPO or"),
    ],
)
def test_a_mistake_is_named_and_does_not_stop_the_others(select, argument, config, cause):
    selection = select(argument, "nets/a.onnx", config=config)
    assert names(selection) == ["a"] and cause in selection.mistakes[0]


@pytest.mark.probe
@pytest.mark.ray
def test_a_download_is_pinned_and_then_needs_no_network(project):
    address = "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    source = hub.fetched(hub.sources_at(address)[0])
    assert (source.problem, source.name) == (None, "model_quantized")
    assert len(source.path.parents[1].name) == 40

    project.env = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    project.write("zoowatch.toml", "limits.timeout = 0.001")
    results = project.run(address, "hf:org/repo/other.onnx", expect=3, program=INSTALLED)
    assert results["model_quantized"]["outcome"] == "timeout"
    assert results["other"]["outcome"] == "untested"
    assert "Could not download" in results["other"]["message"]


def test_a_download_cannot_leave_its_folder():
    with pytest.raises(UserError):
        hub.sources_at("hf:org/repo/../../x.onnx")
