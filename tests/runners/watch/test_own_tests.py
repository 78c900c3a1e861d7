"""Tests and scripts in the repository under test, of which each commit runs its own."""

import shlex
from importlib import metadata

import pytest

from tests.support.history import TINY, Repo
from tests.support.project import Project
from zoowatch.runners.sweep.pytest_collection import follow_tests
from zoowatch.zoo.models.pytest_suites import ListedTest

CONFIG = f"""
watch = {{ follow = "acme@git:main", models = ["pytest:tests"] }}

[compilers.acme]
{TINY.keys}repo = "."
build = []
env.PYTHONPATH = "{{checkout}}/python"
"""
TARGETS = """
import pytest, acme
@pytest.mark.parametrize("target", acme.TARGETS)
def test_on(target): pass
"""
FOLD = "import folding\ndef test_fold(): assert folding.fold(2, 3) == 6\n"
RIGHT = "def fold(a, b): return a * b"
WRONG = "def fold(a, b): return a + b"


def followed(*builds, remembered=()):
    """Each build is its file's version and its tests. Returns where each test is deleted."""
    listings, versions = {}, {}
    for label, (version, names) in zip("abc", builds, strict=False):
        versions[label] = version
        listings[label] = None if names is None else [ListedTest("f.py", name) for name in names]
    known = [(ListedTest("f.py", name), version) for name, version in remembered]
    tests, deleted_on = follow_tests(listings, known, lambda label, _: versions[label])
    return {test.id: "".join(sorted(deleted_on[test])) for test in tests}


def test_a_test_is_deleted_only_by_an_edit_to_a_file_that_loads():
    assert followed(("1", ["x", "y"]), ("1", ["x"])) == {"x": "", "y": ""}
    assert followed(("1", ["x", "y"]), ("2", ["x", "z"])) == {"x": "", "y": "b", "z": ""}
    assert followed(("1", ["x"]), (None, []), ("3", ["x"])) == {"x": "b"}
    assert followed(("1", ["x"]), ("1", []), ("2", [])) == {"x": "c"}
    assert followed(("1", ["x"]), ("2", [""]), ("3", ["x"])) == {"x": "", "": ""}
    assert followed(("1", ["C::x", "y"]), ("2", ["C"])) == {"C::x": "", "y": "b", "C": ""}
    assert followed(("1", ["x"]), ("2", None)) == {"x": ""}


def test_a_lost_test_stays_in_the_zoo_until_its_file_is_edited():
    remembered = [("y", "1"), ("", "1"), ("old", "0")]
    assert followed(("1", ["x"]), remembered=remembered) == {"x": "", "y": ""}
    assert followed(("1", ["x"]), ("2", ["x"]), remembered=remembered) == {"x": "", "y": "b"}


@pytest.fixture
def repo(tmp_path, monkeypatch, one_rerun):
    repo = Repo(tmp_path / "acme")
    files = {
        "zoowatch.toml": CONFIG,
        "pytest.ini": "[pytest]\npythonpath = .",
        "python/acme.py": "TARGETS = ['cpu', 'npu']",
        "folding.py": RIGHT,
        "tests/test_fold.py": FOLD,
    }
    repo.commit("start", files)
    monkeypatch.chdir(repo.folder)
    repo.session = Project(repo.folder).session
    return repo


def culprits(report):
    found = {}
    for regression in report.regressions:
        found |= dict.fromkeys(regression.models, (regression.kind, regression.culprit.pr))
    return found


@pytest.mark.probe
@pytest.mark.index
def test_a_gate_with_a_fresh_store_judges_the_tests_of_both_sides(repo):
    old = "def test_gone(): pass\ndef test_edited(): assert 1\n"
    repo.commit("more", {"tests/test_targets.py": TARGETS, "tests/test_old.py": old})
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("breaks a module", {"folding.py": WRONG})
    repo.commit("loses a target", {"python/acme.py": "TARGETS = ['cpu']"})
    new = "def test_new(): raise OSError\ndef test_edited(): raise KeyError\n"
    repo.commit("edits tests", {"tests/test_old.py": new})
    report = repo.session().gate()
    assert culprits(report) == {
        "tests/test_fold.py::test_fold": ("mismatch", 102),
        "tests/test_targets.py::test_on[npu]": ("skipped", 103),
        "tests/test_old.py::test_edited": ("error", 104),
        "tests/test_old.py::test_new": ("error", 104),
    }
    assert report.removed == ["tests/test_old.py::test_gone"]
    (lost,) = (regression for regression in report.regressions if regression.kind == "skipped")
    results = Project(repo.folder).json(*shlex.split(lost.reproduce)[1:])["results"]
    assert [result["outcome"] for result in results] == ["pass", "skipped"]


@pytest.mark.probe
@pytest.mark.index
def test_rounds_keep_a_lost_test_open_until_it_is_back_and_list_a_deleted_one(repo):
    repo.commit("more", {"tests/test_targets.py": TARGETS})
    repo.session().watch()
    repo.commit("loss", {"python/acme.py": "TARGETS = ['cpu']"})
    lost = "tests/test_targets.py::test_on[npu]"
    repo.session().run(["pytest:tests"], builds=[repo.spec("loss")])
    assert repo.session().diff(repo.spec("more"), repo.spec("loss")).exit_status == 1
    assert culprits(repo.session().watch()) == {lost: ("skipped", 102)}

    repo.git("rm", "-q", "tests/test_fold.py")
    repo.commit("deletion", {})
    quiet = repo.session().watch()
    assert (quiet.exit_status, quiet.removed) == (0, ["tests/test_fold.py::test_fold"])
    assert [regression.models for regression in quiet.still_open] == [[lost]]
    repo.commit("fix", {"python/acme.py": "TARGETS = ['cpu', 'npu']"})
    assert [fix.models for fix in repo.session().watch().fixes] == [[lost]]


@pytest.mark.probe
@pytest.mark.index
def test_new_tests_and_scripts_are_lent_to_older_commits_and_import_their_modules(repo):
    script = "import folding\nassert folding.fold(2, 3) == 6"
    repo.commit("script", {"own.py": script})
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("culprit", {"folding.py": WRONG})
    newer = "def test_newer(): assert folding.fold(1, 1) == 1"
    repo.commit("later", {"tests/test_fold.py": FOLD + newer, "added.py": script})
    (repo.folder / "untracked.py").write_text(script)
    (repo.folder / "tests/test_untracked.py").write_text(FOLD)

    report = repo.session().gate(["own.py", "untracked.py", "pytest:tests/test_untracked.py"])
    names = ["own", "untracked", "tests/test_untracked.py::test_fold"]
    assert culprits(report) == dict.fromkeys(names, ("mismatch", 102))

    models = ["added.py", "pytest:tests/test_fold.py::test_newer"]
    search = repo.session().bisect(models, good=repo.spec("script"), bad=repo.spec("later"))
    assert {culprit.pr for culprit in search.culprits} == {102}
    assert sum(len(culprit.models) for culprit in search.culprits) == 2


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize("base", ["a release", "a commit by its URL"])
def test_a_gate_has_no_verdict_if_both_sides_take_tracked_tests_from_the_disk(repo, base):
    config = CONFIG + 'package = "cronsim"'
    if base == "a commit by its URL":
        config = CONFIG.replace('repo = "."', f'repo = "{repo.folder.as_uri()}"')
    repo.commit("more", {"zoowatch.toml": config, "tests/test_other.py": "def test_it(): pass"})
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("breaks a module", {"folding.py": WRONG})
    release = f"acme@{metadata.version('cronsim')}"
    report = repo.session().gate(base=release if base == "a release" else "main", head="change")
    assert report.exit_status == 3
    (gap,) = report.gaps
    assert "tracks folding.py" in gap.why and "Compare two commits" in gap.why


@pytest.mark.probe
@pytest.mark.index
def test_a_test_whose_id_is_random_is_a_gap(repo):
    random = TARGETS.replace("acme.TARGETS", "[uuid.uuid4().hex]").replace("acme", "uuid")
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("random", {"tests/test_random.py": random})
    report = repo.session().gate()
    assert report.exit_status == 3 and "`ids=`" in report.gaps[0].why
    repo.commit("steady", {"tests/test_random.py": random.replace("hex]", "hex], ids=['one']")})
    assert repo.session().gate().exit_status == 0
