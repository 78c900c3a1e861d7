"""Reads a compiler's history. A local clone is only read; a URL gets a mirror of our own."""

import re
import shlex
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from zoowatch.runners.builds.git.commands import GitError, git, try_git
from zoowatch.runners.builds.git.links import pull_request
from zoowatch.runners.builds.git.mirror import Mirror, without_password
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
    pr: int | None


class Summary(NamedTuple):
    subject: str
    paths: list[str]  # that differ from its first parent's


class TrackedFile(NamedTuple):
    mode: str
    id: str  # of its blob, or of a submodule's commit
    path: str


class _Change(NamedTuple):
    path: str
    old_mode: str
    new_mode: str
    new_id: str


class _Departure(NamedTuple):
    """How a path differs from the same path in the reference commit."""

    usual_mode: str
    mode: str
    id: str


class Repository:
    def __init__(self, location: str) -> None:
        self.location = location
        self.is_local = location.startswith("/")
        self.mirror = None if self.is_local else Mirror(location)
        self._depths: dict[str, int] = {}
        self._reference: str | None = None  # the first commit that `_departures` was asked about
        self._choosing_reference = threading.Lock()

    @cached_property
    def folder(self) -> Path:
        """Its git directory."""
        if self.mirror:
            return self.mirror.folder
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

    @cached_property
    def objects(self) -> Path:
        return self.folder / git(self.folder, "rev-parse", "--git-path", "objects")

    @cached_property
    def origin(self) -> str:
        """Where it came from, as relative submodule URLs and links need it."""
        if not self.is_local:
            return self.location
        return try_git(self.folder, "config", "remote.origin.url") or self.location

    def upstream_with(self, commit: str) -> str | None:
        """Returns the URL of a fork's remote `upstream`, if `commit` and so its PR are theirs."""
        if not self._upstream:
            return None
        is_own = git(self.folder, "rev-list", "-1", commit, "--not", "--remotes=upstream", "--")
        return None if is_own else self._upstream

    @cached_property
    def _upstream(self) -> str | None:
        return try_git(self.folder, "config", "remote.upstream.url")

    def find(self, revision: str) -> str | None:
        """Returns the full id of the commit that `revision` names, if any. A mirror fetches it."""
        if re.fullmatch(r"[0-9a-f]{40,64}", revision) and self._lookup(revision):
            return revision
        if self.mirror:
            self.mirror.update()
        if commit := self._lookup(revision):
            return commit
        if self.mirror is None:
            return self._lookup(f"origin/{revision}")
        try:  # Such as refs/pull/1/head, or a commit that no branch holds.
            self.mirror.fetch(f"+{revision}:refs/asked/{digest(revision)}")
        except GitError:
            return self._lookup(revision.removeprefix("origin/"))
        return self._lookup(f"refs/asked/{digest(revision)}")

    def resolve(self, revision: str) -> str:
        """Finds `revision`, or raises UserError. A...B means the merge base of A and B."""
        if "..." in revision:
            if shared := self.merge_base(*map(self.resolve, revision.split("..."))):
                return shared
            raise UserError(
                f"{revision} has no merge base. A shallow clone needs `git fetch --unshallow`."
            )
        if commit := self.find(revision):
            return commit
        message = f"{without_password(self.location)} has no commit {revision!r}. Check the name."
        if self.is_local:
            branch = revision.removeprefix("origin/")
            fetch = shlex.join(["git", "fetch", "origin", f"{branch}:refs/remotes/origin/{branch}"])
            message += f" A clone of one branch gets another with: {fetch}"
        raise UserError(message)

    @cache  # noqa: B019 - A repository lives as long as the command.
    def commit(self, commit: str) -> Commit:
        text = git(
            self.folder, "log", "-1", "--encoding=UTF-8", "--format=%P%n%an%n%ct%n%s%n%b", commit
        )
        parents, author, seconds, message = text.split("\n", 3)
        subject, _, body = message.partition("\n")
        date = datetime.fromtimestamp(int(seconds), UTC)
        pr = pull_request(subject, body) or self._pull_heads.get(commit)
        return Commit(commit, parents.split(), author, date, subject, body, pr)

    @cached_property
    def _pull_heads(self) -> dict[str, int]:
        """The number of each pull request whose head the clone has fetched, by that commit."""
        form = "--format=%(objectname) %(refname:lstrip=2)"
        listed = git(self.folder, "for-each-ref", form, "refs/pull/*/head")
        return {commit: int(pr) for commit, pr in re.findall(r"(\w+) (\d+)/head", listed)}

    def depth(self, commit: str) -> int:
        """Counts the ancestors of `commit`. That grows along every line, whatever the dates."""
        if commit not in self._depths:
            # Counting reads the whole history, which a long range must not do for each commit.
            parents = self.parents(commit)
            if len(parents) == 1 and parents[0] in self._depths:
                self._depths[commit] = self._depths[parents[0]] + 1
            else:
                self._depths[commit] = int(git(self.folder, "rev-list", "--count", commit))
        return self._depths[commit]

    def merge_base(self, one: str, other: str) -> str | None:
        return try_git(self.folder, "merge-base", one, other)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return try_git(self.folder, "merge-base", "--is-ancestor", older, newer) is not None

    def parents(self, commit: str) -> list[str]:
        return self.commit(commit).parents

    def path(self, good: str, bad: str) -> list[str]:
        """Lists the first parents of `bad`, oldest first, from the newest that `good` has."""
        chain = git(self.folder, "rev-list", "--first-parent", bad, f"^{good}", "--").split()
        if not chain:
            return [bad]
        chain.reverse()
        return self.parents(chain[0])[:1] + chain

    def between(self, good: str, bad: str) -> list[str]:
        """Lists every commit that `bad` has and `good` lacks, ancestors first."""
        return git(
            self.folder, "rev-list", "--topo-order", "--reverse", bad, f"^{good}", "--"
        ).split()

    def changed_paths(self, old: str, new: str) -> list[str]:
        return [change.path for change in self._changes(old, new)]

    def summaries(self, commits: Sequence[str]) -> dict[str, Summary]:
        if not commits:
            return {}
        flags = ["--no-walk=unsorted", "--stdin", "-m", "--first-parent", "--name-only", "-z"]
        flags += ["--no-renames", "--encoding=UTF-8", "--format=%x00%x01%H %s"]
        listed = git(self.folder, "log", *flags, feed=_lines(commits))
        summaries = {}
        for entry in listed.split("\0\1")[1:]:
            title, *paths = entry.split("\0")
            commit, _, subject = title.partition(" ")
            summaries[commit] = Summary(subject, [path.lstrip("\n") for path in paths if path])
        return summaries

    def files_with(self, texts: Sequence[str], commit: str) -> set[str]:
        """Returns files of `commit` that hold any of `texts`. Only a hint: none if git fails."""
        flags = ["-lIFz", "--no-color"]
        for text in texts:
            flags += ["-e", text]
        listed = try_git(self.folder, "grep", *flags, commit, "--") or ""
        return {name.partition(":")[2] for name in listed.split("\0") if name}

    @property
    def is_shallow(self) -> bool:
        return git(self.folder, "rev-parse", "--is-shallow-repository") == "true"

    def is_cut_between(self, good: str, bad: str) -> bool:
        """Decides whether a shallow clone lacks some commits that `bad` has and `good` lacks."""
        if not self.is_shallow:
            return False
        return bool(git(self.folder, "rev-list", "-1", "--max-parents=0", bad, f"^{good}", "--"))

    def first_parents(self, commits: list[str]) -> dict[str, str | None]:
        """Maps each of `commits`, and each commit on the way down from it, to its first parent.

        The first of `commits` is the oldest, and the way down stops there.
        """
        stops = []
        if self._lookup(commits[0]):
            stops = [f"^{parent}" for parent in self.parents(commits[0])]
        # Commits that were rebased away may be gone.
        flags = ["--ignore-missing", "--first-parent", "--parents", "--stdin"]
        listed = git(self.folder, "rev-list", *flags, feed=_lines(commits + stops))
        first_parents: dict[str, str | None] = {}
        for line in listed.splitlines():
            commit, *parents = line.split()
            first_parents[commit] = parents[0] if parents else None
        return first_parents

    def read(self, commit: str, path: str) -> str | None:
        return try_git(self.folder, "cat-file", "blob", f"{commit}:{path}")

    def blob(self, blob: str) -> str:
        return git(self.folder, "cat-file", "blob", blob)

    def files(self, commit: str, *pathspecs: str) -> list[TrackedFile]:
        """Lists the files of `commit` that match `pathspecs`. A submodule counts as one file."""
        changes = self._changes(self._empty_tree, commit, *pathspecs)
        return [TrackedFile(change.new_mode, change.new_id, change.path) for change in changes]

    def differences(self, old: str, new: str, *pathspecs: str) -> dict[str, tuple[str, str]]:
        """Maps each path that differs between `old` and `new` to its mode in each.

        It runs git once for each commit, and not once for each pair.
        """
        in_old = self._departures(old, pathspecs)
        in_new = self._departures(new, pathspecs)
        modes = {}
        for path, departure in sorted(in_old.items() ^ in_new.items()):
            old_mode = in_old[path].mode if path in in_old else departure.usual_mode
            new_mode = in_new[path].mode if path in in_new else departure.usual_mode
            modes[path] = (old_mode, new_mode)
        return modes

    def entries(self, commit: str, paths: Iterable[str]) -> list[object]:
        """Returns a value that, within one command, is equal for commits equal at `paths`."""
        departures = self._departures(commit, ())
        return [(path, departures.get(path)) for path in paths]

    @cache  # noqa: B019 - A repository lives as long as the command.
    def _departures(self, commit: str, pathspecs: tuple[str, ...]) -> dict[str, _Departure]:
        """Returns the paths at which `commit` differs from the reference commit."""
        with self._choosing_reference:
            self._reference = self._reference or commit
        departures = {}
        for change in self._changes(self._reference, commit, *pathspecs):
            departures[change.path] = _Departure(change.old_mode, change.new_mode, change.new_id)
        return departures

    def blob_sizes(self, blobs: set[str]) -> dict[str, int]:
        trouble = (
            f"{without_password(self.location)} lacks some of the commit's files, as a partial "
            "clone does. Name a full clone, or a URL, as `repo`."
        )
        form = "--batch-check=%(objectname) %(objectsize)"
        try:
            listed = git(self.folder, "cat-file", form, feed=_lines(blobs))
        except GitError as error:
            raise GitError(trouble, error.log) from error
        sizes = {}
        for line in listed.splitlines():
            blob, size = line.split()
            if size == "missing":
                raise GitError(trouble)
            sizes[blob] = int(size)
        return sizes

    def _changes(self, old: str, new: str, *pathspecs: str) -> list[_Change]:
        flags = ["-r", "-z", "--no-renames", "--ignore-submodules=none"]
        fields = git(self.folder, "diff-tree", *flags, old, new, "--", *pathspecs).split("\0")
        changes = []
        for about, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, _old_id, new_id, _status = about.removeprefix(":").split()
            changes.append(_Change(path, old_mode, new_mode, new_id))
        return changes

    def ever_had(self, path: str) -> bool:
        return bool(git(self.folder, "rev-list", "-1", "--all", "--", path))

    def ever_added(self, folder: str) -> set[str]:
        """Returns the path of each file that any commit has had in `folder`."""
        flags = ["--all", "--no-renames", "--diff-filter=A", "--format=", "--name-only", "-z"]
        return set(git(self.folder, "log", *flags, "--", folder).split("\0"))

    @cached_property
    def tags(self) -> str:
        """All its tags, in the form of a packed-refs file."""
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


def _lines(texts: Iterable[str]) -> str:
    return "".join(f"{text}\n" for text in texts)
