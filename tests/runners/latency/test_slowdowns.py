"""A planted slowdown on a real TVM. It is many times the noise, so that no speed is asserted."""

import pytest

from tests.support.history import TVM, Repo, python_config, save_models
from tests.support.project import INSTALLED

pytestmark = [pytest.mark.probe, pytest.mark.ray, pytest.mark.index, pytest.mark.two_jobs]


def test_a_suspect_fails_no_gate_until_it_is_confirmed_and_then_is_bisected(project):
    repo = Repo(project.folder / "acme", TVM)
    repo.python("fast")
    repo.python("slow", tanh="import time; time.sleep(1)")
    repo.python("later")
    project.write("zoowatch.toml", python_config(base=TVM) + "latency.threshold = 0.3")
    save_models(project.folder / "zoo", "Tanh", "Exp")
    old, new = repo.spec("fast"), repo.spec("later")
    ran = project.zoowatch("run", "zoo", "--pipeline", "acme", "--build", old, "--build", new)
    codes = project.sql("SELECT count(DISTINCT code) AS n FROM raw.attempts WHERE code NOT NULL")
    assert codes == [{"n": 2}]  # One for each model, whatever the build.
    diff = project.json("diff", old, new)
    assert not diff["regressions"] and ["tanh"] in [each["models"] for each in diff["suspects"]]
    (tanh,) = (
        s for s in diff["suspects"] if (s["kind"], s["models"]) == ("compile-time", ["tanh"])
    )
    assert 0 < tanh["old_value"] < tanh["new_value"]
    assert tanh["new_value"] > 1000  # The sleep counts, though it takes no CPU.
    assert " ms)" in ran.stdout and "To measure them, add --confirm." in ran.stdout

    found = project.json("bisect", "--good", old, "--bad", new, "--confirm", program=INSTALLED)
    (culprit,) = found["culprits"]
    assert (culprit["kind"], culprit["pass"], culprit["models"]) == (
        "compile-time",
        "Rewrite",
        ["tanh"],
    )
    assert culprit["candidates"] == [repo.ids["slow"]]
    diff = project.json("diff", old, new, expect=1)
    (slower,) = diff["regressions"]
    assert (slower["models"], slower["passes"][0]["name"], diff["suspects"]) == (
        ["tanh"],
        "Rewrite",
        [],
    )
    assert 1 < slower["low"] < slower["ratio"] < slower["high"]
    assert [each["kind"] for each in project.json("diff", new, old)["fixes"]] == ["compile-time"]
    (entry,) = project.json("report", old, new)["regressions"]
    assert entry["title"].startswith("Tanh (tanh): PR 101 made 1 model compile ")
