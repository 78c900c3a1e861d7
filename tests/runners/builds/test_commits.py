"""Describing and building commits, without running any job."""

import pytest

from tests.support.history import TINY, TVM, Repo, python_config
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.examine import examine
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.builds.native.native_build import NativeBuild
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.watch.gate import gate_ends
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import Unbuildable, Untestable, UserError


@pytest.fixture
def repo(project):
    repo = Repo(project.folder / "acme")
    repo.commit("first", {"src/a.c": "1", "python/a.py": "1"})
    return repo


def catalog(project, settings=""):
    settings += "" if "env" in settings else "\nenv.PYTHONPATH = '{checkout}/lib'"
    config = f"[compilers.acme]\n{TVM.keys}repo = 'acme'\n{settings}"
    return Catalog(load_config(project.write("zoowatch.toml", config)), print)


def test_a_range_is_whole_or_every_nth_with_its_last(project, repo):
    for number in range(5):
        repo.commit(f"c{number}", {"a": str(number)})
    ids = list(repo.ids.values())
    for every, chosen in [(1, ids), (2, [*ids[::2], ids[-1]])]:
        specs = catalog(project).expand([f"acme@git:{ids[0][:8]}..main"], every)
        assert [spec.revision for spec in specs] == chosen


@pytest.mark.parametrize(
    ("spec", "settings", "cause"),
    [
        ("acme@git:nonsense", "", "has no commit 'nonsense'"),
        ("acme@git:main..main~1", "", "runs backwards"),
        ("tvm@git:main", "", "set `repo`"),
        ("acme@git:main", "env.PYTHONPATH = 'acme/python'", 'Write "{checkout}/python"'),
        ("acme@git:main", "build = []\nenv = {}", "leads to the commit's files"),
        ("acme@git:main", "build = ['true']\nnative = ['scr']", "'scr', which no commit has"),
        ("acme@git:main", "native = ['src']", "describe `build`"),
        ("acme@git:main", "build = []\noutputs = ['../../x']", "from the top of the repository"),
    ],
)
def test_mistakes_are_named(project, repo, spec, settings, cause):
    repo.commit("second", {"a": ""})
    with pytest.raises(UserError, match=cause):
        found = catalog(project, settings)
        found.resolve(found.expand([spec])[0])


def test_a_folder_inside_another_repository_is_not_taken_for_it(project):
    Repo(project.folder / "outer").commit("only", {"acme/a": ""})
    config = "[compilers.acme]\nrunner = 'tvm'\nrepo = 'outer/acme'"
    with pytest.raises(UserError, match="not the top"):
        Catalog(load_config(project.write("zoowatch.toml", config)), print).expand(
            ["acme@git:HEAD"]
        )


@pytest.mark.index
def test_sources_among_the_outputs_do_not_replace_another_commits(project, repo):
    repo.commit("second", {"python/a.py": "2"})
    settings = "build = ['cp src/a.c python/made']\nnative = ['src/*.c']\noutputs = ['python']"
    commits = catalog(project, settings).commits("acme")
    (first := commits.resolve(repo.ids["first"])).source.build()
    second = commits.resolve(repo.ids["second"])
    assert first.source.outputs == second.source.outputs and first.build.id != second.build.id
    checkout = second.source.realize().leases[-1].folder / "tree"
    assert [(checkout / "python" / name).read_text() for name in ("a.py", "made")] == ["2", "1"]


@pytest.mark.index
@pytest.mark.parametrize(
    ("command", "remembered"),
    [
        ("exit 2", True),
        ("kill -9 $$", False),
        ("sleep 60", False),
    ],
)
def test_the_machines_trouble_is_not_the_commits(project, repo, command, remembered):
    commits = catalog(project, f"build = ['{command}']\nbuild_timeout = 2").commits("acme")
    with pytest.raises(Untestable) as error:
        commits.resolve(repo.ids["first"]).source.build()
    assert isinstance(error.value, Unbuildable) == remembered


@pytest.mark.parametrize(("code", "remembered"), [(1, True), (-9, False), (137, False)])
def test_a_killed_installation_is_not_the_commits(project, repo, monkeypatch, code, remembered):
    monkeypatch.setattr(uv, "uv_into", lambda *_: code)
    commits = catalog(project).commits("acme")
    parts = parts_of(commits.repository, repo.ids["first"], commits.recipe)
    native = NativeBuild(commits.compiler, "key", parts, "", "python", project.folder / "note")
    with pytest.raises(Untestable, match="does not install") as error:
        native.make(project.folder / "outputs")
    assert isinstance(error.value, Unbuildable) == remembered


@pytest.mark.index
def test_what_a_killed_build_left_does_not_condemn_the_commit(project, repo):
    once = project.folder / "once"
    dying = f"touch half {once}; kill -9 $$"
    command = f"test ! -e half && if test -e {once}; then touch whole; else {dying}; fi"
    source = (
        catalog(project, f"build = ['{command}']").commits("acme").resolve(repo.ids["first"]).source
    )
    with pytest.raises(Untestable):
        source.build()
    source.build()
    assert (source.outputs.root / "whole").exists()


@pytest.mark.index
def test_a_checkout_of_the_compiler_must_not_load_the_installed_one(project, repo):
    commit = repo.commit("compiler", {"python/tvm/__init__.py": ""})
    resolved = catalog(project, "build = []").commits("acme").resolve(commit)
    with pytest.raises(Untestable, match="not part of the build"):
        examine(resolved.compiler, resolved.source.realize(), resolved.build.id)


@pytest.mark.index
def test_a_submodule_that_cannot_be_had_says_what_to_set(project, repo):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    commit = repo.commit(
        "vendor", {".gitmodules": '[submodule "v"]\npath = vendor\nurl = ../absent'}
    )
    assert (
        "`mirrors`" in catalog(project, "build = []").commits("acme").resolve(commit).build.problem
    )
    without = catalog(project, "build = []\nsubmodules = false")
    assert without.commits("acme").resolve(commit).build.problem is None


@pytest.mark.index
def test_a_version_that_was_still_to_come_is_the_oldest_that_fits(project, repo):
    repo.date = "2020-06-01T12:00:00Z"
    wanted = '[project]\nname = "acme"\ndependencies = ["six>1.15.0", "idna"]'
    commit = repo.commit("early", {"pyproject.toml": wanted})
    config = python_config().replace(TINY.requires, "iniconfig==2.0.0")
    commits = Catalog(load_config(project.write("zoowatch.toml", config)), print).commits("acme")
    assert {"six==1.16.0", "idna==2.9"} <= set(commits.packages.pins(commit))


@pytest.mark.index
def test_a_gates_head_keeps_its_bases_packages_but_for_those_that_it_asks_for(project, repo):
    def needing(*packages):
        return {"pyproject.toml": f'[project]\nname = "acme"\ndependencies = {list(packages)}'}

    repo.date = "2020-06-01T12:00:00Z"
    repo.commit("base", needing("six", "idna"))
    repo.git("switch", "-qc", "pr")
    repo.date = "2021-06-01T12:00:00Z"
    repo.commit("same", {"python/a.py": "2"})
    repo.commit("asking", needing("six>=1.16", "idna"))
    project.write("zoowatch.toml", python_config().replace(TINY.requires, "iniconfig==2.0.0"))

    def versions(head, is_gate):
        with project.session().workspace() as workspace:
            if is_gate:
                gate_ends(workspace, "main", repo.ids[head])
            packages = workspace.catalog.commits("acme").resolve(repo.ids[head]).build.packages
        return packages["six"], packages["idna"]

    assert versions("same", is_gate=False) == ("1.16.0", "3.2")
    assert versions("same", is_gate=True) == versions("base", is_gate=False) == ("1.15.0", "2.9")
    assert versions("asking", is_gate=True) == ("1.16.0", "2.9")
