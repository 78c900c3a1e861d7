"""Reading a compiler's history. A local clone is only read; a URL gets a mirror of our own."""

import re
import shlex
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from zoowatch.runners.builds.git.commands import GitError, git, long_git, object_format_of, try_git
from zoowatch.runners.builds.git.links import pull_request
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    author: str
    date: datetime
    subject: str
    body: str

    @property
    def pr(self) -> int | None:
        return pull_request(self.subject, self.body)


class Summary(NamedTuple):
    subject: str
    paths: list[str]  # that differ from its first parent's


class Repository:
    def __init__(self, location: str) -> None:
        self.location = location
        self.is_local = location.startswith("/")
        self._fetched = self.is_local
        self._depths: dict[str, int] = {}
        self._fetching = threading.Lock()
        self._reference: str | None = None

    @cached_property
    def folder(self) -> Path:
        """Its git directory."""
        if not self.is_local:
            mirror = cache_entry("repositories", digest(self.location))
            return make_once(mirror, self._make_mirror, without_password(self.location))
        try:
            top = git(Path(self.location), "rev-parse", "--absolute-git-dir", "--show-prefix")
        except GitError as error:
            raise UserError(
                f"{self.location} is not a git repository. {error.log.strip()}"
            ) from error
        folder, _, prefix = top.partition("\n")
        if prefix:
            raise UserError(
                f"{self.location} is not the top of a git repository. Set `repo` to the top "
                "folder of the clone."
            )
        return Path(folder)

    def _make_mirror(self, folder: Path) -> None:
        try:
            first = long_git(folder, "ls-remote", "--", self.location).partition("\t")[0]
        except GitError as error:
            raise self._unreachable(error) from error
        git(folder, "init", "--quiet", "--bare", object_format_of(first))

    def _unreachable(self, error: GitError) -> GitError:
        return GitError(f"Could not fetch {without_password(self.location)}.", error.log)

    @cached_property
    def objects(self) -> Path:
        return self.folder / git(self.folder, "rev-parse", "--git-path", "objects")

    @cached_property
    def origin(self) -> str:
        """Where it came from, as relative submodule URLs and links need it."""
        remote = try_git(self.folder, "config", "remote.origin.url") if self.is_local else None
        return remote or self.location

    def upstream_with(self, commit: str) -> str | None:
        """A fork's remote `upstream`, if the commit came from there. Its PR number is theirs."""
        if not self._upstream:
            return None
        is_own = git(self.folder, "rev-list", "-1", commit, "--not", "--remotes=upstream", "--")
        return None if is_own else self._upstream

    @cached_property
    def _upstream(self) -> str | None:
        return try_git(self.folder, "config", "remote.upstream.url")

    def find(self, revision: str) -> str | None:
        """The full id of a commit."""
        if re.fullmatch(r"[0-9a-f]{40,64}", revision) and self._lookup(revision):
            return revision
        with self._fetching:
            if not self._fetched:
                self._fetch_all()
                self._fetched = True
        found = self._lookup(revision)
        if found or self.is_local:
            return found or self._lookup(f"origin/{revision}")
        try:  # Such as refs/pull/1/head, or a commit that no branch holds.
            self._fetch(f"+{revision}:refs/asked/{digest(revision)}")
        except GitError:
            return self._lookup(revision.removeprefix("origin/"))
        return self._lookup(f"refs/asked/{digest(revision)}")

    def resolve(self, revision: str) -> str:
        if "..." in revision:
            if shared := self.merge_base(*map(self.resolve, revision.split("..."))):
                return shared
            raise UserError(
                f"{revision} has no merge base. A shallow clone needs `git fetch --unshallow`."
            )
        if found := self.find(revision):
            return found
        branch = revision.removeprefix("origin/")
        fetch = shlex.join(["git", "fetch", "origin", f"{branch}:refs/remotes/origin/{branch}"])
        remedy = f" A clone of one branch gets another with: {fetch}" if self.is_local else ""
        location = without_password(self.location)
        raise UserError(f"{location} has no commit {revision!r}. Check the name.{remedy}")

    @cache  # noqa: B019 - A repository lives as long as the command.
    def commit(self, commit: str) -> Commit:
        text = git(
            self.folder, "log", "-1", "--encoding=UTF-8", "--format=%P%n%an%n%ct%n%s%n%b", commit
        )
        parents, author, seconds, subject, body = [*text.split("\n", 4), ""][:5]
        date = datetime.fromtimestamp(int(seconds), UTC)
        return Commit(commit, parents.split(), author, date, subject, body)

    def depth(self, commit: str) -> int:
        """Its count of ancestors, which grows along every line of history, whatever the dates."""
        if commit not in self._depths:
            # Counting reads the whole history, which a long range must not do for each commit.
            parents = self.parents(commit)
            below = self._depths.get(parents[0]) if len(parents) == 1 else None
            count = below + 1 if below else int(git(self.folder, "rev-list", "--count", commit))
            self._depths[commit] = count
        return self._depths[commit]

    def merge_base(self, one: str, other: str) -> str | None:
        return try_git(self.folder, "merge-base", one, other)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return try_git(self.folder, "merge-base", "--is-ancestor", older, newer) is not None

    def parents(self, commit: str) -> list[str]:
        return self.commit(commit).parents

    def path(self, good: str, bad: str) -> list[str]:
        """The first parents of `bad`, oldest first, from the newest of them that `good` has."""
        chain = git(self.folder, "rev-list", "--first-parent", bad, f"^{good}", "--").split()[::-1]
        return [*self.parents(chain[0])[:1], *chain] if chain else [bad]

    def between(self, good: str, bad: str) -> list[str]:
        """Every commit that `bad` has and `good` lacks, ancestors first."""
        return git(
            self.folder, "rev-list", "--topo-order", "--reverse", bad, f"^{good}", "--"
        ).split()

    def ancestors(self, commit: str, most: int) -> list[str]:
        """By first parents, the nearest first."""
        flags = ["--first-parent", "--skip=1", f"--max-count={most}"]
        return git(self.folder, "rev-list", *flags, commit, "--").split()

    def edited_files(self, old: str, new: str, ignoring: list[str]) -> list[str] | None:
        """None if anything else was done: a file added or removed, or a link or a mode changed."""
        changes = self._changes(old, new, *(f":!{path}" for path in ignoring))
        are_edits = all(c[0][1:] == c[1] and c[1].startswith("100") for c, _ in changes)
        return [path for _, path in changes] if are_edits else None

    def changed_paths(self, old: str, new: str) -> list[str]:
        return [path for _, path in self._changes(old, new)]

    def summaries(self, commits: Sequence[str]) -> dict[str, Summary]:
        flags = ["--no-walk=unsorted", "--stdin", "-m", "--first-parent", "--name-only", "-z"]
        flags += ["--no-renames", "--encoding=UTF-8", "--format=%x00%x01%H %s"]
        listed = git(self.folder, "log", *flags, feed="\n".join([*commits, ""])) if commits else ""
        found = {}
        for title, *paths in (entry.split("\0") for entry in listed.split("\0\1")[1:]):
            commit, _, subject = title.partition(" ")
            found[commit] = Summary(subject, [path.lstrip("\n") for path in paths if path])
        return found

    def files_with(self, texts: Sequence[str], commit: str) -> set[str]:
        """Those that hold any of `texts`."""
        patterns = (word for text in texts for word in ("-e", text))
        listed = try_git(self.folder, "grep", "-lIFz", "--no-color", *patterns, commit, "--") or ""
        return {name.partition(":")[2] for name in listed.split("\0") if name}

    def is_cut_between(self, good: str, bad: str) -> bool:
        """Whether a shallow clone lacks some of the commits that `bad` has and `good` lacks."""
        if git(self.folder, "rev-parse", "--is-shallow-repository") != "true":
            return False
        return bool(git(self.folder, "rev-list", "-1", "--max-parents=0", bad, f"^{good}", "--"))

    def first_parents(self, commits: list[str]) -> dict[str, str | None]:
        """Those on the way down from each commit. None lies below the first, the least deep."""
        stops = (
            [f"^{parent}" for parent in self.parents(commits[0])]
            if self._lookup(commits[0])
            else []
        )
        # Commits that were rebased away may be gone.
        flags = ["--ignore-missing", "--first-parent", "--parents", "--stdin"]
        listed = git(self.folder, "rev-list", *flags, feed="\n".join([*commits, *stops, ""]))
        lines = map(str.split, listed.splitlines())
        return {line[0]: line[1] if line[1:] else None for line in lines}

    def read(self, commit: str, path: str) -> str | None:
        return try_git(self.folder, "cat-file", "blob", f"{commit}:{path}")

    def files(self, commit: str, *pathspecs: str) -> list[tuple[str, str, str]]:
        """The mode, object id and path of what matches; a submodule counts as one file."""
        changes = self._changes(self._empty_tree, commit, *pathspecs)
        return [(change[1], change[3], path) for change, path in changes]

    def differences(self, old: str, new: str, *pathspecs: str) -> dict[str, tuple[str, str]]:
        """Each path that differs, with its two modes. It runs git once for a commit, not a pair."""
        one, other = self._departures(old, pathspecs), self._departures(new, pathspecs)
        return {
            path: (one.get(path, (usual, usual))[1], other.get(path, (usual, usual))[1])
            for path, (usual, *_) in sorted(one.items() ^ other.items())
        }

    def entries(self, commit: str, paths: Iterable[str]) -> list[object]:
        """Equal for two commits that are equal at these paths. Only within one command."""
        departures = self._departures(commit, ())
        return [(path, departures.get(path)) for path in paths]

    @cache  # noqa: B019 - A repository lives as long as the command.
    def _departures(self, commit: str, pathspecs: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """From the first commit that was asked about: the mode there, and the mode and id here."""
        with self._fetching:
            self._reference = self._reference or commit
        changes = self._changes(self._reference, commit, *pathspecs)
        return {path: (change[0][1:], change[1], change[3]) for change, path in changes}

    def blob_sizes(self, blobs: set[str]) -> dict[str, int]:
        trouble = (
            f"{without_password(self.location)} lacks some of the commit's files, as a partial "
            "clone does. Name a full clone, or a URL, as `repo`."
        )
        form, feed = "--batch-check=%(objectname) %(objectsize)", "\n".join([*blobs, ""])
        try:
            sizes = dict(map(str.split, git(self.folder, "cat-file", form, feed=feed).splitlines()))
        except GitError as error:
            raise GitError(trouble, error.log) from error
        if "missing" in sizes.values():
            raise GitError(trouble)
        return {blob: int(size) for blob, size in sizes.items()}

    def fetch_lfs(self, pointers: set[str]) -> None:
        """Into a mirror, what these blobs point to."""
        # git-lfs fetches by commit, so they get one of their own.
        listing = "".join(f"100644 blob {blob}\t{blob}\n" for blob in pointers)
        author = ["-c", "user.name=zoowatch", "-c", "user.email=zoowatch@invalid"]
        with FileLock(f"{self.folder}.lock"):
            tree = git(self.folder, "mktree", feed=listing)
            commit = git(self.folder, *author, "commit-tree", "--no-gpg-sign", "-m", "LFS", tree)
            remote = ["-c", f"remote.origin.url={self.location}"]
            whole = ["--include=", "--exclude="]  # Whatever the user's config leaves out.
            long_git(self.folder, *remote, "lfs", "fetch", *whole, "origin", commit)

    def _changes(self, old: str, new: str, *pathspecs: str) -> list[tuple[list[str], str]]:
        """Each path, after its two modes and its two object ids."""
        flags = ["-r", "-z", "--no-renames", "--ignore-submodules=none"]
        fields = git(self.folder, "diff-tree", *flags, old, new, "--", *pathspecs).split("\0")
        return list(zip(map(str.split, fields[::2]), fields[1::2], strict=False))

    def ever_had(self, path: str) -> bool:
        return bool(git(self.folder, "rev-list", "-1", "--all", "--", path))

    @cached_property
    def tags(self) -> str:
        """In the form of a packed-refs file."""
        return git(self.folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")

    @cached_property
    def _empty_tree(self) -> str:
        return git(self.folder, "hash-object", "-t", "tree", "--stdin")

    def _lookup(self, revision: str) -> str | None:
        return try_git(
            self.folder,
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            f"{revision}^{{commit}}",
        )

    def _fetch_all(self) -> None:
        branches = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
        try:
            self._fetch(*branches, "+HEAD:refs/head")
        except GitError:  # Its HEAD may name a branch that is gone.
            self._fetch(*branches)
            git(self.folder, "update-ref", "-d", "refs/head")
        git(self.folder, "symbolic-ref", "HEAD", "refs/head")

    def _fetch(self, *refspecs: str) -> None:
        with FileLock(f"{self.folder}.lock"):
            for stale in self.folder.rglob("*.lock"):  # From a fetch that was killed.
                stale.unlink()
            # As one pack, so that a commit is never there without its files.
            git(self.folder, "config", "fetch.unpackLimit", "1")
            try:
                long_git(
                    self.folder,
                    "fetch",
                    "--quiet",
                    "--prune",  # A deleted branch must not resolve, or block one named like it.
                    "--update-shallow",
                    "--update-head-ok",
                    "--",
                    self.location,
                    *refspecs,
                )
            except GitError as error:
                raise self._unreachable(error) from error


def without_password(url: str) -> str:
    return re.sub(r"://[^/@]*@", "://", url)
