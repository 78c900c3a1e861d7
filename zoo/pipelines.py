"""Pipelines: what is done to an imported model before it is compiled."""

from dataclasses import dataclass, field
from pathlib import Path

from zoo.config import Config, local_path
from zoo.errors import UserError, suggest
from zoo.hashing import digest, file_digest
from zoo.models.scripts import python_sources, syntax_error

BUILT_IN = ("default", "composite")


@dataclass(frozen=True)
class Step:
    """A pass factory: a dotted name in the compiler, or a function in a module or a file."""

    function: str
    module: str | None = None
    file: Path | None = None


@dataclass(frozen=True)
class Pipeline:
    name: str
    id: str
    steps: list[Step] | None = None  # None for a built-in one, which the adapter defines
    opt_level: int | None = None
    sources: list[Path] = field(default_factory=list)


def find_pipeline(name: str, config: Config) -> Pipeline:
    if name in BUILT_IN:
        if name in config.pipelines:
            raise UserError(f"[pipelines.{name}] takes a built-in pipeline's name. Rename it.")
        return Pipeline(name, digest(name))
    if name not in config.pipelines:
        raise UserError(
            f"There is no pipeline {name!r}. {suggest(name, [*BUILT_IN, *config.pipelines])} "
            "Your own go in [pipelines.NAME] in the config."
        )
    settings = config.pipelines[name]
    steps = [_step(text, name, config.folder) for text in settings.passes]
    sources = sorted({file for step in steps if step.file for file in python_sources(step.file)})
    for source in sources:
        if error := syntax_error(source):
            raise UserError(f"{source} is not valid Python: {error}.")
    identity = digest(
        [(step.function, step.module, step.file and file_digest(step.file)) for step in steps],
        sorted(map(file_digest, sources)),
        settings.opt_level,
    )
    return Pipeline(name, identity, steps, settings.opt_level, sources)


def _step(text: str, pipeline: str, folder: Path) -> Step:
    place, _, function = text.strip().rpartition(":")
    if function.lower().endswith(".py") or not all(map(str.isidentifier, function.split("."))):
        raise UserError(
            f"{text!r} in [pipelines.{pipeline}] does not name a pass. Write a name such as "
            '"relax.transform.FoldConstant", or "FILE.py:FUNCTION" for one that takes arguments.'
        )
    if not place.lower().endswith(".py"):
        return Step(function, module=place or None)
    file = local_path(place, folder)
    if not file.is_file():
        raise UserError(f"[pipelines.{pipeline}] names {file}, which does not exist.")
    return Step(function, file=file)
