"""Each page against its command's JSON, on what ONNX Runtime really gave."""

import statistics

import pytest

from tests.support.drawn_pages import drawn
from tests.support.history import save_models
from tests.support.project import SharedProject
from zoowatch.zoo.store.database import Store

pytestmark = pytest.mark.probe

BUILD = "onnxruntime@installed"


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("zoo"))
    save_models(project.folder, "Relu", "Tanh")
    project.ran = project.json("run", "relu.onnx", "tanh.onnx", "--build", BUILD)["results"]
    return project


def assert_coverage_agrees(page, coverage):
    (frontend,) = coverage["frontends"]
    statuses = {entry["operator"]: entry["status"] for entry in frontend["operators"]}
    assert {row["Operator"]: row["Status"] for row in page.csv("operators")} == statuses
    never_tried = list(statuses.values()).count("never tried")
    assert never_tried == frontend["converts"] - 2 > 100
    assert f"– {never_tried} never tried" in page.facts()["onnx"]
    passes = coverage["passes"]
    assert passes["offered"] > 10
    assert passes["never_changed"]
    titles = {"never_ran": "Never ran", "never_changed": "Never changed any IR"}
    for key, title in titles.items():
        listed = page.facts().get(f"{title} ({len(passes[key])})", "")
        assert all(name in listed for name in passes[key])
    assert not page.banners


def test_coverage_knows_from_the_run_what_the_build_offers(zoo):
    page = drawn(zoo.store, "/coverage")
    assert_coverage_agrees(page, zoo.json("coverage", "--build", BUILD))
    found = drawn(zoo.store, "/coverage?status=never+tried&operator=+leaky+RELU")
    assert [row[0] for row in found.rows("operators")] == ["LeakyRelu"]


def test_coverage_of_an_older_store_gives_no_number_until_the_command_has_asked(zoo):
    with Store(zoo.store).writing() as connection:
        connection.execute("DELETE FROM raw.inventories")
    page = drawn(zoo.store, "/coverage")
    assert page.banners[0].startswith("What no model reaches is not known.")
    assert "never tried: not known" in page.facts()["onnx"]
    assert "Which passes never ran is not known" in page.text
    assert f" coverage --build {BUILD} " in page.code[0]
    coverage = zoo.json("coverage", "--build", BUILD)
    assert_coverage_agrees(drawn(zoo.store, "/coverage"), coverage)


def test_an_export_has_what_a_build_offers_unless_it_is_for_sharing(zoo):
    coverage = zoo.json("coverage", "--build", BUILD)
    for folder, flags in [("whole", []), ("shared", ["--share"])]:
        zoo.zoowatch("export", folder, *flags)
        zoo.zoowatch("import", folder, "--store", f"{folder}.duckdb")
    assert_coverage_agrees(drawn(zoo.folder / "whole.duckdb", "/coverage"), coverage)
    assert "never tried: not known" in drawn(zoo.folder / "shared.duckdb", "/coverage").text


def test_the_scoreboard_has_the_commands_totals_and_outcomes(zoo):
    board = zoo.json("scoreboard", BUILD, "--rounds", "1")
    page = drawn(zoo.store, "/scoreboard")
    keys = ("build", "passing", "jobs", "untested", "run_ratio")
    totals = [[total[key] for key in keys] for total in board["builds"]]
    assert [list(row.values()) for row in page.csv("totals")] == totals == [[BUILD, 2, 2, 0, 1]]
    assert board["hardware"] in page.text and f"over the {board['common']} jobs" in page.text
    stored = {row["model"]: row["run_ms"] for row in zoo.sql("SELECT model, run_ms FROM results")}
    for row, job in zip(page.csv("scoreboard"), board["results"], strict=True):
        where = f"on {BUILD} {job['target']}"
        assert (row["Model"], row[f"Outcome {where}"]) == (job["model"], job["outcome"])
        assert row[f"Run time (ms) {where}"] == stored[job["model"]]


def test_a_job_has_the_figures_and_the_passes_of_show(zoo):
    job = zoo.json("show", "tanh")
    page = drawn(
        zoo.store, f"/job?model=tanh&build={BUILD}&pipeline=default&target={job['target']}&show=all"
    )
    figures = dict(page.rows("figures"))
    assert figures["Peak memory"] == f"{job['peak_memory'] / 2**20:,.0f} MiB"
    assert figures["Run latency"].startswith(f"{statistics.median(job['latencies_ms']):.3f} ms")
    assert figures["Largest error"] == f"{job['max_error']:.3g}"
    runs = [[run["name"], run["self_cpu_ms"], run["verdict"]] for run in job["passes"]]
    assert runs and [list(row.values()) for row in page.csv("passes")] == runs


def test_passes_has_the_times_of_the_sql_view(zoo):
    query = """
        SELECT string_split(name, '.')[-1] AS name, sum(self_cpu_ms) / 2 AS ms
        FROM passes GROUP BY ALL
    """
    times = {row["name"]: row["ms"] for row in zoo.sql(query)}
    rows = drawn(zoo.store, "/passes").csv("passes")
    shown = {row["Pass"]: row[f"Mean self CPU ms on {BUILD}"] for row in rows}
    assert len(times) > 10 and shown == pytest.approx(times)


def test_runs_counts_the_jobs_of_each_runs_json(zoo):
    save_models(zoo.folder, "Abs")
    again = zoo.json("run", "relu.onnx", "abs.onnx", "--build", BUILD)["results"]
    counts = []
    for results in (again, zoo.ran):
        known = sum(result["cached"] for result in results)
        counts.append(["complete", len(results) - known, known, 0])
    columns = ("State", "Jobs run", "Jobs known", "Jobs untested")
    rows = drawn(zoo.store, "/runs").csv("runs")
    assert [[row[name] for name in columns] for row in rows] == counts
    assert counts == [["complete", 1, 1, 0], ["complete", 2, 0, 0]]
