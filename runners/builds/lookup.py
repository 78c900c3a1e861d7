"""The compilers that zoowatch knows, with the user's entries laid over them."""

import os
import re
from pathlib import Path

from runners.builds.compilers import RUNNERS, Compiler, Recipe
from zoo.config import CompilerSettings, Config, local_path
from zoo.errors import UserError, suggest


def find_compiler(name: str, config: Config) -> Compiler:
    if name not in config.compilers and name not in RUNNERS:
        raise UserError(
            f"There is no compiler {name!r}. {suggest(name, [*RUNNERS, *config.compilers])} "
            "Your own go in [compilers.NAME] in the config."
        )
    settings = config.compilers.get(name, CompilerSettings())
    runner = RUNNERS.get(settings.runner or name)
    if runner is None:
        problem = (
            f"has the unknown runner {settings.runner!r}" if settings.runner else "needs a `runner`"
        )
        raise UserError(f"[compilers.{name}] {problem}. {suggest(settings.runner or '', RUNNERS)}")
    python = settings.python
    return Compiler(
        name=name,
        runner=runner,
        package=settings.package or runner.package,
        requires=settings.requires,
        python=str(local_path(python, config.folder)) if python and "/" in python else python,
        env=_env(settings, config.folder),
        written_env=settings.env,
        recipe=_recipe(settings, config.folder),
    )


def _env(settings: CompilerSettings, folder: Path) -> dict[str, str]:
    env = {name: value.replace("{config}", str(folder)) for name, value in settings.env.items()}
    if "PYTHONPATH" in env:  # A probe runs in a folder of its own.
        env["PYTHONPATH"] = os.pathsep.join(
            entry if entry.startswith("{checkout}") else str(local_path(entry, folder))
            for entry in env["PYTHONPATH"].split(os.pathsep)
            if entry
        )
    return env


def _recipe(settings: CompilerSettings, folder: Path) -> Recipe | None:
    if settings.repo is None:
        return None
    return Recipe(
        repo=_location(settings.repo, folder),
        commands=settings.build,
        native=settings.native,
        outputs=settings.outputs,
        ignore=settings.ignore,
        submodules=settings.submodules,
        mirrors={url: _location(to, folder) for url, to in settings.mirrors.items()},
        timeout=settings.build_timeout,
        tag=settings.tag,
        url=settings.url,
    )


def _location(text: str, folder: Path) -> str:
    is_url = re.match(r"[\w.+-]+://|[\w.-]+@[\w.-]+:", text)
    return text if is_url else str(local_path(text, folder)) + "/" * text.endswith("/")
