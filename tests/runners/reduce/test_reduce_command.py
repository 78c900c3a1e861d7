"""`reduce`, `blame` and `ir` on real failures of real compilers."""

import ast
import json
import signal
import subprocess
import zipfile
from collections import Counter

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from tests.support import large_networks, models
from tests.support.browser import chromium, serving
from tests.support.history import TINY
from tests.support.project import INSTALLED, ROOT, SharedProject, wait_until
from zoowatch.dashboard.markup import tint
from zoowatch.dashboard.palette import VERMILION
from zoowatch.zoo.records.ir import text_of

pytestmark = [pytest.mark.probe, pytest.mark.long]

BAD, GOOD = "tvm@0.25.0.post1", "tvm@0.26.0"
PLANTED = ROOT / "tests/support/planted_passes.py"
CASE = ["shared_composites.onnx", "--pipeline", "composite"]


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("reduced"))
    large_networks.save(project.folder, large_networks.shared_composites)
    project.summary = project.json("reduce", *CASE, "--bad", BAD, "--good", GOOD, "--out", "out")
    return project


@pytest.mark.index
def test_a_large_network_shrinks_to_two_convolutions_and_one_pass(reduced):
    summary, model = reduced.summary, onnx.load(reduced.folder / "out/model.onnx")
    onnx.checker.check_model(model, full_check=True)
    operators = Counter(node.op_type for node in model.graph.node)
    assert operators == {"Conv": 2, "DequantizeLinear": 6, "QuantizeLinear": 2}
    assert summary["nodes"] == {"before": 103, "after": 10}
    assert summary["passes"]["after"] == [summary["pass"]] == ["FuseOpsByPattern"]
    assert reduced.sql(f"SELECT pass FROM results WHERE build = '{BAD}'") == [
        {"pass": "FuseOpsByPattern"}
    ]
    assert len(reduced.sql("SELECT id FROM raw.models")) == 1  # No candidate is stored.
    report = (reduced.folder / "out/report.md").read_text()
    assert report.startswith(f"# shared_composites: mismatch in FuseOpsByPattern on {BAD}")
    assert str(reduced.folder) not in report
    _, before, after = report.split("<summary>The IR ")
    assert (before.count("R.nn.conv2d"), after.count("R.nn.conv2d")) == (2, 1)


@pytest.mark.index
def test_the_reproducer_needs_only_its_compiler_and_fails_on_the_bad_build_alone(reduced, cache):
    assert "apache-tvm==0.25.0.post1" in (reduced.folder / "out/requirements-bad.txt").read_text()
    for version, status in [("0.25.0.post1", 1), ("0.26.0", 0)]:
        found = next(cache.glob(f"*/*/lib/*/site-packages/apache_tvm-{version}.dist-info"))
        command = [found.parents[3] / "bin/python", "-I", reduced.folder / "out/repro.py"]
        done = subprocess.run(command, capture_output=True, text=True)
        is_unexplained = "rounding does not explain output 0" in done.stderr
        assert (done.returncode, is_unexplained) == (status, bool(status))


@pytest.mark.index
def test_the_ir_of_two_builds_first_differs_at_the_guilty_pass(reduced):
    small = ["out/model.onnx", "--pipeline", "composite", "--store", "other.duckdb"]
    found = reduced.json("ir", *small, "--build", BAD, "--against", GOOD)
    assert found["pass"] == "FuseOpsByPattern"
    assert [text.count("R.nn.conv2d") for text in found["ir"].values()] == [2, 1]
    # Not the pass whose check fails on this release for every model.
    assert reduced.json("ir", *small, "--build", BAD)["pass"] == "FuseOpsByPattern"


@pytest.mark.index
def test_a_stored_name_is_enough_and_a_look_at_it_is_no_run(reduced):
    runs = reduced.sql("FROM raw.runs")
    done = reduced.zoowatch("ir", "shared_composites", "--pass", "FuseOpsByPatern", expect=2)
    assert (
        f"Using the build {BAD}" in done.stderr
        and "Did you mean 'FuseOpsByPattern'?" in done.stderr
    )
    done = reduced.zoowatch("blame", "shared_compsites", "--build", BAD, expect=2)
    assert "Did you mean 'shared_composites'?" in done.stderr
    assert reduced.sql("FROM raw.runs") == runs


@pytest.mark.index
@pytest.mark.browser
def test_the_dashboard_shows_the_ir_and_offers_the_bundle(reduced):
    with serving(reduced) as server, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{server.url}/matrix")
        page.get_by_role("link", name="≠ mismatch").click()
        expect(page.locator("code", has_text="+    def fused_relax_dequantize")).to_be_visible()
        guilty = page.locator("table#passes td", has=page.locator("b"))
        expect(guilty).to_have_attribute("style", tint(VERMILION))
        with page.expect_download() as download:
            page.get_by_role("button", name="Download the bundle").click()
        saved = zipfile.ZipFile(download.value.path())
        assert saved.read("model.onnx") == (reduced.folder / "out/model.onnx").read_bytes()


def with_planted(project, name):
    passes = ["relax.transform.FoldConstant", f"{PLANTED}:{name}", "relax.transform.ToNonDataflow"]
    project.write("zoowatch.toml", f"pipelines.planted.passes = {json.dumps(passes)}\n")
    return ["--pipeline", "planted", "--bad", "tvm@installed", "--out", "out"]


def test_another_format_keeps_its_model_and_loses_its_innocent_passes(project):
    arguments = with_planted(project, "raising")
    summary = project.json("reduce", "frontends:twin_dense_tflite", *arguments)
    assert (summary["nodes"], summary["passes"]["after"]) == (None, ["acme.Raise"])
    assert summary["reproduces"] and "The model was left alone" in summary["notes"][0]
    assert "The IR before the pass" in (project.folder / "out/report.md").read_text()
    assert project.sql("SELECT len(ir) > 0 AS kept FROM raw.attempts") == [{"kept": True}]

    project.write("mine/notes.txt", "keep")
    refused = project.zoowatch("reduce", "smoke", *arguments[:-1], "mine", expect=2)
    assert "holds other things" in refused.stderr


@pytest.mark.ray
def test_an_interrupt_leaves_a_whole_bundle_of_the_best_so_far(project):
    def chain(g):
        x = g.input("x", [64, 64])
        for operator in ["Tanh"] * 40 + ["Relu"] + ["Tanh"] * 23:
            x = g.op(operator, x)
        return [x]

    models.save(project.folder / "net.onnx", chain)
    project.env = {"ZOOWATCH_JOBS": "2"}
    process = project.start("reduce", "net.onnx", *with_planted(project, "rejected_by_inference"))
    assert any("32 nodes" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    process.communicate()
    wait_until(lambda: not project.processes())
    summary = json.loads((project.folder / "out/bundle.json").read_text())
    operators = [n.op_type for n in onnx.load(project.folder / "out/model.onnx").graph.node]
    assert len(operators) == summary["nodes"]["after"] <= 32 and "Relu" in operators
    assert (process.returncode, summary["finished"], summary["reproduces"]) == (130, False, False)
    assert "acme.MixDtypes" in summary["pass"]
    ast.parse((project.folder / "out/repro.py").read_text())


@pytest.mark.ray
def test_a_scripts_reproducer_has_what_the_script_imports(project):
    project.write("helper.py", "def check(): raise KeyError('gone')")
    project.write("script.py", "import helper; helper.check()")
    summary = project.json(
        "reduce", "script.py", "--bad", "tvm@installed", "--out", "out", program=INSTALLED
    )
    assert (summary["message"], summary["reproduces"]) == ("KeyError: 'gone'", True)


def test_a_reproducer_for_onnx_runtime_fails_where_the_job_did(project):
    # With the optimizers on, the first kernel that it lacks is another.
    case, bad = "onnx-node:test_attention_4d_causal_bf16_expanded", "onnxruntime@installed"
    summary = project.json("reduce", case, "--bad", bad, "--out", "out", "--jobs", "2")
    assert summary["reproduces"] and "Expand" in summary["message"]


def test_a_wrong_import_is_not_blamed_on_a_pass(project):
    def negative_infinity(g):
        logarithm = g.op("Log", g.op("Relu", g.input("x", [16])))
        return [g.op("IsInf", logarithm, detect_negative=0)]

    models.save(project.folder / "net.onnx", negative_infinity)
    found = project.json("blame", "net.onnx", "--build", "tvm@installed", expect=3)
    # Nor on the import, as a wrong lowering would look the same.
    assert found["pass"] is None and "may be in the import" in found["note"]


def test_a_metric_decides_which_pass_node_and_data_set_stay(project):
    name = "x" * 110_000  # It makes the IR too long to keep whole.

    def network(g):
        return [g.op("Relu", g.op("Mul", g.op("Sigmoid", x := g.input(name, [4])), x))]

    models.save(project.folder / "net.onnx", network)
    (project.folder / "sets").mkdir()
    # The wrong Relu is nearly right on small values that are not negative.
    np.save(project.folder / "sets/a.npy", np.float32([0.1, 0.2, 0.1, 0.2]))
    np.save(project.folder / "sets/b.npy", np.float32([-1, -2, -1, 0.2]))
    passes = [f"{PLANTED}:nearly_right_values", f"{PLANTED}:wrong_values"]
    project.write(
        "zoowatch.toml",
        f"pipelines.planted.passes = {json.dumps(passes)}\n"
        'models.net = {path = "net.onnx", data = "sets", metric = "sqnr", threshold = 25}\n',
    )
    arguments = ["net", "--pipeline", "planted", "--bad", "tvm@installed", "--out", "out"]
    summary = project.json("reduce", *arguments)
    assert summary["passes"]["after"] == [summary["pass"]] == ["acme.SwapActivation"]
    assert summary["reproduces"] and "Of 2 data sets, these are left: b.npy." in summary["notes"]
    (node,) = onnx.load(project.folder / "out/model.onnx").graph.node
    assert node.op_type == "Relu" and not (project.folder / "out/test_data_set_1").exists()
    kept = [text_of(each) for each in project.sql("SELECT ir FROM raw.blames")[0]["ir"]]
    assert max(map(len, kept)) == 200_000 + len("\n[cut]")


def test_an_error_in_no_pass_names_the_pass_that_it_needs_and_none_that_was_removed(project):
    models.save(project.folder / "net.onnx", lambda g: [g.op("Relu", g.input("x", [1]))])
    project.write("mine.py", "def harmless(): return str.strip\ndef shout(): return str.upper")
    project.write(
        "zoowatch.toml",
        f'compilers.tiny.runner = "{TINY.runner}"\n'
        'pipelines.mine.passes = ["mine.py:harmless", "mine.py:shout"]\n',
    )
    arguments = ["net.onnx", "--pipeline", "mine", "--bad", "tiny@installed", "--out", "out"]
    summary = project.json("reduce", *arguments, expect=3)  # Its repro.py runs no passes.
    note = "The failure stays with upper alone in the pipeline, and goes without it."
    assert summary["notes"][0] == note
    assert "strip" not in (project.folder / "out/report.md").read_text()


def test_a_budget_that_runs_out_is_named_and_so_is_a_report_that_is_replaced(project):
    models.save(project.folder / "net.onnx")
    arguments = ["reduce", "net.onnx", *with_planted(project, "raising"), "--budget", "0.001s"]
    first, second = project.zoowatch(*arguments), project.zoowatch(*arguments)
    assert "The budget ran out before" in first.stdout and "No part" not in first.stdout
    assert ["replaces the earlier" in each.stderr for each in (first, second)] == [False, True]
