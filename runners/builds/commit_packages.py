"""Chooses the packages of each commit: what it asks for, as of its day."""

import json
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from pathlib import Path

from zoowatch.runners.builds.build_variables import install_variables
from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.builds.git.checkouts import check_out
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.folder_packages import FolderPackage, find_folder
from zoowatch.runners.builds.packages.pins import choose_packages, declared_in, is_pin, package_name
from zoowatch.runners.compilers.compiler import Compiler, Recipe
from zoowatch.runners.host.processes import run_tied
from zoowatch.zoo.support.cache import cache_folder, read_note, write_whole
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
_CHOICE_VERSION = 3  # Bump when other packages would be chosen.


@dataclass
class CommitPackages:
    compiler: Compiler
    recipe: Recipe
    repository: Repository
    # The commit that a gate compares with. Every other keeps its packages, as far as it can.
    base: str | None = None

    def is_installed(self, commit: str) -> bool:
        """Decides whether the build of `commit` is to install it as a package."""
        return self.recipe.commands is None and bool(self.repository.files(commit, *PACKAGING))

    def requirements(self, commit: str) -> object:
        """Returns a value that is equal for commits that ask for the same packages."""
        return self._wanted(commit), [package.key for package in self.folders(commit)]

    def folders(self, commit: str) -> list[FolderPackage]:
        """Returns the packages that `commit` has in the folders that `requires` names.

        A commit that lacks such a folder gets that package from the index.
        """
        if not self.recipe.folders:
            return []
        parts = parts_of(self.repository, commit, self.recipe)
        machine = self.python_version, platform_name(), self.compiler.written_env
        packages = []
        for path in self.recipe.folders:
            if package := find_folder(self.compiler, self.repository, parts, path, machine):
                packages.append(package)
        return packages

    def is_in_submodule(self, path: str) -> bool:
        listed = self.repository.read("HEAD", ".gitmodules") or ""
        return any(f"path = {parent}\n" in f"{listed}\n" for parent in Path(path).parents)

    def _wanted(self, commit: str) -> object:
        """Returns the requirements of `commit`, or else the files that may hold them."""
        declared = self._declared_requirements(commit)
        if declared is None:
            return self.repository.files(commit, *PACKAGING, "requirements*")
        return declared

    def pins(self, commit: str) -> list[str]:
        """Returns the packages for `commit`. They are chosen once for each day and set of needs."""
        preferring = []
        if self.base and self.base != commit:
            preferring = self.pins(self.base)
            if self._needs(commit) == self._needs(self.base):
                return preferring
        date = self.repository.commit(commit).date
        day = datetime.combine(date.date(), time.max, date.tzinfo)
        declared = self._declared_requirements(commit)
        folders = self.folders(commit)
        day_matters = declared != [] or folders or not all(map(is_pin, self.compiler.requires))
        day_key = day.isoformat() if day_matters else False
        machine = self.python_version, platform_name()
        key = digest(self._needs(commit), day_key, *machine, _CHOICE_VERSION, *preferring)
        note = cache_folder("pins") / key
        pins = read_note(note)
        if pins is None:
            try:
                pins = self._choose(commit, declared, folders, day, preferring)
            except uv.NoSolution:
                # The index gives no dates, or the commit is older than this Python.
                pins = self._choose(commit, declared, folders, None, preferring)
            write_whole(note, json.dumps(pins))
        return list(pins)

    def _needs(self, commit: str) -> list[object]:
        """Returns all that `commit` asks of the index."""
        frontends = self.compiler.adapter.manifest.frontend_packages
        needs = [self._wanted(commit), self.compiler.requires, frontends]
        for package in self.folders(commit):
            needs.append([package.name, package.requires])
        return needs

    @cached_property
    def python_version(self) -> str:
        """The version of the build's Python, without the patch level, in which nodes may differ."""
        if self._python == sys.executable:
            return f"{sys.version_info.major}.{sys.version_info.minor}"
        done = run_tied(
            [self._python, "-I", "-S", "-c", "import sys; print(*sys.version_info[:2])"]
        )
        if done.code:
            raise UserError(f"{self._python} is not a working Python. {done.log}")
        return ".".join(done.output.split())

    @cached_property
    def _python(self) -> str:
        return uv.find_python(self.compiler.python)

    def _choose(
        self,
        commit: str,
        declared: list[str] | None,
        folders: list[FolderPackage],
        day: datetime | None,
        preferring: list[str],
    ) -> list[str]:
        """Pins what `commit` and its `folders` need from the index, as of `day`."""
        if declared is None:
            declared = self._built_requirements(commit, day, preferring)
        needed = list(declared)
        for package in folders:
            needed += package.requires
        local = {package.name for package in folders}
        wanted = [text for text in needed if package_name(text) not in local]
        pins = choose_packages(self.compiler, wanted, day, self._python, preferring)
        return [pin for pin in pins if package_name(pin) not in local]

    def _built_requirements(
        self, commit: str, day: datetime | None, preferring: list[str]
    ) -> list[str]:
        """Pins the requirements of a `commit` that tells them only when its setup.py is run."""
        parts = parts_of(self.repository, commit, self.recipe)
        with tempfile.TemporaryDirectory() as folder:
            check_out(Path(folder), parts, self.repository.tags)
            variables = install_variables(self.compiler)
            pins = uv.resolve(
                [folder], self._python, as_of=day, preferring=preferring, variables=variables
            )
        return [pin for pin in pins if Path(folder).name not in pin]

    def _declared_requirements(self, commit: str) -> list[str] | None:
        """Returns what the pyproject.toml of `commit` requires, or None if only a build tells."""
        _, requirements = declared_in(self.repository.read(commit, "pyproject.toml"))
        if requirements is None and not self.is_installed(commit):
            return []
        return requirements
