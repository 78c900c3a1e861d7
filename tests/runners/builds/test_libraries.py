"""Commits that run on the native libraries of a release."""

import pytest

from tests.support.drawn_pages import drawn
from tests.support.project import SharedProject
from tests.support.released_compiler import (
    PACKAGE,
    backend,
    frontend,
    loader,
    madec_repo,
    release,
)

pytestmark = [pytest.mark.probe, pytest.mark.index]

NATIVE = {"src/core/kernels.c": "// edited"}
BREAKS_TANH = backend("assert ir != 'tanh', 'tanh is broken'")


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A watch that has had its first round."""
    project = SharedProject(tmp_path_factory.mktemp("libraries"))
    project.repo = madec_repo(project)
    project.first = project.json("watch", "--once")
    return project


def gate(project, *edits, expect):
    project.repo.git("checkout", "-q", "-b", "change")
    for number, files in enumerate(edits):
        project.repo.commit(f"change {number}", files)
    return project.json("gate", expect=expect)


def test_the_label_and_the_report_say_whose_libraries_a_commit_has(watched):
    assert watched.first["new"] == f"madec+1.0@git:{watched.repo.ids['start']}"
    assert watched.first["outcomes"] == {"pass": 4}
    assert watched.first["libraries"].endswith(f"Python ran on the libraries of {PACKAGE} 1.0.")


def test_native_edits_are_listed_and_leave_no_verdict_until_they_are_ignored(watched):
    found = gate(watched, {"tests/test_it.py": ""}, NATIVE, expect=3)
    assert found["summary"] == "No verdict: native code was not tested"
    assert found["libraries"].endswith("The edits to src/core were not tested.")
    assert f"native edits of 1 commit: PR {99 + len(watched.repo.ids)}." in found["notes"][0]
    diff = watched.zoowatch("diff", "madec@git:main", "madec@git:change", expect=3)
    assert "src/core were not tested" in diff.stdout
    config = watched.folder / "zoowatch.toml"
    config.write_text(config.read_text() + 'ignore = ["src"]\n')
    assert watched.json("gate")["verdict"] == "clean"


@pytest.mark.parametrize(("python", "status"), [({}, 3), (BREAKS_TANH, 1)])
def test_to_run_a_round_again_does_not_make_native_edits_green(watched, python, status):
    watched.repo.commit("native", NATIVE)
    watched.repo.commit("python", python | {"docs/page.md": ""})
    watched.json("watch", "--once", expect=status)
    again = watched.json("watch", "--once", expect=3)
    assert again["summary"] == "No verdict: native code was not tested"


def test_a_break_in_python_is_traced_past_native_edits(watched):
    watched.repo.commit("native", NATIVE)
    culprit = watched.repo.commit("break", BREAKS_TANH)
    watched.repo.commit("more native", {"src/other.c": ""})
    (regression,) = watched.json("watch", "--once", expect=1)["regressions"]
    assert (regression["models"], regression["culprit"]["candidates"]) == (["tanh"], [culprit])


@pytest.mark.parametrize("others", [[], [{"docs/page.md": ""}]])
def test_a_commit_that_lacks_its_own_native_edits_is_never_the_culprit(watched, others):
    for number, files in enumerate([BREAKS_TANH | NATIVE, *others]):
        watched.repo.commit(f"mixed {number}", files)
    for command in (["gate", "--base", watched.repo.ids["start"]], ["watch", "--once"]):
        found = watched.json(*command, expect=3)
        (gap,) = found["gaps"]
        assert (found["regressions"], gap["models"]) == ([], ["tanh"])
        assert "may only need other libraries" in gap["why"]

    watched.repo.commit("later", {"docs/later.md": ""})
    found = watched.json("watch", "--once", expect=3)
    assert (found["gaps"], found["still_open"], found["fixes"]) == ([gap], [], [])
    start = f"madec@git:{watched.repo.ids['start']}"
    assert watched.json("diff", start, "madec@git:main", expect=3)["regressions"] == []
    watched.repo.commit("mended", backend())
    assert watched.json("watch", "--once")["outcomes"] == {"pass": 4}


def test_a_commit_that_lacks_its_own_native_edits_gets_no_credit_for_a_fix(watched):
    watched.repo.commit("behind the libraries", BREAKS_TANH)
    watched.json("watch", "--once", expect=1)
    watched.repo.commit("catches up", backend() | NATIVE)
    (fix,) = watched.json("watch", "--once", expect=3)["fixes"]
    assert [finding["status"] for finding in fix["fixed_by"]] == ["libraries"]
    assert fix["title"].endswith("(or only its fit with the libraries)")


def test_the_overview_is_as_clean_as_a_round_whose_search_met_a_commit_that_does_not_load(watched):
    watched.repo.commit("breaks", BREAKS_TANH)
    watched.json("watch", "--once", expect=1)
    watched.repo.commit("does not load", loader(abi=2))
    watched.repo.commit("mended", loader(1) | backend())
    assert watched.json("watch", "--once")["verdict"] == "clean"
    (banner,) = drawn(watched.store, "/").banners
    assert "✓ No open regression" in banner and f"the libraries of {PACKAGE} 1.0" in banner


def test_a_watch_has_no_verdict_until_a_lost_checker_is_back(watched):
    unchecked = {path: f"{text}UNCHECKED = True\n" for path, text in loader(1).items()}
    for name, files in [("loses", unchecked), ("later", {"docs/later.md": ""})]:
        watched.repo.commit(name, files)
        (gap,) = watched.json("watch", "--once", expect=3)["gaps"]
        assert "its madec checker did not pass the self-test" in gap["why"]
    watched.repo.commit("mended", loader(1))
    assert watched.json("watch", "--once")["gaps"] == []


def test_python_beside_the_package_is_tested_too(watched):
    files = backend("import beside; ir = beside.RENAMED.get(ir, ir)")
    watched.repo.commit("uses", files | {"python/beside.py": "RENAMED = {}"})
    found = gate(watched, {"python/beside.py": "RENAMED = {'relu': 'abs'}"}, expect=1)
    assert found["regressions"][0]["models"] == ["relu"]


def test_a_shallow_clone_is_refused(watched):
    watched.repo.commit("later", {"docs/later.md": ""})
    (watched.repo.folder / ".git/shallow").write_text(f"{watched.repo.ids['later']}\n")
    assert "git fetch --unshallow" in watched.zoowatch("watch", "--once", expect=2).stderr


def test_a_job_that_asks_the_libraries_for_what_they_lack_is_untested(watched):
    found = gate(watched, frontend("operator = operator.replace('tanh', 'fast_tanh')"), expect=3)
    assert found["outcomes"] == {"pass": 3, "untested": 1}
    assert f"asks the libraries of {PACKAGE} 1.0 for what they lack" in found["gaps"][0]["why"]


def test_python_that_does_not_load_on_the_libraries_is_untested(watched):
    found = gate(watched, loader(abi=2), expect=3)
    assert found["summary"].endswith("does not load")
    assert f"libraries of {PACKAGE} 1.0: ImportError: The library has another" in found["problem"]


def test_a_file_that_a_commit_deletes_does_not_come_back_from_the_release(watched):
    watched.repo.commit("reads", backend("open(madec.__path__[0] + '/table.txt').close()"))
    watched.repo.git("rm", "-q", "python/madec/table.txt")
    watched.repo.commit("deletes", {})
    builds = ["--build", "madec@git:main~", "--build", "madec@git:main"]
    results = watched.json("run", "abs.onnx", *builds)["results"]
    assert [result["outcome"] for result in results] == ["pass", "error"]


def test_a_watch_moves_to_the_nearest_release_that_loads_and_misses_no_break_there(project):
    repo = madec_repo(project, libraries="nearest")
    release(project, "2.0", abi=2)
    assert project.json("watch", "--once")["new"].startswith("madec+1.0@")
    either = {name: text.replace("!= 1", "> 3") for name, text in loader(1).items()}
    base = repo.commit("either", either)
    assert project.json("watch", "--once", expect=3)["new"].startswith("madec+2.0@")
    release(project, "3.0", abi=3)
    culprit = repo.commit("break", BREAKS_TANH)
    found = project.json("watch", "--once", expect=1)
    assert (found["old"], found["new"]) == (f"madec+3.0@git:{base}", f"madec+3.0@git:{culprit}")
    (regression,) = found["regressions"]
    assert regression["culprit"]["candidates"] == [culprit]
    release(project, "4.0", abi=4)
    repo.commit("needs the newest", loader(4))
    (note,) = project.json("watch", "--once", expect=3)["notes"]
    assert f"Still open on the libraries of {PACKAGE} 3.0" in note and regression["id"] in note


@pytest.mark.parametrize(
    ("build", "words"),
    [
        ("madec+9.9@git:main", "has no release 9.9"),
        ("madec+1.0@1.0", "Write madec@1.0."),
    ],
)
def test_libraries_that_cannot_be_had_are_refused_with_the_remedy(watched, build, words):
    assert words in watched.zoowatch("run", "abs.onnx", "--build", build, expect=2).stderr
