"""Files in Git LFS. A checkout has their content or lacks them, and never has a pointer."""

import os
import shutil
from dataclasses import replace

import pytest

from tests.support.history import Repo, python_config, save_models
from tests.support.project import system_program
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.git.checkouts import check_out, left_out
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.host import file_sets
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import Untestable

pytestmark = pytest.mark.system

FILTER = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
ODD = "data/a, [é] *.bin"


@pytest.fixture(autouse=True)
def git_config(project, monkeypatch):
    system_program("git-lfs")
    file = project.write("gitconfig", f'{FILTER}[protocol "file"]\nallow = always\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(file))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return file


def lfs_repo(folder, files):
    repo = Repo(folder)
    repo.commit("first", {".gitattributes": "*.bin filter=lfs -text\n", **files})
    assert all("git-lfs" in repo.git("show", f"HEAD:{path}") for path in files)
    return repo


@pytest.fixture
def repo(project):
    return lfs_repo(project.folder / "acme", {"table.bin": "one", ODD: "odd"})


def commits_of(project, location="acme", ignore=()):
    config = f"{python_config(location)}\ncompilers.acme.ignore = {list(ignore)}"
    return Catalog(load_config(project.write("zoowatch.toml", config)), print).commits("acme")


def parts(project, location="acme", revision="main", ignore=()):
    commits = commits_of(project, location, ignore)
    return parts_of(commits.repository, commits.repository.resolve(revision), commits.recipe)


def contents(tree):
    return {str(file.relative_to(tree)): file.read_text() for file in tree.rglob("*.bin")}


def stored(folder, text):
    files = (file for file in folder.rglob("lfs/objects/*/*/*") if file.read_text() == text)
    return next(files, None)


def add_submodule(project, repo):
    base = lfs_repo(project.folder / "base", {"weights.bin": "inner"})
    repo.git("submodule", "add", base.folder.as_uri(), "vendor")
    repo.commit("vendor", {})
    return base


# Below, a URL is also read with the filter, and a clone without it.
@pytest.mark.parametrize(("is_url", "settings"), [(False, FILTER), (True, "[lfs]\nfetchexclude=*")])
def test_a_checkout_has_the_content(project, repo, git_config, settings, is_url):
    add_submodule(project, repo)
    git_config.write_text(settings)
    before, tree = repo.snapshot(), project.folder / "tree"
    check_out(tree, parts(project, repo.folder.as_uri() if is_url else "acme"))
    assert contents(tree) == {"table.bin": "one", ODD: "odd", "vendor/weights.bin": "inner"}
    assert repo.git("-C", tree, "status", "--porcelain") == ""
    assert repo.snapshot() == before


def test_each_commit_has_its_own_content_and_mode(project, repo):
    (repo.folder / "table.bin").chmod(0o755)
    repo.commit("edited", {"table.bin": "two"})
    repo.commit("plain", {".gitattributes": "data/* filter=lfs\n", "table.bin": "three"})
    repo.git("rm", "table.bin")
    repo.commit("removed", {})
    for name, text in {"first": "one", "edited": "two", "plain": "three", "removed": None}.items():
        check_out(project.folder / name, parts(project, revision=repo.ids[name]))
        assert contents(project.folder / name).get("table.bin") == text
    assert os.access(project.folder / "edited/table.bin", os.X_OK)
    assert not os.access(project.folder / "first/table.bin", os.X_OK)


def test_a_node_is_sent_the_content(project, repo, monkeypatch):
    add_submodule(project, repo)
    found = parts(project, ignore=["data"])
    assert found[0].source.name != parts(project)[0].source.name
    sent = [list(part.source.pack()) for part in found]
    shutil.rmtree(repo.folder)
    monkeypatch.setattr(file_sets, "on_remote_node", True)
    for part, chunks in zip(found, sent, strict=True):
        part.source.unpack(chunks)
    check_out(project.folder / "tree", found)
    assert contents(project.folder / "tree") == {"table.bin": "one", "vendor/weights.bin": "inner"}


def test_content_that_a_clone_lacks_leaves_the_commit_untested(project, repo):
    stored(repo.folder, "odd").unlink()
    save_models(project.folder, "Relu")
    commits_of(project)
    job = project.run("relu.onnx", "--build", "acme@git:main", expect=3)["relu"]
    assert job["outcome"] == "untested"
    assert all(words in job["message"] for words in (ODD, "lfs fetch --all", "`ignore`"))


def test_content_that_a_server_lacks_is_named(project, repo):
    stored(repo.folder, "one").unlink()
    with pytest.raises(Untestable, match=r"^table.bin is in Git LFS.* could not be fetched"):
        parts(project, repo.folder.as_uri())


def test_only_a_download_needs_git_lfs(project, repo, monkeypatch):
    programs = project.folder / "bin"
    programs.mkdir()
    for name in ("git", "git-upload-pack"):
        (programs / name).symlink_to(system_program(name))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("GIT_EXEC_PATH", str(programs))
    check_out(project.folder / "tree", parts(project))
    assert contents(project.folder / "tree") == {"table.bin": "one", ODD: "odd"}
    with pytest.raises(Untestable, match=r"\(and 1 other file\).* git-lfs is not installed"):
        parts(project, repo.folder.as_uri())


def test_what_is_ignored_is_neither_fetched_nor_left_as_a_pointer(project, repo, monkeypatch):
    monkeypatch.setenv("ZOOWATCH_CACHE", str(project.folder / "cache"))
    add_submodule(project, repo)
    url, tree = repo.folder.as_uri(), project.folder / "tree"
    found = parts(project, url, ignore=["data", "vendor/*.bin"])
    check_out(tree, found)
    assert contents(tree) == {"table.bin": "one"}
    assert left_out(found) == [ODD, "vendor/weights.bin"]
    fetched = [text for text in ("one", "odd", "inner") if stored(project.folder / "cache", text)]
    assert fetched == ["one"]
    tree = project.folder / "whole"
    check_out(tree, parts(project, url))
    assert contents(tree) == {"table.bin": "one", ODD: "odd", "vendor/weights.bin": "inner"}


def test_a_submodules_content_comes_from_its_url_if_the_clone_lacks_it(project, repo):
    base = add_submodule(project, repo)
    stored(repo.folder, "inner").unlink()
    check_out(project.folder / "tree", parts(project))
    assert contents(project.folder / "tree")["vendor/weights.bin"] == "inner"
    commits = commits_of(project)
    stored(base.folder, "inner").unlink()
    offline = replace(commits.recipe, mirrors={base.folder.as_uri(): str(base.folder)})
    with pytest.raises(Untestable, match=r"^vendor/weights.bin is in Git LFS"):
        parts_of(commits.repository, repo.ids["vendor"], offline)


@pytest.mark.parametrize("kind", ["worktree", "shared", "moved"])
def test_the_store_is_found_where_git_lfs_has_it(project, repo, git_config, kind):
    git_config.write_text("")
    other = project.folder / "other"
    if kind == "worktree":
        repo.git("-c", "core.hooksPath=/dev/null", "worktree", "add", other)
    elif kind == "shared":
        repo.git("clone", "--shared", ".", other)
    else:
        repo.git("config", "lfs.storage", (repo.folder / ".git/lfs").rename(project.folder / "lfs"))
        repo.folder.rename(other)
    check_out(project.folder / "tree", parts(project, "other"))
    assert contents(project.folder / "tree") == {"table.bin": "one", ODD: "odd"}


def test_damaged_content_is_not_checked_out(project, repo):
    damaged = stored(repo.folder, "one")
    damaged.unlink()
    damaged.write_text("eno")
    with pytest.raises(Untestable, match=f"table.bin is damaged.* Delete {damaged}"):
        check_out(project.folder / "tree", parts(project))
    assert not (project.folder / "tree/table.bin").exists()


def test_a_partial_clone_is_not_taken_to_have_no_pointers(project, repo):
    repo.commit("own", {"own.bin": project.mark})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--bare", "--filter=blob:none", repo.folder.as_uri(), "../partial")
    with pytest.raises(Untestable, match="Name a full clone"):
        parts(project, "partial")
