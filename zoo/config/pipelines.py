"""Pipelines: what is done to an imported model before it is compiled."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zoowatch.zoo.config import Config
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.hashing import Stamp, digest, file_digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import named_files, python_sources, syntax_error


@dataclass(frozen=True)
class PassFactory:
    """A pass factory: a dotted name in the compiler, or a function in a module or a file."""

    function: str
    module: str | None = None
    file: Path | None = None


@dataclass(frozen=True)
class Passes:
    steps: list[PassFactory] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)  # their files, and what those import or read
    id: str = ""
    stamp: Stamp = field(default_factory=Stamp)

    def is_current(self) -> bool:
        """Whether the files still hold what the id was made from."""
        with contextlib.suppress(OSError):
            return self.stamp.holds() or _id_of(self.steps, self.sources) == self.id
        return False


@dataclass(frozen=True)
class Pipeline:
    name: str
    passes: Passes = field(default_factory=Passes)
    composite: bool = False  # whether the adapter's partitioning follows the passes
    patterns: str | None = None  # a vendor's, instead of the adapter's
    opt_level: int | None = None
    variant: str | None = None
    flags: tuple[str, ...] = ()  # for the compiler's command line
    flag_files: dict[str, Path] = field(default_factory=dict)  # by flag; also in `passes.sources`

    @cached_property
    def id(self) -> str:
        parts = [self.passes.id, self.composite, self.patterns, self.opt_level, self.variant]
        parts += self.flags
        parts += [file_digest(file) for file in self.flag_files.values()]
        return digest(*parts)


def find_pipeline(name: str, config: Config) -> Pipeline:
    if name in ("default", "composite") and name in config.pipelines:
        raise UserError(f"[pipelines.{name}] takes a built-in pipeline's name. Rename it.")
    if name not in config.pipeline_names:
        raise UserError(
            f"There is no pipeline {name!r}. {suggest(name, config.pipeline_names)} "
            "Your own go in [pipelines.NAME] in the config."
        )
    if name in ("default", "composite"):
        return Pipeline(name, composite=name == "composite")
    if name not in config.pipelines:  # It is an adapter's.
        return Pipeline(name, variant=name)
    entry = config.pipelines[name]
    files = _files_in(entry.flags, config.folder)
    passes = find_passes(entry.passes, f"[pipelines.{name}]", config.folder, files.values())
    return Pipeline(
        name,
        passes,
        composite=entry.patterns is not None,
        patterns=entry.patterns,
        opt_level=entry.opt_level,
        flags=tuple(entry.flags),
        flag_files=files,
    )


def _files_in(flags: list[str], folder: Path) -> dict[str, Path]:
    """Return the file that each of `flags` names after its "=", if it names one from `folder`."""
    files = {}
    for flag in flags:
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # Most values are no paths.
            file = local_path(flag.partition("=")[2], folder)
            if file.is_file():
                files[flag] = file
    return files


def find_passes(texts: list[str], section: str, folder: Path, data: Iterable[Path] = ()) -> Passes:
    """Resolve the passes that the config's `section` names in `texts`, with paths from `folder`.

    The files in `data` become part of their id.
    """
    steps = [_step(text, section, folder) for text in texts]
    files = [step.file for step in steps if step.file]
    sources: set[Path] = set()
    for file in files:
        sources |= python_sources(file)
    for source in sorted(sources):
        if error := syntax_error(source):
            raise UserError(f"{source} is not valid Python: {error}.")
    sources.update(data)
    # A pass may write the other files that it names, so those are not stamped.
    stamp = Stamp.of(sorted(sources))
    for file in files:
        sources |= named_files(file)
    ordered = sorted(sources)
    return Passes(steps, ordered, _id_of(steps, ordered), stamp)


def _id_of(steps: list[PassFactory], sources: list[Path]) -> str:
    if not steps and not sources:
        return ""
    named = []
    for step in steps:
        content = file_digest(step.file) if step.file else None
        named.append((step.function, step.module, content))
    return digest(named, sorted(map(file_digest, sources)))


def _step(text: str, section: str, folder: Path) -> PassFactory:
    place, _, function = text.strip().rpartition(":")
    if function.lower().endswith(".py") or not all(map(str.isidentifier, function.split("."))):
        raise UserError(
            f"{text!r} in {section} does not name a pass. Write a name such as "
            '"relax.transform.FoldConstant", or "FILE.py:FUNCTION" for one that takes arguments.'
        )
    if not place.lower().endswith(".py"):
        return PassFactory(function, module=place or None)
    file = local_path(place, folder)
    if not file.is_file():
        raise UserError(f"{section} names {file}, which does not exist.")
    return PassFactory(function, file=file)
