"""Results that a commit takes from another, as a frontend gives the same IR on both."""

import pytest

from tests.support import converters
from tests.support.history import save_models
from tests.support.project import INSTALLED, SharedProject
from tests.support.released_compiler import MODELS, backend, frontend, loader, madec_repo, tvm_repo
from zoowatch.zoo.store import latency, queries
from zoowatch.zoo.store.database import Store

pytestmark = [pytest.mark.probe, pytest.mark.index]

ALL = {"relu", "tanh", "exp", "abs"}
LITE = "python/madec/lite.py"
HOOK = "import madec\ndef register(): madec.LIBRARY['exp'] = 'x'\nregister()"
BRANCHES = {
    "helper": frontend(before="def helper(): pass") | {"tests/test_helper.py": ""},
    "wrong": frontend("operator = operator.replace('tanh', 'exp')"),
    "raises": frontend("assert operator != 'tanh'"),
    "slow": frontend("operator == 'tanh' and sum(range(10**7))"),
    "backend": backend("_ = ir"),
    "hook": frontend(before=HOOK),
    "lite": {LITE: ""},
    "tests": {"tests/test_more.py": "", "docs/page.md": ""},
}


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    """Each of BRANCHES has been run after the commit from which they all start."""
    project = SharedProject(tmp_path_factory.mktemp("inheriting"))
    project.repo = repo = madec_repo(project)
    for name, files in BRANCHES.items():
        repo.git("checkout", "-q", "-b", name, "main")
        repo.commit(name, files)
    builds = [f"--build=madec@git:{name}" for name in ["main", *BRANCHES]]
    names = {commit: name for name, commit in repo.ids.items()}
    project.results = {name: {} for name in repo.ids}
    for result in project.json("run", *MODELS, *builds, "--inherit")["results"]:
        project.results[names[result["build"][-40:]]][result["model"]] = result
    return project


@pytest.mark.parametrize(
    ("branch", "compiled", "failing"),
    [
        ("helper", set(), set()),
        ("lite", set(), set()),
        ("tests", set(), set()),
        ("wrong", {"tanh"}, {"tanh"}),
        ("raises", {"tanh"}, {"tanh"}),
        ("slow", {"tanh"}, set()),
        ("backend", ALL, set()),
        ("hook", ALL, {"exp"}),
    ],
)
def test_a_job_is_compiled_unless_it_must_end_as_before(branches, branch, compiled, failing):
    results = branches.results[branch]
    assert {model for model in ALL if not results[model]["inherited_from"]} == compiled
    assert {model for model in ALL if results[model]["outcome"] != "pass"} == failing


def test_an_inherited_result_names_the_commit_that_really_ran_it(branches):
    origins = {result["inherited_from"] for result in branches.results["helper"].values()}
    assert origins == {branches.results["start"]["relu"]["build"]}


def test_times_are_compared_with_those_of_the_attempt_that_really_ran(branches):
    store = Store.open(branches.store)
    start, helper, later = (
        queries.find_build(store, f"madec@git:{branches.repo.ids[name]}")
        for name in ("start", "helper", "backend")
    )
    assert latency.first_samples(store, start, helper) == {}
    samples = latency.first_samples(store, helper, later)
    assert len(samples) == 4
    assert samples == latency.first_samples(store, start, later)


def test_run_compiles_everything_unless_it_is_to_inherit(branches):
    branches.repo.git("checkout", "-q", "helper")
    branches.repo.commit("more", frontend(before="def more(): pass"))
    results = branches.run(*MODELS, "--build", "madec@git:helper")
    assert [result["inherited_from"] for result in results.values()] == [None] * 4


@pytest.mark.parametrize("is_used", [False, True])
def test_another_formats_frontend_counts_only_if_this_one_imports_it(branches, is_used):
    importing = "from madec import (\n    lite as other,\n)"
    files = frontend("operator = other.RENAMED.get(operator, operator)", importing)
    branches.repo.git("checkout", "-q", "-b", "both", "main")
    branches.repo.commit("both", (files if is_used else {}) | {LITE: "RENAMED = {}"})
    branches.repo.commit("edit", {LITE: "RENAMED = {'tanh': 'exp'}"})
    builds = ["--build", "madec@git:both~", "--build", "madec@git:both"]
    _, result = branches.json("run", "tanh.onnx", *builds, "--inherit")["results"]
    assert result["outcome"] == ("mismatch" if is_used else "pass")
    assert is_used or result["inherited_from"]


def test_nothing_is_inherited_by_a_commit_that_another_frontend_keeps_from_loading(branches):
    (init,) = loader(1).items()
    branches.repo.git("checkout", "-q", "-b", "loaded", "main")
    branches.repo.commit("loaded", {init[0]: f"{init[1]}from madec import lite", LITE: ""})
    branches.repo.commit("unloadable", {LITE: "raise ImportError('no')"})
    assert branches.json("gate", "--base", "loaded~", expect=3)["outcomes"] == {"untested": 4}


def test_a_failed_audit_has_the_gate_compile_everything(branches):
    spoiling = "import madec\nmadec.LIBRARY.update(relu='-x', tanh='-x', exp='-x', abs='-x')"
    branches.repo.git("checkout", "-q", "-b", "spoiled", "main")
    branches.repo.commit("spoiled", frontend(before=spoiling))
    done = branches.zoowatch("gate", "--head", "spoiled", expect=1)
    assert "An audit failed" in done.stderr
    query = f"FROM results WHERE build LIKE '%{branches.repo.ids['spoiled']}'"
    endings = [(row["outcome"], row["inherited_from"]) for row in branches.sql(query)]
    assert endings == [("mismatch", None)] * 4


def test_a_compiler_that_cannot_hash_its_imports_is_still_tested(project):
    madec_repo(project)
    adapter = project.folder / "adapter/madec_adapter.py"
    adapter.write_text(adapter.read_text().replace("return module.encode()", "raise TypeError"))
    (result,) = project.json("run", "abs.onnx", "--build", "madec@git:main")["results"]
    assert result["outcome"] == "pass"


@pytest.mark.ray
def test_on_a_real_tvm_a_gate_compiles_only_what_a_converter_now_imports_otherwise(project):
    repo = tvm_repo(project)
    text = (repo.folder / converters.FRONTEND).read_text()
    text = converters.with_statement(text, "Relu", converters.WRONG)
    text = converters.with_statement(text, "Abs", converters.HARMLESS)
    repo.commit("relu", {converters.FRONTEND: text})
    save_models(project.folder, "Relu", "Abs", "Neg")
    arguments = ["gate", "relu.onnx", "abs.onnx", "neg.onnx", "--base", "HEAD~", "--format", "json"]
    done = project.zoowatch(*arguments, expect=1, program=INSTALLED)
    assert "on the libraries of apache-tvm 0.27.0.post1" in done.stdout
    query = f"FROM results WHERE build = 'tvm+0.27.0.post1@git:{repo.ids['relu']}'"
    endings = {row["model"]: (row["outcome"], row["inherited_from"]) for row in project.sql(query)}
    start = f"tvm+0.27.0.post1@git:{repo.ids['start']}"
    assert endings == {"relu": ("mismatch", None), "abs": ("pass", start), "neg": ("pass", start)}
