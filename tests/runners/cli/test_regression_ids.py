"""Commands that are given a regression's id, on made-up histories."""

import gzip
import shlex

import pytest

from tests.support.nights.commands import CONFIG
from tests.support.project import ROOT
from zoowatch.zoo.history import History
from zoowatch.zoo.store.database import Store

MANY = [f"relu{number}" for number in range(9)]


def jobs_on(nights, commit):
    query = f"SELECT model, pipeline FROM results WHERE build = 'acme@git:{commit}' ORDER BY ALL"
    return [(row["model"], row["pipeline"]) for row in nights.run("sql", query)[1]]


def reported(nights, old, new):
    return nights.run("report", f"acme@git:{old}", f"acme@git:{new}")[1]


def pasted(nights, command):
    return nights.run(*shlex.split(command)[1:])


def test_a_search_by_id_runs_only_its_jobs_however_many_models_they_have(nights):
    for name in MANY:
        nights.write(f"zoo/{name}.onnx", f"Relu {name}")
    nights.commit()
    culprit = nights.commit("Relu import")
    nights.commit("Abs abort")
    head = nights.commit()
    nights.sweep(nights.start, head)
    entries = reported(nights, nights.start, head)["regressions"]
    (entry,) = [entry for entry in entries if "relu" in entry["models"]]
    assert entry["command"] == f"zoowatch bisect {entry['id']}"

    status, search = pasted(nights, entry["command"])
    assert status == 0 and [found["pr"] for found in search["culprits"]] == [3]
    assert jobs_on(nights, culprit) == [(name, "default") for name in ["relu", *MANY]]
    assert pasted(nights, entry["command"])[0] == 0  # The search has changed its id.


def test_its_jobs_are_no_product_of_its_models_and_pipelines(nights):
    head = nights.commit("Relu import", "Abs import")
    for model, pipeline in [("zoo:relu", "default"), ("zoo:abs", "composite")]:
        nights.sweep(nights.start, head, models=[model, "--pipeline", pipeline])
    (entry,) = reported(nights, nights.start, head)["regressions"]
    later = nights.commit()
    assert nights.run("run", entry["id"], f"--build=acme@git:{later}")[0] == 0
    assert jobs_on(nights, later) == [("abs", "composite"), ("relu", "default")]
    results = nights.run("run", entry["id"])[1]["results"]
    assert [job["outcome"] == "pass" for job in results] == [True, True, False, False]


def test_fix_finds_every_fix_of_its_jobs_and_other_ends_may_be_named(nights):
    broken = nights.commit("Relu import", "Abs import")
    nights.commit(mends=["Relu import"])
    half = nights.commit()
    nights.commit()
    nights.commit(mends=["Abs import"])
    nights.sweep(nights.start, broken, half, nights.tips["main"])
    (entry,) = reported(nights, nights.start, broken)["regressions"]
    status, search = nights.run("bisect", entry["id"], "--fix")
    assert status == 0 and [found["pr"] for found in search["culprits"]] == [3, 6]

    ends = [f"--good=acme@git:{nights.start}", f"--bad=acme@git:{half}"]
    (found,) = nights.run("bisect", entry["id"], *ends)[1]["culprits"]
    assert (found["pr"], found["models"]) == (2, ["abs"])


def test_a_search_that_cannot_be_made_is_not_printed_and_is_refused_with_a_remedy(nights):
    broken = nights.commit("Relu import")
    mended = nights.commit(mends=["Relu import"])
    nights.sweep(broken, mended)
    (backwards,) = reported(nights, mended, broken)["regressions"]
    assert backwards["command"] is None and backwards["reproduce"]
    status, refusal = nights.run("bisect", backwards["id"])
    assert status == 2 and "add --good and --bad" in refusal["error"]

    (fixed,) = History(Store(nights.folder / "data/results.duckdb")).regressions()
    assert "To find its fix, add --fix" in nights.run("bisect", fixed.id)[1]["error"]
    assert "only a regression's id" in nights.run("bisect", "zoo")[1]["error"]
    assert "no MODEL beside it" in nights.run("bisect", fixed.id, "zoo")[1]["error"]


@pytest.mark.parametrize(
    ("config", "remedy"),
    [
        (CONFIG.replace(', repo = "acme"', ""), "set `repo` in [compilers.acme]"),
        (CONFIG.replace("compilers.acme", "compilers.other"), "There is no compiler 'acme'"),
        (CONFIG.replace("models.zoo", "models.other"), "not on this machine"),
    ],
    ids=["repository", "compiler", "model"],
)
def test_what_the_config_cannot_run_is_neither_printed_nor_tried(nights, config, remedy):
    head = nights.commit("Relu import")
    nights.sweep(nights.start, head)
    nights.write("zoowatch.toml", config.replace('watch.follow = "acme@git:main"', ""))
    (entry,) = reported(nights, nights.start, head)["regressions"]
    assert entry["command"] is None and entry["reproduce"] is None and entry["ack"]
    assert remedy in nights.run("bisect", entry["id"])[1]["error"]


def test_an_unknown_id_gets_the_remedy_and_a_model_of_that_name_goes_first(nights):
    head = nights.commit("Relu import")
    nights.sweep(nights.start, head)
    (entry,) = reported(nights, nights.start, head)["regressions"]
    foreign = f"{entry['signature']}-0123abcd"
    for command in ("run", "bisect", "reduce", "blame", "ir", "show"):
        status, refusal = nights.run(command, foreign)
        assert status == 2 and "name that one with --store" in refusal["error"]
        assert f"These fail in the same way:\n  {entry['id']}" in refusal["error"]

    assert nights.run("show", entry["id"])[1]["regression"]["models"] == ["relu"]
    nights.write(f"zoo/{entry['id']}.onnx", "Abs again")
    nights.sweep(head)
    shown = nights.run("show", entry["id"])[1]
    assert shown["model"] == entry["id"] and "regression" not in shown


def test_an_id_that_an_old_store_gave_is_still_an_id(project):
    kept = ROOT / "tests/zoo/store/formats/004.duckdb.gz"
    (project.folder / "old.duckdb").write_bytes(gzip.decompress(kept.read_bytes()))
    (regression,) = History(Store.open(project.folder / "old.duckdb")).regressions()
    shown = project.json("show", regression.id, "--store", "old.duckdb")
    assert len(regression.id) == 32 and shown["regression"]["id"] == regression.id
