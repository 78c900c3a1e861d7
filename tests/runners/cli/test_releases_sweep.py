"""Real faults of real releases, found by running them."""

import re
import shlex
import sys

import pytest

OLD, NEW = "tvm@0.25.0.post1", "tvm@0.26.0"


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_merged_composites_are_a_mismatch_on_one_release_only(releases):
    rows = releases.sql("FROM results WHERE model = 'qdq_conv_chain'")
    assert {(row["build"], row["pipeline"]): row["outcome"] for row in rows} == {
        (OLD, "default"): "pass",
        (OLD, "composite"): "mismatch",
        (NEW, "default"): "pass",
        (NEW, "composite"): "pass",
    }
    assert [r["composites"] for r in rows if r["pipeline"] == "composite"] == [
        {"qdq.conv2d": 2}
    ] * 2


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_conv_with_the_wrong_channels_is_invalid_everywhere(releases):
    rows = releases.sql("FROM results WHERE model = 'split_conv_conflict'")
    assert [row["outcome"] for row in rows] == ["invalid"] * 4
    for row in rows:
        ours, theirs = row["message"].split("\n", 1)
        assert all(part in ours for part in ("Conv", "split_conv_conflict_conv1", "160", "64"))
        assert theirs.startswith("The compiler noticed at import")


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_harmless_tir_fault_is_recorded_without_failing_the_job(releases):
    failed = releases.sql(
        "SELECT DISTINCT build, name FROM passes WHERE model = 'qdq_conv_chain' "
        "AND pipeline = 'default' AND verdict = 'failed' AND name != 'sequential' ORDER BY name"
    )
    assert failed == [
        {"build": OLD, "name": f"tirx.Lower{part}"} for part in ("Intrin", "TVMBuiltin")
    ]


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_run_says_what_changed_and_how_to_look_further(releases):
    text = releases.first_run.stdout
    assert f"{OLD} → {NEW}: 0 regressions" in text
    assert "Fix: qdq_conv_chain: mismatch at compare" in text
    assert "`zoowatch diff` would exit with 0: clean." in text
    assert "zoowatch dashboard" in text


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_diff_lists_a_fix_one_way_and_a_regression_the_other(releases):
    forwards, backwards = releases.json("diff", OLD, NEW), releases.json("diff", NEW, OLD, expect=1)
    assert forwards["regressions"] == backwards["fixes"] == []
    for groups in (forwards["fixes"], backwards["regressions"]):
        assert [(group["kind"], group["models"], group["pass"]) for group in groups] == [
            ("mismatch", ["qdq_conv_chain"], None),
            ("type-check", ["qdq_conv_chain"], "tirx.LowerTVMBuiltin"),
        ]


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_each_release_has_the_dependencies_of_its_day_and_the_same_frontends(releases):
    packages = {row["build"]: row["packages"] for row in releases.sql("FROM builds")}
    assert packages[OLD]["apache-tvm-ffi"] == "0.1.12"
    assert packages[NEW]["apache-tvm-ffi"].startswith("0.1.13")
    assert packages[OLD]["onnx"] == packages[NEW]["onnx"] == "1.24.0"


def imported_by(project, *arguments):
    program = (sys.executable, "-X", "importtime", "-m", "zoowatch.runners.cli")
    lines = project.zoowatch(*arguments, program=program).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_known_jobs_are_not_run_again_and_start_no_ray(releases):
    assert all(r["cached"] for r in releases.json("run", *releases.arguments)["results"])
    imported = imported_by(releases, "run", *releases.arguments)
    assert "duckdb" in imported
    assert not imported & {"ray", "tvm", "tensorflow", "onnxruntime", "streamlit"}


def test_help_is_light(project):
    imported = imported_by(project, "--help")
    assert "typer" in imported
    assert not imported & {"ray", "streamlit", "duckdb", "pydantic"}


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_diff_with_a_build_that_was_never_run_says_what_to_run(releases):
    error = releases.zoowatch("diff", OLD, "tvm@0.27.0", expect=2).stderr
    words = shlex.split(re.search("on it: zoowatch (.*)", error)[1])
    models = [each for each in releases.arguments if each.startswith("smoke:")]
    assert words[: words.index("--target")] == [
        *["run", *sorted(models), "--build", "tvm@0.27.0"],
        *["--pipeline", "composite", "--pipeline", "default"],
    ]
    assert NEW in error


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_show_lists_the_jobs_when_several_match(releases):
    assert len(releases.json("show", "qdq_conv_chain")["results"]) == 4
    assert "qdq_conv_chain" in releases.zoowatch("show", "qdq_conv_chian", expect=2).stderr
