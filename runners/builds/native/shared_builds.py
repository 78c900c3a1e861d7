"""Knows, on the driver, which native build serves a commit."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.git.commands import GitError
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.native.inputs import BuildInputs, Differences, notes_folder
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.cache import READY, cache_folder, is_ready
from zoowatch.zoo.support.errors import Unbuildable
from zoowatch.zoo.support.hashing import digest

_VERSION = 2  # Bump when outputs that were made before are not to be trusted.
_KEPT_SECONDS = 3600  # A note is written a little before its outputs are.


class NativeBuilds:
    """Of one recipe. A commit shares the build of one that is equal in all which that has read."""

    def __init__(self, repository: Repository, recipe: Recipe, tree_key: str, retry: bool) -> None:
        """With `retry`, builds that are remembered to fail get another try."""
        self._repository, self._tree_key = repository, tree_key
        self._declared = [*recipe.native, *recipe.folders]
        self._is_declared = bool(recipe.native)
        self._ignored = set(recipe.ignore)
        self._relevant = tuple(f":!{path}" for path in recipe.ignore)
        self._retry, self._retried, self._began = retry, set[str](), time.time()
        self._notes: dict[str, BuildInputs] = {}
        self._stamps: dict[str, int] = {}
        self._fitting: dict[tuple[str, str], bool] = {}
        self._states: dict[str, str] = {}
        self.own_name = cache(self._own_name)

    def outputs(self, name: str) -> FileSet:
        return FileSet(name, cache_folder("natives") / name, cache_name="natives")

    def built_for(self, commit: str) -> str | None:
        """The name of an existing build that serves it."""
        return next((n for n in self._serving(commit) if is_ready(self.outputs(n).root)), None)

    def failed_for(self, commit: str) -> str | None:
        """The name of a build that has failed, now or earlier, and would be this commit's too."""
        return next(filter(self._has_failed, self._serving(commit)), None)

    def failure(self, commit: str) -> Unbuildable | None:
        """What keeps this command from building it."""
        if self.built_for(commit):
            return None
        return failures.recall(self.failed_for(commit), self._began)

    def unbuilt(self, commit: str) -> str | None:
        """The state that is still to be built for it."""
        return None if self.built_for(commit) or self.failure(commit) else self.state(commit)

    def state(self, commit: str) -> str:
        """Equal for commits that are expected to share a build. Only making it will tell."""
        made = self._made()
        if commit not in self._states:
            if made:
                changed = sorted(self._changed(made[-1], commit))
                self._states[commit] = digest(self._repository.entries(commit, changed))
            elif self._is_declared:
                self._states[commit] = digest(self._repository.files(commit, *self._declared))
            else:
                self._states[commit] = self.own_name(commit)
        return self._states[commit]

    def unproven(self, commit: str) -> list[str]:
        """Where it differs from the commit whose build it has, if that may have mattered."""
        name = self.built_for(commit)
        if name is None or name == self.own_name(commit):
            return []
        inputs = self._notes[name]
        return inputs.unproven(self._differences(inputs.commit, commit))

    def undeclared(self, commit: str) -> list[str]:
        """What its build has read, and `native` leaves out."""
        name = self.built_for(commit) if self._is_declared else None
        if not (inputs := self._notes.get(name or "")):
            return []
        outside = (f":!{path}" for path in self._declared)
        files = self._repository.files(commit, *outside, *self._relevant)
        return [path for *_, path in files if inputs.has_opened(path)]

    def _own_name(self, commit: str) -> str:
        """Of the build that is made from this very commit."""
        declared = self._repository.files(commit, *self._declared) if self._declared else []
        files = self._repository.files(commit, *self._relevant)
        return digest(files, declared, self._tree_key, _VERSION)

    def _serving(self, commit: str) -> Iterator[str]:
        self._read_notes()
        yield self.own_name(commit)
        for name in list(self._notes):
            if (name, commit) not in self._fitting:
                self._fitting[name, commit] = not self._changed(self._widened(name), commit)
            if self._fitting[name, commit]:
                yield name

    def _widened(self, name: str) -> BuildInputs:
        """A build that fails stops early, and says little of the commits that fail alike."""
        inputs = self._notes[name]
        if inputs.has_built:
            return inputs
        if not (made := self._made()):
            return replace(inputs, is_watched=False)
        return replace(
            inputs,
            opened=[*inputs.opened, *made[-1].opened],
            listed=[*inputs.listed, *made[-1].listed],
            is_watched=inputs.is_watched and made[-1].is_watched,
        )

    def _changed(self, inputs: BuildInputs, commit: str) -> list[str]:
        differences = self._differences(inputs.commit, commit)
        changed = inputs.changed(differences, declared=self._is_declared)
        if self._declared:
            changed += self._repository.differences(inputs.commit, commit, *self._declared)
        return changed

    def _differences(self, old: str, new: str) -> Differences:
        return self._repository.differences(old, new, *self._relevant)

    def _has_failed(self, name: str) -> bool:
        if self._retry and name not in self._retried:
            self._retried.add(name)
            failures.forget_earlier(name, self._began)
        return failures.has_failed(name)

    def _made(self) -> list[BuildInputs]:
        """Oldest first."""
        self._read_notes()
        return [inputs for inputs in self._notes.values() if inputs.has_built]

    def _read_notes(self) -> None:
        folder = notes_folder(self._tree_key)
        with os.scandir(folder) as found:
            stamps = {e.name: e.stat().st_mtime_ns for e in found if not e.name.startswith(".")}
        if stamps == self._stamps:
            return
        notes = {}
        for name in sorted(stamps, key=stamps.__getitem__):
            is_known = stamps[name] == self._stamps.get(name)
            is_old = time.time() - stamps[name] / 1e9 > _KEPT_SECONDS
            is_used = (self.outputs(name).root / READY).exists() or failures.has_failed(name)
            if is_old and not is_used:
                (folder / name).unlink(missing_ok=True)
                del stamps[name]
            elif inputs := self._notes.get(name) if is_known else self._load(name):
                notes[name] = inputs
        self._notes, self._stamps = notes, stamps
        self._fitting, self._states = {}, {}

    def _load(self, name: str) -> BuildInputs | None:
        inputs = BuildInputs.load(notes_folder(self._tree_key) / name)
        if inputs is None or not set(inputs.without) <= self._ignored:
            return None
        try:
            return inputs if self._repository.commit(inputs.commit) else None
        except GitError:  # It has been rebased away.
            return None
