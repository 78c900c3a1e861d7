import pytest

from tests.support import models
from tests.support.history import save_models
from tests.support.project import INSTALLED, ROOT

pytestmark = [pytest.mark.probe, pytest.mark.ray, pytest.mark.two_jobs]

RECORDING = """
import os, time
from tiny_adapter import Tiny
from zoowatch_probe.adapter import Program


class Recording(Tiny):
    module = "numpy"

    def compile(self, module, runnable):
        with open(os.environ["LOG"], "a") as log:
            print(os.environ["NAME"], os.environ["ZOOWATCH_THREADS"], file=log)
        return super().compile(module, runnable)

    def bind(self, compiled, inputs, names):
        threads, name = os.environ["ZOOWATCH_THREADS"], os.environ["NAME"]
        shift = name == "racy" and threads != "1"
        return Program(lambda: [compiled(*inputs) + shift])
"""


def test_compilers_are_compared_on_the_models_that_all_of_them_run(project):
    models.save(project.folder / "net.onnx")
    models.save(project.folder / "odd.onnx", lambda g: [g.op("Det", g.input("x", [3, 3]))])
    builds = ["tvm@installed", "onnxruntime@installed"]
    arguments = ["scoreboard", *builds, "--model", "net.onnx", "--model", "odd.onnx"]
    board = project.json(*arguments, "--threads", 2, "--rounds", 2, program=INSTALLED)
    assert [(job["model"], job["build"], job["outcome"]) for job in board["results"]] == [
        ("net", builds[0], "pass"),
        ("net", builds[1], "pass"),
        ("odd", builds[0], "unsupported"),
        ("odd", builds[1], "pass"),
    ]
    for job in board["results"]:
        figures = [job[name] for name in ("compile_ms", "run_ms", "peak_memory", "max_error")]
        assert figures.count(None) == (0 if job["outcome"] == "pass" else 4)
    times = [job["run_ms"] for job in board["results"][:2]]
    assert (board["common"], [each["passing"] for each in board["builds"]]) == (1, [1, 2])
    ratios = [each["run_ratio"] for each in board["builds"]]
    assert ratios == pytest.approx([each / min(times) for each in times])

    # With no arguments, it takes the builds and the models from the store.
    shown = project.zoowatch("scoreboard", "--rounds", 1).stdout
    assert all(text in shown for text in (*builds, "1 of 2", "2 of 2", "Det"))


def test_builds_take_turns_and_are_checked_at_the_number_of_threads(project):
    save_models(project.folder, "Relu")
    project.write("tiny_adapter.py", (ROOT / "tests/support/tiny_adapter.py").read_text())
    project.write("recording.py", RECORDING)
    names, log = ["one", "two", "racy"], project.folder / "log"
    entries = (
        f'[compilers.{n}]\nrunner = "recording.py:Recording"\n'
        f'env = {{NAME = "{n}", LOG = "{log}"}}\n'
        for n in names
    )
    project.write("zoowatch.toml", "".join(entries))
    arguments = ["scoreboard", *(f"{name}@installed" for name in names), "--model", "relu.onnx"]
    board = project.json(*arguments, "--threads", 2, "--rounds", 2, program=INSTALLED)
    turns = [line.split()[0] for line in log.read_text().splitlines() if line.endswith(" 2")]
    assert turns == [*names, "one", "two", "two", "one"]
    racy = board["results"][2]
    assert (racy["outcome"], racy["run_ms"]) == ("mismatch", None)
    assert "on 1 thread, is pass" in racy["message"]
    # A build that runs nothing does not cost the others their ratios.
    *ratios, of_racy = (each["run_ratio"] for each in board["builds"])
    assert (board["common"], min(ratios), of_racy) == (1, 1, None)
    assert "the largest has 1" in project.zoowatch(*arguments, "--threads", 2, expect=2).stderr
