"""Real inputs, metrics, and outputs that move inside their tolerance."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support import models
from tests.support.history import Repo, python_config, save_models
from tests.support.project import INSTALLED, SharedProject
from zoowatch_probe.outputs.built_in_metrics import cosine, sqnr, top1
from zoowatch_probe.outputs.summaries import summarize

ORT = "onnxruntime@installed"


def sets(*arrays):
    return [[np.asarray(each, np.float32)] for each in arrays]


@pytest.mark.parametrize(
    ("metric", "actual", "expected", "score"),
    [
        (top1, sets([[1, 2], [4, 3]], [[0, 9]]), sets([[1, 2], [3, 4]], [[0, 1]]), 2 / 3),
        (top1, sets([5, 4, 0]), sets([4, 4, 0]), 1),
        (top1, sets([4, 5, 0]), sets([4, 4, 0]), 1),  # A tie may fall either way.
        (top1, [[np.array([3, 1, 2, 0])]], [[np.array([3, 2, 1, 0])]], 0.5),
        (top1, sets([[0.71], [0.49]]), sets([[0.7], [0.51]]), 0.5),
        (top1, sets([[0.6], [-2.1]]), sets([[0.4], [-2]]), 1),
        (cosine, sets([1, 0], [0, 2]), sets([1, 0], [2, 0]), 0.5),
        (cosine, sets([0, 0]), sets([0, 0]), 1),
        (cosine, sets([0, 0]), sets([0, 1]), 0),
        (cosine, sets([2, -np.inf]), sets([1, -np.inf]), 1),
        (sqnr, sets([11], [0]), sets([10], [0]), 20),
        (sqnr, sets([1, np.nan]), sets([1, np.nan]), 300),
        (sqnr, [[np.ones(1), np.full(1, 2.0)]], [[np.ones(1), np.ones(1)]], 0),  # the worst output
    ],
)
def test_a_metrics_score(metric, actual, expected, score):
    assert metric(actual, expected) == pytest.approx(score)


def test_a_large_output_is_sampled_at_the_same_places_in_every_data_set():
    def summary(shift):
        arrays = [[np.arange(1000.0) + shift], [np.arange(1000.0, 3000.0) + shift]]
        return summarize(["y"], arrays, [], [])[0]

    before, after = summary(0), summary(0.5)
    assert not before["whole"] and before["digest"] != after["digest"]
    assert set(np.subtract(after["sample"], before["sample"])) == {0.5}
    assert min(before["sample"]) < 1000 < max(before["sample"])


def difference(g):
    return [g.op("Sub", g.input("b", [2, 3]), g.input("a", [2, 3]))]


METRICS = """
def largest(outputs, expected): return max(each[0].max() for each in outputs)
def count(outputs, expected): return len(outputs)
def broken(outputs, expected): return 1 / 0
"""
FED = {
    "archives": ("archives", "metrics.py:largest", 0),
    "folders": ("folders", "metrics.py:largest", 0),
    "counted": ("archives", "metrics.py:count", 3),
    "agreeing": ("archives", "top1", 1),
    "misnamed": ("misnamed", "top1", 1),
    "broken": ("archives", "metrics.py:broken", 1),
}


@pytest.fixture(scope="module")
def fed(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("fed"))
    models.save(project.folder / "net.onnx", difference)
    project.write("metrics.py", METRICS)
    for name in ("archives", "misnamed", "folders/one", "folders/two"):
        project.write(f"{name}/.DS_Store", "")
        project.write(f"{name}/README.txt", "")
    for name, size in [("one", 3), ("two", 7)]:
        a, b = np.ones((2, 3), np.float32), np.full((2, 3), size, np.float32)
        np.savez(project.folder / f"archives/{name}.npz", a=a, b=b)
        np.savez(project.folder / f"misnamed/{name}.npz", a, b)
        np.save(project.folder / f"folders/{name}/a.npy", a)
        np.save(project.folder / f"folders/{name}/b.npy", b)
    entries = (
        f'[models.{name}]\npath = "net.onnx"\ndata = "{data}"\nmetric = "{metric}"\n'
        f"threshold = {threshold}\n"
        for name, (data, metric, threshold) in FED.items()
    )
    project.write("zoowatch.toml", "".join(entries))
    project.results = project.run("--build", ORT, expect=2)
    return project


@pytest.mark.probe
def test_every_data_set_is_fed_by_its_names_and_scored(fed):
    scores = {row["model"]: row["score"] for row in fed.sql("SELECT model, score FROM results")}
    assert [scores[name] for name in ("archives", "folders", "counted", "agreeing")] == [6, 6, 2, 1]
    assert fed.results["archives"]["outcome"] == fed.results["agreeing"]["outcome"] == "pass"


@pytest.mark.probe
def test_a_score_below_the_threshold_is_a_mismatch(fed):
    assert fed.results["counted"]["outcome"] == "mismatch"
    assert (
        "count is 2 over 2 data sets, and should be at least 3" in fed.results["counted"]["message"]
    )


@pytest.mark.probe
def test_a_reproducer_scores_every_data_set_by_the_models_own_metric(fed):
    summary = fed.json("reduce", "counted", "--bad", ORT, "--out", "bug")
    assert summary["reproduces"] and summary["nodes"] is None
    done = subprocess.run([sys.executable, fed.folder / "bug/repro.py"], capture_output=True)
    assert b"the score is 2, and should be at least 3" in done.stderr


@pytest.mark.probe
def test_inputs_with_other_names_are_never_fed_by_their_order(fed):
    assert fed.results["misnamed"]["outcome"] == "untested"
    assert (
        "one.npz: The model has no input 'arr_0'. Its inputs: b, a"
        in fed.results["misnamed"]["message"]
    )


@pytest.mark.probe
def test_samples_are_found_at_any_depth_as_numpy_saves_them(project):
    models.save(project.folder / "net.onnx", lambda g: [g.op("Neg", g.input("x", [1, 3]))])
    project.write("metrics.py", METRICS)
    entry = 'path = "net.onnx"\ndata = "d"\nmetric = "metrics.py:count"\nthreshold = 0'
    project.write("zoowatch.toml", f"[models.net]\n{entry}")
    for name in ("a", "val/cat/1", "val/cat/2", "val/dog/1"):
        np.save(project.write(f"d/{name}.npy", ""), np.ones(3))
    project.run("--build", ORT)
    assert project.sql("SELECT outcome, score FROM results") == [{"outcome": "pass", "score": 4}]

    np.save(project.folder / "d/labels.npy", np.arange(4))
    complaint = project.zoowatch("run", "--build", ORT, expect=2).stderr
    assert "labels.npy: The input file has the shape [1, 4], but x needs [1, 3]" in complaint
    assert project.json("diff", ORT, ORT, expect=3)["verdict"] == "none"
    assert (
        "give it once"
        in project.zoowatch("diff", ORT, ORT, "--model=a", "--model=b", expect=2).stderr
    )


@pytest.mark.probe
def test_a_metric_that_raises_leaves_no_verdict_until_it_is_mended(fed):
    assert fed.results["broken"]["outcome"] == "untested"
    assert "ZeroDivisionError" in fed.results["broken"]["message"]
    fed.write("metrics.py", METRICS.replace("1 / 0", "1").replace("len(outputs)", "5"))
    again = fed.run("broken", "counted", "--build", ORT)
    assert [each["outcome"] for each in again.values()] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ('metric = "top1"', "give both `metric` and `threshold`"),
        ('metric = "top-1"\nthreshold = 1', "Did you mean 'top1'"),
        ('metric = "top1"\nthreshold = 99', "up to 1"),
        ('metric = "gone.py:score"\nthreshold = 1', "does not exist"),
        ('data = "nowhere"', "No such file"),
        ('data = "."', "holds no inputs"),
    ],
)
def test_a_mistake_in_the_settings_is_named(project, entry, complaint):
    models.save(project.folder / "net.onnx")
    project.write("zoowatch.toml", f'[models.net]\npath = "net.onnx"\n{entry}')
    assert complaint in project.zoowatch("run", "--build", ORT, expect=2).stderr


SHIFTED = "import tiny_adapter as t; t.KERNELS['relu'] = lambda x: x.clip(0) + {}"


@pytest.fixture(scope="module")
def shifting(tmp_path_factory):
    """Relu's outputs move a little, then a lot, and then back."""
    project = SharedProject(tmp_path_factory.mktemp("shifting"))
    save_models(project.folder, "Relu", "Neg")
    loose = 'models.relu = { path = "relu.onnx", atol = 0.5 }\nmodels.neg.path = "neg.onnx"'
    project.write("zoowatch.toml", f"{python_config()}\n{loose}")
    project.repo = repo = Repo(project.folder / "acme")
    for name, shift in [
        ("exact", 0),
        ("rounded", "(x > 1).astype(x.dtype) * 2**-20"),
        ("off", 0.25),
        ("still", 0.26),
        ("back", 0),
    ]:
        repo.python(name, relu=SHIFTED.format(shift))
    project.run("--pipeline", "acme", "--build", f"{repo.spec('exact')}..main")
    return project


@pytest.mark.probe
@pytest.mark.index
def test_diff_shows_how_far_outputs_moved_where_both_pass(shifting):
    ends = shifting.repo.spec("exact"), shifting.repo.spec("rounded")
    diff = shifting.json("diff", *ends)
    (moved,) = diff["moved"]
    assert (moved["model"], moved["exact"], moved["old_error"]) == ("relu", True, 0)
    assert moved["moved"] == pytest.approx(2**-20, rel=0.2)
    assert moved["tolerance"] == pytest.approx(0.5, abs=0.01)
    assert "Outputs moved in 1 of 2 jobs" in shifting.zoowatch("diff", *ends).stdout


@pytest.mark.probe
@pytest.mark.index
def test_an_error_far_beyond_rounding_is_a_regression_inside_the_tolerance(shifting):
    spec = shifting.repo.spec
    (regression,) = shifting.json("diff", spec("rounded"), spec("off"), expect=1)["regressions"]
    assert (regression["kind"], regression["jobs"][0]["new"]) == ("precision", "pass")
    assert shifting.json("diff", spec("off"), spec("still"))["verdict"] == "clean"
    assert [g["kind"] for g in shifting.json("diff", spec("still"), spec("back"))["fixes"]] == [
        "precision"
    ]
    search = shifting.json("bisect", "--good", spec("exact"), "--bad", spec("still"))
    assert [each["pr"] for each in search["culprits"]] == [102]
    report = shifting.json("report", spec("exact"), spec("still"))
    assert ": PR 102 made the outputs of 1 model far less" in report["regressions"][0]["title"]


@pytest.mark.probe
@pytest.mark.index
def test_a_metric_decides_in_place_of_the_tolerance(shifting):
    entries = (
        f'[models.{metric}]\npath = "relu.onnx"\nmetric = "{metric}"\nthreshold = {threshold}\n'
        for metric, threshold in [("cosine", 0.8), ("sqnr", 40)]
    )
    config = shifting.write("metrics.toml", f"{python_config()}\n{''.join(entries)}")
    ends = shifting.repo.spec("exact"), shifting.repo.spec("off")
    own = ["--config", config, "--store", "metrics.duckdb"]
    results = shifting.run("--pipeline", "acme", "--build", ends[0], "--build", ends[1], *own)
    assert {name: r["outcome"] for name, r in results.items()} == {
        "cosine": "pass",
        "sqnr": "mismatch",
    }
    scores = {
        each["model"]: each for each in shifting.json("diff", *ends, *own, expect=1)["scores"]
    }
    assert scores["cosine"]["old"] == 1 and 0.8 < scores["cosine"]["new"] < 0.99


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_tvms_merged_composites_show_through_a_loose_tolerance(project):
    project.write("zoowatch.toml", "models.qdq_conv_chain.atol = 1000")
    ends = ["--bad", "tvm@0.25.0.post1", "--good", "tvm@0.26.0", "--pipeline", "composite"]
    arguments = ["smoke:qdq_conv_chain", *ends, "--out", "bug", "--budget", "1s"]
    bundle = project.json("reduce", *arguments, program=INSTALLED)
    assert (bundle["kind"], bundle["reproduces"]) == ("precision", True)
    assert {row["outcome"] for row in project.sql("FROM results")} == {"pass"}
