"""Decides which tests, scripts and passes each commit takes from its own checkout.

Such code is known by its path alone. Its content is part of the commit, and so of the build. An
edit to it, or to anything that it reads, is then a change like any other: it shows in a
comparison, and a search finds its commit.
"""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Self

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.git.commands import GitError, git_environment
from zoowatch.runners.builds.git.repository import Repository, TrackedFile
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.specs import Spec

_FOLDER = "folder"  # the version of every folder
_IN_ANY_PROJECT = ("conftest.py", "__init__.py")


@dataclass(frozen=True)
class OwnCode:
    """The code that a command's commits bring."""

    repository: Repository
    commits: tuple[str, ...]
    has_submodules: bool
    # Whether the user looks into commits, and does not judge a change. A file that one of them
    # lacks, or that has uncommitted edits, then comes from the working tree for all of them.
    is_exploring: bool

    @classmethod
    def of(cls, specs: Sequence[Spec], catalog: Catalog, is_exploring: bool) -> Self | None:
        """Return the code of `specs`, or None unless they are all commits of one repository."""
        if any(spec.kind != "git" for spec in specs):
            return None
        names = {spec.compiler for spec in specs}
        recipes = [catalog.commits(name).compiler.recipe for name in names]
        if len({recipe.repo for recipe in recipes if recipe}) != 1:
            return None
        return cls(
            repository=catalog.commits(specs[0].compiler).repository,
            commits=tuple(spec.revision for spec in specs),
            has_submodules=all(recipe.submodules for recipe in recipes if recipe),
            is_exploring=is_exploring,
        )

    def path_of(self, file: Path) -> str | None:
        """Return the path of `file` in a checkout, if each commit is to run its own."""
        path = self._in_the_clone(file)
        if path is None or file.is_dir():
            return None
        has_it = [self.version(commit, path) is not None for commit in self.commits]
        if self.is_exploring:
            is_own = all(has_it) and path not in self.uncommitted
        else:
            is_own = any(has_it)
        return path if is_own else None

    def path_of_folder(self, folder: Path) -> str | None:
        """Return the path of `folder` in a checkout, if any of the commits has it."""
        path = self._in_the_clone(folder)
        if path is None or all(self.version(commit, path) is None for commit in self.commits):
            return None
        return path

    @cache  # noqa: B019 - This lives as long as a plan.
    def version(self, commit: str, path: str) -> str | None:
        """Return an id for the content of the file `path` in `commit`, or None if it lacks it."""
        files = self._files(commit)
        if path in files:
            return files[path].id
        for parent in map(str, PurePosixPath(path).parents):
            if parent in files:  # It is a submodule.
                return files[parent].id if self.has_submodules else None
        if path == "." or any(name.startswith(f"{path}/") for name in files):
            return _FOLDER
        return None

    @lru_cache(maxsize=4)  # noqa: B019
    def _files(self, commit: str) -> dict[str, TrackedFile]:
        return {file.path: file for file in self.repository.files(commit)}

    @cached_property
    def uncommitted(self) -> list[str]:
        return uncommitted_edits(self.repository)

    def _in_the_clone(self, file: Path) -> str | None:
        if not self.repository.is_local:
            return None
        return path_in_clone(file, self.repository.location)


def tracked_but_from_disk(jobs: Sequence[Job], head: OwnCode, base: str | None) -> list[str]:
    """List the files of the commit `head` that `jobs` take from the disk, there and on the base.

    `base` is the base's commit, or None for a release. Code always counts, as it may import any
    module of its clone. A model's other files count if they differ between the two commits.
    """
    code: set[Path] = set()
    data: set[Path] = set()
    for job in jobs:
        model = job.model
        if model.function or (model.format == "script" and not model.in_checkout):
            code.update([model.path, *model.external])
        elif base and not model.in_checkout:
            data.update([model.path, *model.external, *model.given_files])
        code.update(model.passes.sources, model.metric.sources, job.pipeline.passes.sources)
    code = {file for file in code if file.suffix == ".py" and file.name not in _IN_ANY_PROJECT}

    clones_above = cache(_clones_above)
    paths = set()
    for file in code | data:
        for clone in clones_above(file.parent):
            path = path_in_clone(file, str(clone))
            # Each commit has its own version of the files in the clone that `repo` names.
            if path is None or (base and path_in_clone(file, head.repository.location) == path):
                continue
            version = head.version(head.commits[0], path)
            if version and (file in code or version != head.version(base, path)):
                paths.add(path)
    return sorted(paths)


def tracked_only_by_head(models: Sequence[Model], head: OwnCode, base: str | None) -> set[str]:
    """Name the `models` whose file the commit `head` has, and the commit `base` does not.

    A file that was only moved is the base's too. A release, for which `base` is None, has none.
    """
    clones_above = cache(_clones_above)
    versions = {}
    for model in models:
        if model.format == "script":
            continue
        for clone in clones_above(model.path.parent):
            path = path_in_clone(model.path, str(clone))
            if path is None or (base and head.version(base, path)):
                continue
            if version := head.version(head.commits[0], path):
                versions[model.name] = version
    of_base = set()
    if base and versions:
        of_base = {file.id for file in head.repository.files(base)}
    return {name for name, version in versions.items() if version not in of_base}


def _clones_above(folder: Path) -> list[Path]:
    real = folder.resolve()
    return [top for top in (real, *real.parents) if (top / ".git").exists()]


def path_in_clone(file: Path, repo: str) -> str | None:
    """Return the path of `file` from the top of `repo`, if that is a clone which holds it."""
    if not repo.startswith("/"):
        return None
    top, real = Path(repo).resolve(), file.resolve()
    return str(real.relative_to(top)) if real.is_relative_to(top) else None


def uncommitted_edits(repository: Repository) -> list[str]:
    """List the tracked files that differ from HEAD in a local clone's working tree or index."""
    if not repository.is_local or not Path(repository.location, ".git").exists():
        return []
    top = repository.location
    # With the user's own filters and line endings, under which the files were checked out.
    flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=no"]
    done = subprocess.run(
        ["git", "-C", top, "-c", "core.fsmonitor=false", "status", *flags],
        capture_output=True,
        text=True,
        errors="replace",
        env=git_environment(),
    )
    if done.returncode:
        raise GitError(f"git cannot tell whether {top} has uncommitted edits.", done.stderr)
    return [line[len("XY ") :] for line in done.stdout.split("\0") if line]
