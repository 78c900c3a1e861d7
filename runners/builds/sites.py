"""Where a build lives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from runners.builds import uv
from runners.builds.compilers import Compiler


@dataclass(frozen=True)
class Interpreter:
    python: str
    env: dict[str, str]
    # The compiler must load from inside one of these. An installation may load it from anywhere.
    homes: list[Path] = field(default_factory=list)


class Site(Protocol):
    def realize(self) -> Interpreter:
        """Make the build exist on this machine, if it does not yet."""


@dataclass(frozen=True)
class InstalledSite:
    compiler: Compiler

    def realize(self) -> Interpreter:
        return Interpreter(uv.find_python(self.compiler.python), self.compiler.env)
