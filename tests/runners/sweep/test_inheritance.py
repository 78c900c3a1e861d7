"""`run --inherit` on commits of a package of passes."""

from importlib import metadata

import pytest

from tests.support.converters import FRONTEND, WRONG, with_statement
from tests.support.history import TVM, Repo, native_repo, python_config, save_models
from tests.support.project import INSTALLED, SharedProject

pytestmark = [pytest.mark.probe, pytest.mark.index]

# Each operator reads the files of the package in a way of its own.
PASSES = """
import subprocess, sys
from pathlib import Path

HERE = Path(__file__).parent

def rewrite():
    def run(module):
        text, fault = str(module.script() if hasattr(module, "script") else module + "("), ""
        if "relu(" in text:
            from imported import fault
        if "tanh(" in text:
            fault = (HERE / "link.py").read_text()
        if "exp(" in text:
            subprocess.run([sys.executable, "-S", "-c", "pass"])
        if "sin(" in text:
            fault = "too long" * ((HERE / "hidden.py").stat().st_size > 5)
        if fault:
            raise RuntimeError(fault)
        return module
    return run
"""
MODELS = ["relu", "tanh", "exp", "abs", "neg"]
# The release gets its ONNX frontend from the checkout, which spares us a copy of all its Python.
OWN_FRONTEND = """
import importlib.util, os, sys

class Finder:
    def find_spec(name, *_):
        if name == "tvm.relax.frontend.onnx.onnx_frontend":
            file = os.path.join(os.path.dirname(__file__), *name.split(".")) + ".py"
            return importlib.util.spec_from_file_location(name, file)

sys.meta_path.insert(0, Finder)
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("inheriting"))
    project.write("zoowatch.toml", python_config())
    save_models(project.folder, "Relu", "Tanh", "Exp", "Abs", "Neg", "Sin")
    project.repo = repo = Repo(project.folder / "acme")
    (repo.folder / "python").mkdir()
    (repo.folder / "python/link.py").symlink_to("opened.py")
    repo.git("add", "python/link.py")
    files = {
        "acme_passes.py": PASSES,
        "imported.py": "fault = ''",
        "opened.py": "",
        "hidden.py": "",
    }
    repo.commit("start", {f"python/{name}": text for name, text in files.items()})
    repo.commit("imported", {"python/imported.py": "fault = 'imported'"})
    repo.commit("opened", {"python/opened.py": "opened"})
    repo.commit("added", {"python/new.py": ""})
    repo.commit("hidden", {"python/hidden.py": "# longer"})
    span = f"{repo.spec('start')}..{repo.ids['added']}"
    project.flags = ["--pipeline", "acme", "--inherit"]
    found = project.json("run", *(f"{m}.onnx" for m in MODELS), *project.flags, "--build", span)
    names = {repo.spec(name): name for name in repo.ids}
    project.results = {(names[each["build"]], each["model"]): each for each in found["results"]}
    return project


def ran(history, commit):
    return {model for model in MODELS if not history.results[commit, model]["inherited_from"]}


def test_a_job_runs_again_if_it_imported_or_opened_the_edited_file_or_started_a_program(history):
    for commit, reached in [("imported", {"relu", "exp"}), ("opened", {"tanh", "exp"})]:
        assert reached < ran(history, commit)
        assert len(ran(history, commit)) == 3  # One more is the audit.


def test_an_added_file_may_change_any_job(history):
    assert ran(history, "added") == set(MODELS)


def test_every_result_is_what_running_it_would_give(history):
    failing = {key for key, each in history.results.items() if each["outcome"] != "pass"}
    assert failing == {
        ("imported", "relu"), ("opened", "relu"), ("added", "relu"),
        ("opened", "tanh"), ("added", "tanh"),
    }  # fmt: skip


def test_an_inherited_result_names_the_commit_that_really_ran_it(history):
    really_ran = {(r["build"], r["model"]) for r in history.results.values() if not r["cached"]}
    inherited = [each for each in history.results.values() if each["inherited_from"]]
    assert len(inherited) == 4
    assert all((each["inherited_from"], each["model"]) in really_ran for each in inherited)


@pytest.mark.system
def test_a_commit_inherits_from_one_whose_native_build_the_same_command_makes(project):
    repo = native_repo(project, project.folder / "builds.log")
    repo.commit("unused", {"python/unused.py": "EDITED = False"})
    repo.native("native", "ONE + 0")
    repo.commit("edit", {"python/unused.py": "EDITED = True"})
    save_models(project.folder, "Relu", "Tanh", "Exp")
    zoo = ["relu.onnx", "tanh.onnx", "exp.onnx", "--pipeline", "acme", "--inherit"]
    found = project.json("run", *zoo, "--build", f"{repo.spec('native')}..{repo.ids['edit']}")
    origins = [each["inherited_from"] for each in found["results"] if each["inherited_from"]]
    assert origins == [repo.spec("native")] * 2  # The third job is the audit.


def test_a_failed_audit_ends_inheriting(history):
    # Three jobs that look at a file without opening it.
    models = "".join(f"models.sin{n} = {{ path = 'sin.onnx', seed = {n} }}\n" for n in range(3))
    history.write("zoowatch.toml", f"{python_config()}\n{models}")
    span = f"{history.repo.spec('added')}..{history.repo.ids['hidden']}"
    done = history.zoowatch("run", *history.flags, "--build", span)
    assert "An audit failed: sin" in done.stderr
    query = (
        f"SELECT outcome, inherited_from FROM results WHERE build = '{history.repo.spec('hidden')}'"
    )
    assert history.sql(query) == [{"outcome": "error", "inherited_from": None}] * 3


@pytest.mark.ray
def test_on_a_real_tvm_an_edit_to_a_converter_reruns_only_its_job_and_the_audit(history):
    repo = Repo(history.folder / "frontend")
    text = metadata.distribution("apache-tvm").read_text(f"../{FRONTEND.removeprefix('python/')}")
    repo.commit("start", {FRONTEND: text, "python/sitecustomize.py": OWN_FRONTEND})
    repo.commit("relu", {FRONTEND: with_statement(text, "Relu", WRONG)})
    history.write("tvm.toml", python_config("frontend", TVM))
    span = f"{repo.spec('start')}..{repo.ids['relu']}"
    arguments = ["--config", "tvm.toml", "--store", "tvm.duckdb", "--build", span, "--inherit"]
    results = history.json(
        "run", "relu.onnx", "abs.onnx", "neg.onnx", *arguments, program=INSTALLED
    )["results"]
    before, (relu, *others) = results[:3], results[3:]
    assert {each["outcome"] for each in before + others} == {"pass"}
    assert (relu["outcome"], relu["inherited_from"]) == ("mismatch", None)
    assert {each["inherited_from"] for each in others} == {None, repo.spec("start")}
