"""`coverage --code`."""

import importlib.util
from pathlib import Path

import pytest

from tests.support.history import TINY, Repo, python_config, save_models
from tests.support.project import INSTALLED
from tests.support.python_frontend import write_adapter

FRONTEND = """\
import os
import time

TABLE = {"Tanh": "np.tanh(x)"}


def convert(operator):
    "A docstring is no statement."
    if operator == "Exp":
        os.abort()
    if operator == "Sin":
        time.sleep(600)
    if operator == "Relu":
        return "np.maximum(x, 0)"
    return TABLE[
        operator
    ]


class Unused:
    LIMIT = 3

    def first(self):
        def inner():
            return 1

        return inner
"""


@pytest.fixture
def made(project):
    project.write("site/made/__init__.py", "")
    project.write("site/made/frontend.py", FRONTEND)
    runner = write_adapter(project, "made", "frontend.py")
    project.write(
        "zoowatch.toml",
        f"""
        compilers.made.runner = "{runner}"
        compilers.made.env.PYTHONPATH = "{project.folder}/site"
        models.sin.timeout = 1
        """,
    )
    return project


@pytest.mark.probe
@pytest.mark.index
def test_only_functions_count_and_a_death_loses_only_its_own_lines(made):
    save_models(made.folder / "zoo", "Exp", "Neg", "Relu", "Sin")
    found = made.json("coverage", "--code", "zoo", "--build", "made@installed", "--by-model")

    assert found["outcomes"] == {"crash": 1, "error": 1, "pass": 1, "timeout": 1}
    assert found["died"] == ["exp", "sin"]
    (area,) = found["areas"]
    unused, convert = area.pop("functions")
    assert area == {
        "name": "Frontend",
        "lines": 10,
        "lines_run": 5,
        "branches": 6,
        "branches_run": 4,
    }
    assert (unused["name"], unused["unreached"]) == ("Unused.first", [[24, 27]])
    assert (convert["name"], convert["unreached"]) == ("convert", [[10, 10], [12, 12]])

    lines = {
        model["model"]: set(model["lines"].get("frontend.py", ())) for model in found["by_model"]
    }
    assert lines["relu"] - lines["neg"] == {14}
    assert lines["neg"] - lines["relu"] == {15, 16}  # A model that fails keeps its lines.
    assert not made.sql("select * from results")


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.ray
def test_the_installed_command_prints_the_unreached_lines_of_a_commit(project):
    files = {"python/made/__init__.py": "", "python/made/frontend.py": FRONTEND}
    Repo(project.folder / "acme").commit("first", files)
    base = TINY._replace(runner=write_adapter(project, "made", "frontend.py"))
    project.write("zoowatch.toml", python_config(base=base))
    save_models(project.folder / "zoo", "Relu")
    arguments = ["coverage", "--code", "zoo", "--build", "acme@git:main"]
    printed = project.zoowatch(*arguments, program=INSTALLED).stdout
    assert "Frontend: 4 of 10 lines (40%) and 3 of 6 branches (50%) ran" in printed
    assert "3 of 7 in convert, frontend.py: 10, 12, 15" in printed


@pytest.mark.probe
@pytest.mark.index
def test_a_model_runs_its_own_converter_and_lowering_in_tvm(project):
    save_models(project.folder / "zoo", "Softmax")
    result = project.session().code_coverage(
        project.folder / "zoo", build="tvm@installed", by_model=True
    )
    assert (result.exit_status, result.outcomes) == (0, {"pass": 1})
    areas = {area.name: area for area in result.areas}
    assert areas["TFLite frontend"].lines_run == areas["GPU schedules"].lines_run == 0
    assert "Relay ONNX frontend" not in areas

    never_run = set()
    for function in areas["ONNX frontend"].functions + areas["Lowering"].functions:
        if not function.lines_run:
            never_run.add(function.name)
    assert {"LogSoftmax._impl_v13", "log_softmax"} <= never_run
    assert not {"Softmax._impl_v13", "softmax"} & never_run

    package = Path(importlib.util.find_spec("tvm").origin).parent
    source = (package / "topi/nn/softmax.py").read_text().split("\n")
    run = [source[line - 1] for line in result.by_model[0].lines["topi/nn/softmax.py"]]
    assert any("te.exp(" in line for line in run)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--code", "--build", "onnxruntime@installed"], "names no Python code to measure"),
        (["--code", "--build", "tvm@0.25.0..0.26.0"], "range"),
        (["smoke", "--build", "tvm@0.26.0"], "needs --code"),
        (["--code", "--suite", "smoke", "--build", "tvm@0.26.0"], "coverage --code smoke"),
        (["--code", "--by-model", "--build", "tvm@0.26.0"], "--json"),
    ],
)
def test_what_cannot_be_measured_is_refused(project, arguments, message):
    assert message in " ".join(project.zoowatch("coverage", *arguments, expect=2).stderr.split())
