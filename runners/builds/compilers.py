"""The compilers that zoowatch knows, with the user's entries laid over them."""

import os
from dataclasses import dataclass
from pathlib import Path

from zoo.config import CompilerSettings, Config, local_path
from zoo.errors import UserError, suggest


@dataclass(frozen=True)
class Runner:
    name: str  # also its package in the probe's adapters
    # Bump when the adapter could give a known job another result.
    version: int
    module: str
    package: str
    library: str  # how the names of its native libraries start
    frontends: tuple[str, ...]
    target: str

    @property
    def id(self) -> str:
        return f"{self.name} {self.version}"


RUNNERS = {
    "tvm": Runner(
        name="tvm",
        version=1,
        module="tvm",
        package="apache-tvm",
        library="libtvm",
        frontends=("onnx==1.24.0", "tflite==2.18.0"),
        target="llvm",
    ),
}


@dataclass(frozen=True)
class Compiler:
    name: str
    runner: Runner
    settings: CompilerSettings
    folder: Path  # the config's

    @property
    def package(self) -> str:
        return self.settings.package or self.runner.package

    @property
    def python(self) -> str | None:
        """A version, or a full path."""
        named = self.settings.python
        return str(local_path(named, self.folder)) if named and "/" in named else named

    @property
    def env(self) -> dict[str, str]:
        env = {k: v.replace("{config}", str(self.folder)) for k, v in self.settings.env.items()}
        if "PYTHONPATH" in env:  # A probe runs in a folder of its own.
            env["PYTHONPATH"] = os.pathsep.join(
                entry if entry.startswith("{") else str(local_path(entry, self.folder))
                for entry in env["PYTHONPATH"].split(os.pathsep)
                if entry
            )
        return env


def find_compiler(name: str, config: Config) -> Compiler:
    if name not in config.compilers and name not in RUNNERS:
        raise UserError(
            f"There is no compiler {name!r}. {suggest(name, [*RUNNERS, *config.compilers])} "
            "Your own go in [compilers.NAME] in the config."
        )
    settings = config.compilers.get(name, CompilerSettings())
    runner = settings.runner or name
    if runner not in RUNNERS:
        problem = f"has the unknown runner {runner!r}" if settings.runner else "needs a `runner`"
        raise UserError(f"[compilers.{name}] {problem}. {suggest(runner, RUNNERS)}")
    return Compiler(name, RUNNERS[runner], settings, config.folder)
