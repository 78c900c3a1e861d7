"""Changes to the models that the repository under test tracks."""

import onnx
import pytest

from tests.support import models
from tests.support.history import TINY, Repo, save_models
from tests.support.project import Project

pytestmark = [pytest.mark.probe, pytest.mark.index]

ADAPTER = """
import runpy
from zoowatch_probe.formats.frameworks import call_builder
Tiny = runpy.run_path({path!r})["Tiny"]
class Building(Tiny):
    module = "numpy"
    formats = ("onnx", "builder")
    def load(self, model):
        if model.format == "builder":
            return call_builder(model.path, model.function)
        return super().load(model)
"""
CONFIG = f"""
watch.follow = "acme@git:main"
models.zoo.path = "zoo"
models.beside = {{ builder = "nets/beside.py:make", run = false }}
models.far = {{ builder = "far/net.py:make", run = false }}
models.top = {{ builder = "top.py:make", run = false }}

[compilers.acme]
{TINY.keys.replace(TINY.runner, "../adapter.py:Building")}repo = "."
build = []
env.PYTHONPATH = "{{checkout}}/python"
"""
BUILDERS = {
    "nets/beside.py": """
import layers, pathlib
def make(): return layers.NAME + pathlib.Path(__file__).with_suffix(".txt").read_text()
""",
    "nets/layers.py": "NAME = 'relu'",
    "far/net.py": """
import sys, pathlib
sys.path.append(str(pathlib.Path(__file__).parents[1] / "lib"))
from shared import make
""",
    "lib/shared.py": "def make(): return 'relu'",
    "top.py": "from parts import make",
    "parts.py": "def make(): return 'relu'",
}


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "adapter.py").write_text(ADAPTER.format(path=TINY.runner.rpartition(":")[0]))
    repo = Repo(tmp_path / "acme")
    save_models(repo.folder / "zoo", "Relu", "Abs")
    repo.git("add", "zoo")
    repo.commit("start", {"zoowatch.toml": CONFIG, "python/own.py": "", **BUILDERS})
    (repo.folder / "nets/beside.txt").write_text("")  # like weights that git does not track
    repo.session = Project(repo.folder).session
    return repo


def cosine(graph):
    """The compiler has no such operator."""
    return [graph.op("Cos", graph.input("x", [4, 4]))]


def broken(report):
    return sorted(name for regression in report.regressions for name in regression.models)


def test_a_gate_runs_the_base_with_its_own_builders(repo):
    repo.git("checkout", "-q", "-b", "change")
    repo.git("rm", "-q", "parts.py")
    repo.commit("change", {"nets/layers.py": "", "lib/shared.py": "def make(): raise OSError"})
    report = repo.session().gate()
    assert (report.exit_status, broken(report)) == (1, ["beside", "far", "top"])
    assert "edits lib/shared.py, nets/layers.py" in report.as_markdown()

    repo.git("checkout", "-q", "main")
    elsewhere = repo.session().gate(head="change")
    assert elsewhere.exit_status == 3
    assert "Check out the commit" in elsewhere.gaps[0].why


def test_a_builder_does_not_escape_by_moving(repo):
    repo.git("checkout", "-q", "-b", "change")
    repo.git("rm", "-q", "top.py")
    moved = {"zoowatch.toml": CONFIG.replace("top.py", "new.py"), "new.py": "def make(): 1 / 0"}
    repo.commit("change", moved)
    assert broken(repo.session().gate(["top"])) == ["top"]


def test_a_round_reports_a_broken_model_and_keeps_it_open_until_it_is_mended(repo):
    models.save(repo.folder / "zoo/abs.onnx", cosine)
    repo.git("add", "zoo")
    repo.commit("edit", {"nets/layers.py": ""})
    first = repo.session().watch(since=repo.spec("start"))
    assert (first.exit_status, broken(first)) == (1, ["abs", "beside"])
    repo.commit("later", {"notes.md": ""})
    quiet = repo.session().watch()
    assert (quiet.exit_status, len(quiet.still_open)) == (0, 2)
    repo.git("revert", "--no-edit", repo.ids["edit"])
    mended = repo.session().watch()
    assert (mended.exit_status, mended.still_open) == (0, [])


def test_a_model_that_becomes_invalid_has_no_verdict_and_a_harmless_edit_passes(repo):
    repo.git("checkout", "-q", "-b", "change")
    models.save(repo.folder / "zoo/abs.onnx", lambda g: [g.op("Abs", g.input("x", [2, 4]))])
    save_models(repo.folder / "zoo", "Exp")
    repo.git("add", "zoo")
    repo.commit("harmless", {})
    assert repo.session().gate(["zoo"]).exit_status == 0

    model = onnx.load(repo.folder / "zoo/abs.onnx")
    model.graph.node[0].input[0] = "undefined"
    onnx.save(model, repo.folder / "zoo/abs.onnx")
    repo.git("add", "zoo")
    repo.commit("invalid", {})
    report = repo.session().gate(["zoo"])
    assert report.exit_status == 3 and "valid on the old build" in report.gaps[0].why


def test_a_gate_lets_a_new_model_fail_only_if_it_is_known_or_was_moved(repo):
    repo.git("checkout", "-q", "-b", "change")
    models.save(repo.folder / "zoo/cos.onnx", cosine)
    repo.git("add", "zoo")
    repo.commit("added", {})
    report = repo.session().gate(["zoo"])
    assert report.exit_status == 3 and "adds this model" in report.gaps[0].why

    known = '\n[known.cos]\nmodels = ["*cos"]\nreason = "Planned"'
    repo.commit("known", {"zoowatch.toml": CONFIG + known})
    assert repo.session().gate(["zoo"]).exit_status == 0

    repo.git("mv", "zoo/cos.onnx", "zoo/cosine.onnx")
    repo.commit("moved", {})
    assert repo.session().gate(["zoo"], base=repo.ids["known"]).exit_status == 0


def test_a_tracked_model_that_fails_on_a_base_without_a_commit_has_no_verdict(repo):
    models.save(repo.folder / "zoo/abs.onnx", cosine)
    repo.git("add", "zoo")
    repo.commit("broken", {})
    report = repo.session().gate(["zoo"], base="acme@installed")
    assert report.exit_status == 3 and "base is a release" in report.gaps[0].why


def test_the_base_runs_a_model_with_its_own_settings(repo):
    (repo.folder / "zoo/net").mkdir()
    repo.git("mv", "zoo/abs.onnx", "zoo/net/model.onnx")
    repo.commit("settings", {"zoo/net/zoowatch-model.json": "{}"})
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("not run", {"zoo/net/zoowatch-model.json": '{"run": false}'})
    report = repo.session().gate(["zoo"])
    assert (report.exit_status, broken(report)) == (1, ["net"])
