"""Chooses the packages of each commit: what it asks for, as of its day."""

import json
import tempfile
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from pathlib import Path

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
_CHOICE_VERSION = 2  # Bump when other packages would be chosen.


@dataclass
class CommitPackages:
    compiler: Compiler
    recipe: Recipe
    repository: Repository

    def is_installed(self, commit: str) -> bool:
        """Whether its build is to install it as a package."""
        return self.recipe.commands is None and bool(self.repository.files(commit, *PACKAGING))

    def requirements(self, commit: str) -> object:
        """Equal for commits that ask for the same packages."""
        return self._wanted(commit), [each.key for each in self.folders(commit)]

    def folders(self, commit: str) -> list[FolderPackage]:
        """Those that the commit has. An older one gets that package from the index."""
        if not self.recipe.folders:
            return []
        parts = parts_of(self.repository, commit, self.recipe)
        machine = self.python_version, platform_name()
        found = (find_folder(self.repository, parts, at, machine) for at in self.recipe.folders)
        return [each for each in found if each]

    def is_in_submodule(self, path: str) -> bool:
        listed = self.repository.read("HEAD", ".gitmodules") or ""
        return any(f"path = {parent}\n" in f"{listed}\n" for parent in Path(path).parents)

    def _wanted(self, commit: str) -> object:
        own = self._declared_requirements(commit)
        return self.repository.files(commit, *PACKAGING, "requirements*") if own is None else own

    def pins(self, commit: str) -> list[str]:
        """Chosen once for each day and set of requirements."""
        date = self.repository.commit(commit).date
        day = datetime.combine(date.date(), time.max, date.tzinfo)
        own, folders = self._declared_requirements(commit), self.folders(commit)
        wanted = [
            self._wanted(commit),
            self.compiler.requires,
            self.compiler.adapter.manifest.frontend_packages,
            *([each.name, each.requires] for each in folders),
        ]
        dated = own != [] or bool(folders) or not all(map(is_pin, self.compiler.requires))
        note = cache_folder("pins") / digest(
            wanted, dated and day.isoformat(), self.python_version, platform_name(), _CHOICE_VERSION
        )
        if (pins := read_note(note)) is None:
            try:
                pins = self._choose(commit, own, folders, day)
            except uv.NoSolution:
                # The index gives no dates, or the commit is older than this Python.
                pins = self._choose(commit, own, folders, None)
            write_whole(note, json.dumps(pins))
        return list(pins)

    @cached_property
    def python_version(self) -> str:
        """Without the patch level, in which nodes may differ."""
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
        self, commit: str, own: list[str] | None, folders: list[FolderPackage], day: datetime | None
    ) -> list[str]:
        if own is None:  # Only running its setup.py tells.
            with tempfile.TemporaryDirectory() as folder:
                check_out(
                    Path(folder),
                    parts_of(self.repository, commit, self.recipe),
                    self.repository.tags,
                )
                found = uv.resolve([folder], self._python, as_of=day)
                own = [pin for pin in found if Path(folder).name not in pin]
        local = {each.name for each in folders}
        wanted = [*own, *(text for each in folders for text in each.requires)]
        wanted = [text for text in wanted if package_name(text) not in local]
        pins = choose_packages(self.compiler, wanted, day, self._python)
        return [pin for pin in pins if package_name(pin) not in local]

    def _declared_requirements(self, commit: str) -> list[str] | None:
        """None where only the package's own build can tell."""
        _, own = declared_in(self.repository.read(commit, "pyproject.toml"))
        return own if own is not None or self.is_installed(commit) else []
