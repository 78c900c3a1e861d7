"""Knows, on the driver, which native build serves a commit.

A build is named by its commit's content and by the command that made it. So a build that is made
anew, as after an upgrade of the toolchain, is never mistaken for the earlier one.
"""

import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.git.commands import GitError
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.native.inputs import BuildInputs
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.host.machine import this_machine
from zoowatch.zoo.support.cache import READY, cache_entry, cache_folder, is_ready, this_command
from zoowatch.zoo.support.errors import Unbuildable
from zoowatch.zoo.support.hashing import digest

_VERSION = 3  # Bump when outputs that were made before are not to be trusted.
_KEPT_SECONDS = 3600  # A note is written before its outputs are.


def notes_folder(tree_key: str, recipe: Recipe) -> Path:
    """Returns the folder with the inputs of each build of `recipe`, under that build's name.

    After an upgrade of the compilers or the system's packages it is another, so no build is found.
    """
    machine = this_machine()
    toolchain = machine.c_compiler, machine.cxx_compiler, machine.packages
    # `ignore` decides which files of Git LFS a build has had.
    folder = cache_entry("inputs", digest(tree_key, recipe.ignore, toolchain, _VERSION))
    folder.mkdir(exist_ok=True)
    return folder


class NativeBuilds:
    """The builds of one recipe. `BuildInputs` decides which commits may share one."""

    def __init__(self, repository: Repository, recipe: Recipe, tree_key: str) -> None:
        self._repository = repository
        self._recipe = recipe
        self._tree_key = tree_key
        self._folder = notes_folder(tree_key, recipe)
        self._declared = [*recipe.native, *recipe.folders]
        self._relevant = tuple(f":!{path}" for path in recipe.ignore)
        self._command = this_command()
        self._anew: set[str] = set()
        self._notes: dict[str, BuildInputs] = {}
        self._stamps: dict[str, int] = {}
        self._fitting: dict[tuple[str, str], bool] = {}
        self._states: dict[str, str] = {}
        self._content = cache(self._content_of)

    def outputs(self, name: str) -> FileSet:
        return FileSet(name, cache_folder("natives") / name, cache_name="natives")

    def own_name(self, commit: str) -> str:
        """Returns the name of the build that this command would make of `commit`."""
        return f"{self._content(commit)}-{self._command}"

    def build_anew(self, commit: str) -> None:
        """From now on, lets only a build that this command has made serve `commit`."""
        self._anew.add(commit)

    def forget_replaced(self, commit: str) -> None:
        """Keeps later commands from using an earlier build of a `commit` that was built anew."""
        if commit in self._anew:
            for name in list(self._candidates(commit)):
                if not name.endswith(self._command):
                    (self._folder / name).unlink(missing_ok=True)

    def built_for(self, commit: str) -> str | None:
        """Returns the name of an existing build that serves `commit`."""
        for name in self._candidates(commit):
            if self._may_serve(name, commit) and is_ready(self.outputs(name).root):
                return name
        return None

    def failed_for(self, commit: str) -> str | None:
        """Returns the name of a build that has failed, now or earlier, as `commit` would."""
        return next(filter(failures.has_failed, self._candidates(commit)), None)

    def failure(self, commit: str) -> Unbuildable | None:
        """Returns what keeps this command from building `commit`."""
        if self.built_for(commit):
            return None
        for name in self._candidates(commit):
            # The machine may have been mended since, so each new commit gets one try of its own.
            is_own = name.endswith(self._command) or name.startswith(self._content(commit))
            if is_own and self._may_serve(name, commit) and (failure := failures.recall(name)):
                return failure
        return None

    def unbuilt(self, commit: str) -> str | None:
        """Returns the state that is still to be built for `commit`, if any."""
        if self.built_for(commit) or self.failure(commit):
            return None
        return self.state(commit)

    def state(self, commit: str) -> str:
        """Returns a name that is equal for commits that are expected to share a build."""
        self._read_notes()
        if commit not in self._states:
            self._states[commit] = self._expected_state(commit)
        return self._states[commit]

    def _expected_state(self, commit: str) -> str:
        for name, inputs in reversed(self._notes.items()):
            if inputs.opened and not failures.has_failed(name):
                changed = sorted(self._changed(inputs, commit))
                return digest(self._repository.entries(commit, changed))
        if self._recipe.native:
            return digest(self._repository.files(commit, *self._declared))
        return self._content(commit)

    def _content_of(self, commit: str) -> str:
        declared = self._repository.files(commit, *self._declared) if self._declared else []
        files = self._repository.files(commit, *self._relevant)
        return digest(files, declared, self._tree_key, self._recipe.ignore)

    def _may_serve(self, name: str, commit: str) -> bool:
        return commit not in self._anew or name.endswith(self._command)

    def _candidates(self, commit: str) -> Iterator[str]:
        """Yields the name of each build, made or failed, that `commit` would only repeat."""
        self._read_notes()
        yield self.own_name(commit)
        for name, inputs in list(self._notes.items()):
            if (name, commit) not in self._fitting:
                is_alike = name.startswith(self._content(commit))
                self._fitting[name, commit] = is_alike or self._fits(inputs, commit)
            if self._fitting[name, commit]:
                yield name

    def _fits(self, inputs: BuildInputs, commit: str) -> bool:
        return bool(inputs.opened) and not self._changed(inputs, commit)

    def _changed(self, inputs: BuildInputs, commit: str) -> list[str]:
        differences = self._repository.differences(inputs.commit, commit, *self._relevant)
        changed = inputs.changed(differences)
        if self._declared:
            changed += self._repository.differences(inputs.commit, commit, *self._declared)
        return changed

    def _read_notes(self) -> None:
        folder = self._folder
        stamps = {}
        with os.scandir(folder) as notes:
            for note in notes:
                if not note.name.startswith("."):
                    stamps[note.name] = note.stat().st_mtime_ns
        if stamps == self._stamps:
            return
        loaded = {}
        for name in sorted(stamps, key=stamps.__getitem__):
            is_old = time.time() - stamps[name] / 1e9 > _KEPT_SECONDS
            is_used = (self.outputs(name).root / READY).exists() or failures.has_failed(name)
            if is_old and not is_used:
                (folder / name).unlink(missing_ok=True)
                del stamps[name]
            elif stamps[name] == self._stamps.get(name) and name in self._notes:
                loaded[name] = self._notes[name]
            elif inputs := self._load(folder / name):
                loaded[name] = inputs
        self._notes = loaded
        self._stamps = stamps
        self._fitting = {}
        self._states = {}

    def _load(self, note: Path) -> BuildInputs | None:
        inputs = BuildInputs.load(note)
        if inputs is None:
            return None
        try:
            self._repository.commit(inputs.commit)
        except GitError:  # It was rebased away, so no commit can be compared with it.
            return BuildInputs(inputs.commit)
        return inputs
