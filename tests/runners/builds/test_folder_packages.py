"""Packages that come from a folder of the checkout."""

import pytest

from tests.support.history import PIPELINE, TINY, Repo, package, save_models
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import UserError

CHECK = "import acme_base, idna; assert acme_base.VALUE == 1, 'another base'"


def configure(project, folder, more=""):
    config = f"""{PIPELINE}
        [compilers.acme]
        runner = "{TINY.runner}"
        requires = ["{TINY.requires}", "{{checkout}}/{folder}"]
        repo = "acme"
        build = []
        env.PYTHONPATH = "{{checkout}}/python"
        {more}
    """
    return project.write("zoowatch.toml", config)


def pin(repo, base):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{base},vendor/base")


@pytest.fixture
def repo(project):
    """It asks for a version of its submodule's package that no index has."""
    base, repo = Repo(project.folder / "base"), Repo(project.folder / "acme")
    base.commit("one", package("acme-base", needs=["idna"]) | {"mark": project.mark})
    base.commit("two", {"src/acme_base/__init__.py": "VALUE = 2\n"})
    pin(repo, base.ids["one"])
    files = {
        ".gitmodules": '[submodule "base"]\npath = vendor/base\nurl = ../base\n',
        "pyproject.toml": '[project]\nname = "acme"\ndependencies = ["Acme_Base>=99"]',
        "python/acme_passes.py": repo.passes(relu=CHECK),
    }
    repo.commit("start", files)
    repo.python("tidy")
    pin(repo, base.ids["two"])
    repo.commit("bump", {})
    repo.python("later")
    return repo


@pytest.mark.probe
@pytest.mark.index
def test_a_submodule_is_built_once_for_each_state_and_its_bump_is_the_culprit(project, repo, cache):
    configure(project, "vendor/base")
    save_models(project.folder, "Relu")
    before = set(cache.glob("wheels/*/*.whl"))
    ends = ["--good", repo.spec("start"), "--bad", repo.spec("later")]
    (culprit,) = project.json("bisect", "relu.onnx", "--pipeline", "acme", *ends)["culprits"]
    assert culprit["candidates"] == [repo.ids["bump"]] and "another base" in culprit["message"]
    assert culprit["note"] is None
    assert len(set(cache.glob("wheels/*/*.whl")) - before) == 2


@pytest.mark.probe
@pytest.mark.index
def test_no_result_is_inherited_across_an_edit_to_the_package(project):
    repo = Repo(project.folder / "acme")
    passes = {"python/acme_passes.py": repo.passes(relu=CHECK)}
    repo.commit("start", package("acme-base", "libs/base/", ["idna"]) | passes)
    repo.commit("edit", {"libs/base/src/acme_base/__init__.py": "VALUE = 2\n"})
    configure(project, "libs/base")
    save_models(project.folder / "zoo", "Relu", "Abs")
    builds = ["--build", f"{repo.spec('start')}..main", "--inherit"]
    results = project.json("run", "zoo", "--pipeline", "acme", *builds)["results"]
    assert [r["inherited_from"] for r in results] == [None] * 4
    assert [r["build"] for r in results if r["outcome"] == "error"] == [repo.spec("edit")]


@pytest.mark.index
def test_a_plain_folder_counts_from_the_commit_that_has_it(project):
    repo = Repo(project.folder / "acme")
    repo.python("before")
    repo.commit("with", package("acme-base", "libs/base/"))
    repo.python("beside")
    commits = Catalog(load_config(configure(project, "libs/base")), print).commits("acme")
    before, first, beside = (commits.resolve(commit) for commit in repo.ids.values())
    assert "acme-base" not in before.build.packages
    assert first.build.packages["acme-base"] == beside.build.packages["acme-base"]
    assert list(beside.source.realize().leases[0].folder.glob("lib/*/site-packages/acme_base"))


@pytest.mark.parametrize(
    ("folder", "more", "cause"),
    [
        ("vendor/bsae", "", "which no commit has"),
        ("vendor/base", "submodules = false", "`submodules` leaves out"),
        ("../base", "", "from the top of the repository"),
        ("", "", "the checkout itself"),
    ],
)
def test_mistakes_are_named(project, repo, folder, more, cause):
    with pytest.raises(UserError, match=cause):
        config = load_config(configure(project, folder, more))
        Catalog(config, print).commits("acme").resolve(repo.ids["later"])
