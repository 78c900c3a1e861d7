"""Fresh generated models in a round, on a real ONNX Runtime with a planted fault."""

from importlib import metadata

import onnx
import pytest

from tests.support.history import Repo, save_models
from zoowatch.runners.sweep import preparer
from zoowatch.zoo.support.cache import cache_folder

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.usefixtures("one_rerun")]

ADAPTER = """
from zoowatch_probe.adapters.onnxruntime import OnnxRuntimeAdapter
from zoowatch_probe.formats.cases import read_facts

class Acme(OnnxRuntimeAdapter):
    module = "onnxruntime"
    targets = ("CPUExecutionProvider",)

    def load(self, model):
        from faults import is_hit
        if is_hit(read_facts(model.case)["operators"]):
            raise RuntimeError("cannot fuse")
        return super().load(model)
"""
CONFIG = f"""
    watch = {{ follow = "acme@git:main", models = ["zoo"], explore = "0.1s" }}
    models.relu.tags = ["mine"]

    [compilers.acme]
    runner = "adapter.py:Acme"
    repo = "acme"
    requires = ["onnxruntime=={metadata.version("onnxruntime")}"]
    env.PYTHONPATH = "{{checkout}}"
"""


def commit(repo, name, condition):
    repo.commit(name, {"faults.py": f"def is_hit(operators): return {condition}  # {name}"})


def test_a_finding_is_reduced_bisected_reported_once_and_guards_from_then_on(project, monkeypatch):
    monkeypatch.setattr(preparer, "_TOGETHER", 20)  # They share forks, as with more than two cores.
    project.write("adapter.py", ADAPTER)
    project.write("zoowatch.toml", CONFIG)
    save_models(project.folder / "zoo", "Relu")
    repo, folder = Repo(project.folder / "acme"), project.folder / "data/results-findings"
    commit(repo, "start", "False")
    assert "Nothing was explored" in project.json("watch", "--once")["notes"][0]

    commit(repo, "culprit", "len(operators) > 1")
    commit(repo, "harmless", "len(operators) > 1")
    report = project.json("watch", "--once", "--tag=mine", expect=1)
    (kept,) = folder.iterdir()
    (regression,) = report["regressions"]
    assert (regression["models"], regression["culprit"]["pr"]) == ([kept.name], 101)
    assert report["notes"] == [f"Exploring tried 25 fresh models, and kept {kept.name}."]
    assert len(onnx.load(kept / "model.onnx").graph.node) <= 2
    assert {row["model"] for row in project.sql("FROM results")} == {"relu", kept.name}
    assert not list(cache_folder("suites").glob("*mixed*"))

    # What fails on both builds, or as the zoo already does, is no finding.
    commit(repo, "still", "len(operators) > 1")
    assert "found nothing new" in project.json("watch", "--once")["notes"][0]
    commit(repo, "mend", "False")
    assert project.json("watch", "--once")["fixes"][0]["models"] == [kept.name]
    commit(repo, "again", "len(operators) > 1")
    gate = project.json("gate", "--base", repo.spec("mend"), expect=1)
    assert gate["regressions"][0]["models"] == [kept.name]
    report = project.json("watch", "--once", expect=1)
    assert "found nothing new" in report["notes"][0] and list(folder.iterdir()) == [kept]
