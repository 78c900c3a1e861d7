"""Chooses the packages of each commit: what it asks for, as of its day."""

import contextlib
import json
import tempfile
import tomllib
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from runners.builds.examine import platform_name
from runners.builds.git.checkouts import check_out
from runners.builds.git.repository import Repository
from runners.builds.git.submodules import parts_of
from runners.builds.packages import uv
from runners.builds.packages.choosing import choose_packages, is_pin
from runners.compilers.compiler import Compiler, Recipe
from runners.host.processes import run_tied
from zoo.cache import cache_folder, read_note, write_whole
from zoo.errors import UserError
from zoo.hashing import digest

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
        own = self._declared_requirements(commit)
        return self.repository.files(commit, *PACKAGING, "requirements*") if own is None else own

    def pins(self, commit: str) -> list[str]:
        """Chosen once for each day and set of requirements."""
        date = self.repository.commit(commit).date
        day = datetime.combine(date.date(), time.max, date.tzinfo)
        own = self._declared_requirements(commit)
        wanted = [
            self.requirements(commit),
            self.compiler.requires,
            self.compiler.adapter.manifest.frontend_packages,
        ]
        dated = own != [] or not all(map(is_pin, self.compiler.requires))
        note = cache_folder("pins") / digest(
            wanted, dated and day.isoformat(), self.python_version, platform_name(), _CHOICE_VERSION
        )
        if (pins := read_note(note)) is None:
            try:
                pins = self._choose(commit, own, day)
            except uv.NoSolution:
                # The index gives no dates, or the commit is older than this Python.
                pins = self._choose(commit, own, None)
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

    def _choose(self, commit: str, own: list[str] | None, day: datetime | None) -> list[str]:
        if own is None:  # Only running its setup.py tells.
            with tempfile.TemporaryDirectory() as folder:
                check_out(
                    Path(folder),
                    parts_of(self.repository, commit, self.recipe),
                    self.repository.tags,
                )
                found = uv.resolve([folder], self._python, as_of=day)
                own = [pin for pin in found if Path(folder).name not in pin]
        return choose_packages(self.compiler, own, day, self._python)

    def _declared_requirements(self, commit: str) -> list[str] | None:
        """None where only the package's own build can tell."""
        with contextlib.suppress(tomllib.TOMLDecodeError, KeyError, TypeError, InvalidRequirement):
            project = tomllib.loads(self.repository.read(commit, "pyproject.toml") or "")["project"]
            if "dependencies" not in project.get("dynamic", []):
                return [str(Requirement(text)) for text in project.get("dependencies", [])]
        return None if self.is_installed(commit) else []
