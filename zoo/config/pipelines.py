"""Pipelines: what is done to an imported model before it is compiled."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zoowatch.zoo.config import Config
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.hashing import Stamp, digest, file_digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import (
    folder_state,
    named_files,
    python_sources,
    syntax_error,
)

# Returns the path of a file in a checkout, if each commit is to run its own version of the file.
OwnPath = Callable[[Path], str | None]


def nothing_is_own(_file: Path) -> None:
    """Stand in for an `OwnPath` where the builds are no commits."""


@dataclass(frozen=True)
class PassFactory:
    """A pass factory: a dotted name in the compiler, or a function in a module or a file."""

    function: str
    module: str | None = None
    file: Path | None = None
    in_checkout: str | None = None  # that file, where each commit has its own


@dataclass(frozen=True)
class Passes:
    steps: list[PassFactory] = field(default_factory=list)
    # The files of those that are not in a checkout, and what these import or read.
    sources: list[Path] = field(default_factory=list)
    id: str = ""
    stamp: Stamp = field(default_factory=Stamp)
    folder_states: tuple[str, ...] = ()  # of the folders that hold those files

    @property
    def uses_checkout(self) -> bool:
        return any(step.in_checkout for step in self.steps)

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
    flag_files: dict[str, Path] = field(default_factory=dict)  # by flag
    # Those that each commit has of its own. The others are in `passes.sources`.
    flags_in_checkout: dict[str, str] = field(default_factory=dict)

    @cached_property
    def id(self) -> str:
        parts = [self.passes.id, self.composite, self.patterns, self.opt_level, self.variant]
        parts += self.flags
        for flag, file in self.flag_files.items():
            parts.append(self.flags_in_checkout.get(flag) or file_digest(file))
        return digest(*parts)


def find_pipeline(name: str, config: Config, own_path: OwnPath = nothing_is_own) -> Pipeline:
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
    in_checkout = {}
    data = []
    for flag, file in files.items():
        if path := own_path(file):
            in_checkout[flag] = path
        else:
            data.append(file)
    passes = find_passes(entry.passes, f"[pipelines.{name}]", config.folder, own_path, data)
    return Pipeline(
        name,
        passes,
        composite=entry.patterns is not None,
        patterns=entry.patterns,
        opt_level=entry.opt_level,
        flags=tuple(entry.flags),
        flag_files=files,
        flags_in_checkout=in_checkout,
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


def find_passes(
    texts: list[str],
    section: str,
    folder: Path,
    own_path: OwnPath = nothing_is_own,
    data: Iterable[Path] = (),
) -> Passes:
    """Resolve the passes that the config's `section` names in `texts`, with paths from `folder`.

    The files in `data` become part of their id.
    """
    steps = [_step(text, section, folder, own_path) for text in texts]
    files = [step.file for step in steps if step.file and not step.in_checkout]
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
    states = map(folder_state, sorted({file.parent for file in files}))
    return Passes(steps, ordered, _id_of(steps, ordered), stamp, tuple(states))


def _id_of(steps: list[PassFactory], sources: list[Path]) -> str:
    if not steps and not sources:
        return ""
    named = []
    for step in steps:
        content = step.in_checkout
        if step.file and not content:
            content = file_digest(step.file)
        named.append((step.function, step.module, content))
    return digest(named, sorted(map(file_digest, sources)))


def _step(text: str, section: str, folder: Path, own_path: OwnPath) -> PassFactory:
    place, _, function = text.strip().rpartition(":")
    if function.lower().endswith(".py") or not all(map(str.isidentifier, function.split("."))):
        raise UserError(
            f"{text!r} in {section} does not name a pass. Write a name such as "
            '"relax.transform.FoldConstant", or "FILE.py:FUNCTION" for one that takes arguments.'
        )
    if not place.lower().endswith(".py"):
        return PassFactory(function, module=place or None)
    file = local_path(place, folder)
    if path := own_path(file):
        return PassFactory(function, file=file, in_checkout=path)
    if not file.is_file():
        raise UserError(f"{section} names {file}, which does not exist.")
    return PassFactory(function, file=file)
