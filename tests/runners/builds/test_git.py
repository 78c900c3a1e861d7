"""Repositories as they are used: forks, other forges, and branches that come and go."""

import subprocess

import pytest

from tests.support.history import Repo, python_config
from tests.support.project import system_program
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.git.checkouts import CheckoutPart, check_out
from zoowatch.runners.builds.git.links import pull_request, web_link
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import UserError

REVIEW = "https://review.example/c/acme/+/"


@pytest.mark.parametrize(
    ("subject", "body", "number", "page"),
    [
        ("[Relay] Mix (#6704)", "", 6704, "a/b/pull/6704"),
        ('Revert "Mix (#6704)" (#7000)', "", 7000, "a/b/pull/7000"),
        ("Merge pull request #12 from a/b", "", 12, "a/b/pull/12"),
        ("Merge branch 'x'", "Text\nSee merge request up/b!34", 34, "up/b/-/merge_requests/34"),
        ("Mix (!35)", "", 35, "a/b/-/merge_requests/35"),
        ("Mix", f"Reviewed-on: {REVIEW}7\nReviewed-on: {REVIEW}8", 8, f"{REVIEW}8"),
        ("Fix #99 at last", "As in (#5)", None, "a/b/commit/abc"),
    ],
)
def test_pull_requests_and_their_pages(subject, body, number, page):
    assert pull_request(subject, body) == number
    link = web_link("ssh://git@forge.example:2222/a/b.git", "abc", subject, body)
    assert link.removeprefix("https://forge.example/") == page


def test_a_forks_commits_from_upstream_link_there(project):
    repo = Repo(project.folder / "acme")
    repo.git("remote", "add", "origin", "https://forge.example/fork/acme")
    repo.git("remote", "add", "upstream", "https://forge.example/first/acme")
    repo.git("update-ref", "refs/remotes/upstream/main", repo.commit("theirs", {"a": "1"}))
    repo.commit("ours", {"a": "2"})
    catalog = Catalog(load_config(project.write("zoowatch.toml", python_config())), print)
    assert list(map(catalog.commits("acme").link, repo.ids.values())) == [
        "https://forge.example/first/acme/pull/100",
        "https://forge.example/fork/acme/pull/101",
    ]


def test_a_mirror_follows_branches_that_are_renamed_or_deleted(project):
    repo = Repo(project.folder / "acme")
    first, url = repo.commit("first", {"a": "1"}), repo.folder.as_uri()
    repo.git("branch", "release")
    assert Repository(url).find("release") == first
    repo.git("branch", "--move", "release", "release/1.0")
    assert (Repository(url).find("release/1.0"), Repository(url).find("release")) == (first, None)
    repo.git("update-ref", "-d", "refs/heads/main")  # Its HEAD now leads nowhere.
    assert (Repository(url).find("release/1.0"), Repository(url).find("main")) == (first, None)


def test_an_unknown_commit_is_reported_without_the_urls_password(project):
    repo = Repo(project.folder / "acme")
    repo.commit("first", {"a": "1"})
    with pytest.raises(UserError, match="has no commit 'absent'") as caught:
        Repository(f"file://me:secret@localhost{repo.folder}").resolve("absent")
    assert "secret" not in str(caught.value)


def test_a_sha256_repository_is_mirrored_and_checked_out(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DEFAULT_HASH", "sha256")
        repo = Repo(project.folder / "acme")
    commit, mirror = repo.commit("first", {"a": "1"}), Repository(repo.folder.as_uri())
    assert len(commit) == 64 and mirror.find("main") == commit
    check_out(project.folder / "tree", [CheckoutPart.of("", mirror.objects, commit, ())])
    assert (project.folder / "tree/a").read_text() == "1"


def ref_formats():
    """Git has reftable from 2.45."""
    usage = subprocess.run([system_program("git"), "init", "-h"], capture_output=True, text=True)
    return ["files", "reftable"] if "ref-format" in usage.stdout + usage.stderr else ["files"]


@pytest.mark.parametrize("ref_format", ref_formats())
@pytest.mark.parametrize("is_url", [False, True])
def test_the_users_ref_format_is_read_in_a_clone_and_its_submodule(
    project, monkeypatch, ref_format, is_url
):
    settings = f'[init]\ndefaultRefFormat = {ref_format}\n[protocol "file"]\nallow = always'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.write("gitconfig", settings)))
    base, repo = Repo(project.folder / "base"), Repo(project.folder / "acme")
    assert (repo.folder / ".git/reftable").is_dir() == (ref_format == "reftable")
    base.commit("base", {"base.h": "1"})
    repo.git("submodule", "add", base.folder.as_uri(), "vendor")
    repo.commit("first", {"a": "1"})
    repo.git("tag", "--annotate", "--message", "One", "v1")
    repo.commit("second", {"a": "2"})
    before = repo.snapshot()
    config = python_config(repo.folder.as_uri() if is_url else "acme")
    commits = Catalog(load_config(project.write("zoowatch.toml", config)), print).commits("acme")
    for name, text, described in [("v1", "1", "v1"), ("main", "2", "v1-1-g"), ("HEAD", "2", "v1-")]:
        parts = parts_of(commits.repository, commits.repository.resolve(name), commits.recipe)
        tree = project.folder / "trees" / name
        check_out(tree, parts, commits.repository.tags)
        assert [(tree / path).read_text() for path in ("a", "vendor/base.h")] == [text, "1"]
        version = repo.git("-C", tree, "describe", "--dirty")
        assert version.startswith(described) and "dirty" not in version
    assert repo.snapshot() == before
