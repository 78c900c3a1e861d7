import re
import shlex

import duckdb
import pytest

from tests.support import models
from tests.support.project import INSTALLED
from zoowatch.zoo.store.database import Store

ORT = "onnxruntime@installed"


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "smok"], "Did you mean 'smoke'?"),
        (["run", "net.onnx", "--build", "tvm@0.99.0"], "no release 0.99.0"),
        (["run", "net.onnx", "--build", "tvn@0.26.0"], "Did you mean 'tvm'?"),
        (["run", "net.onnx", "--build", "0.26.0"], "as in tvm@0.26.0"),
        (["run", "net.onnx", "--pipeline", "composit"], "Did you mean 'composite'?"),
        (["run", "net.onnx", "--target", "lvm"], "does not accept the target lvm"),
        (["run", "net.onnx", "--config", "absent.toml"], "absent.toml"),
        (["run", "net.onnx", "--store", "net.onnx"], "Cannot open the store"),
        (["--store", "absent.duckdb", "sql", "SELECT 1"], "absent.duckdb"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(project, arguments, cause):
    content = models.save(project.folder / "net.onnx").read_bytes()
    done = project.zoowatch(*arguments, expect=2)
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert (project.folder / "net.onnx").read_bytes() == content


def test_a_misspelt_config_key_is_named(project):
    project.write("zoowatch.toml", '[compilers.tvm]\nrequries = ["onnx"]')
    error = project.zoowatch("run", expect=2).stderr
    assert "'requries' in [compilers.tvm]. Did you mean 'requires'?" in error


@pytest.mark.parametrize("command", [["run"], ["show"], ["sql", "SELECT 1"], ["dashboard"]])
def test_a_store_from_a_newer_zoowatch_is_refused_and_left_alone(project, command):
    Store.create(project.store)
    with duckdb.connect(project.store, config={"autoload_known_extensions": False}) as connection:
        connection.execute("UPDATE zoowatch_format SET version = 999")
    content = project.store.read_bytes()
    assert "newer zoowatch" in project.zoowatch(*command, expect=2).stderr
    assert project.store.read_bytes() == content


def test_sql_prints_any_value_as_json(project):
    Store.create(project.store)
    query = "SELECT 1.5 AS a, 'nan'::DOUBLE AS b, sum(2) AS c, DATE '2026-01-02' AS d, [1] AS d"
    assert project.json("sql", query) == [
        {"a": 1.5, "b": None, "c": 2, "d": "2026-01-02", "d_1": [1]}
    ]


@pytest.mark.probe
def test_a_pass_that_no_build_has_is_a_mistake_and_a_stray_model_entry_is_noted(project):
    models.save(project.folder / "network.onnx")
    config = "pipelines.mine.passes = ['relax.transform.FoldConstants']\nmodels.netwrok.atol = 1"
    project.write("zoowatch.toml", config)
    error = project.zoowatch("run", "network.onnx", "--pipeline", "mine", expect=2).stderr
    assert "Did you mean FoldConstant?" in error and "[models.netwrok]" in error
    alike = project.zoowatch("diff", "tvm@installed", "tvm@installed", expect=3)
    assert "fail on both" in alike.stdout and "1 job untested" in alike.stderr
    assert "It cannot run on either build" in alike.stdout and "FoldConstants" in alike.stdout


@pytest.mark.probe
@pytest.mark.ray
def test_a_users_own_zoo_package_does_not_hide_ours_from_rays_workers(project):
    models.save(project.folder / "zoo/net.onnx")
    for module in ("zoo/__init__.py", "runners.py"):
        project.write(module, "raise ImportError('the user\\'s own')")
    results = project.run("zoo/net.onnx", "--build", ORT, program=INSTALLED)
    assert results["net"]["outcome"] == "pass"


@pytest.mark.probe
@pytest.mark.parametrize("is_known", [False, True])
def test_the_command_that_diff_suggests_gives_it_a_verdict(project, is_known):
    models.save(project.folder / "my models/net.onnx")
    project.write("zoowatch.toml", 'compilers.twin = {runner = "onnxruntime", env = {A = "1"}}')
    project.run("my models", "--build", ORT, "--pipeline", "basic")
    if is_known:
        models.save(project.folder / "other.onnx", name="other")
        project.run("other.onnx", "--build", "twin@installed")
    error = project.zoowatch("diff", ORT, "twin@installed", expect=3 if is_known else 2).stderr
    project.zoowatch(*shlex.split(re.search("on it: zoowatch (.*)", error)[1]))
    assert project.json("diff", ORT, "twin@installed")["paired"] == 1


@pytest.mark.probe
def test_a_filter_of_diff_that_matches_nothing_is_named(project):
    project.run("onnx-node:test_relu", "--build", ORT)
    for flags, advice in [
        (["--model", "test_rleu"], "Did you mean 'test_relu'?"),
        (["--model", "onnx-node"], "use --suite onnx-node"),
        (["--pipeline", "composite"], "pipeline 'composite'. Known: default."),
    ]:
        assert advice in project.zoowatch("diff", ORT, ORT, *flags, expect=3).stderr
