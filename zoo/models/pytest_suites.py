"""pytest:PATH, which gives a model for each test. Only a build can list them."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zoowatch.zoo.models.model import Source
from zoowatch.zoo.support.cache import cache_folder
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import pytest_root

PREFIX = "pytest:"
CHECKOUT = "{checkout}"


class Place(NamedTuple):
    """A file or a folder of tests."""

    path: Path
    is_in_checkout: bool  # Then `path` starts from the top of each commit's checkout.
    base: Path  # where the user would start pytest

    def top_of(self, file: Path) -> Path:
        """Return the top folder of the project that holds `file`, a test of the user's own."""
        if root := pytest_root(file):
            return root
        return self.base if file.is_relative_to(self.base) else file.parent


# Returns the ids of each file's tests, without the file. The paths are as in `Place`.
Collect = Callable[[Place], dict[Path, list[str]]]


def _parsed(argument: str, base: Path) -> tuple[Place, str]:
    """Split `argument` into its place, and what follows that: nothing, ::TEST or :PATTERN."""
    text, colon, rest = argument.removeprefix(PREFIX).partition(":")
    if not text.startswith(CHECKOUT):
        return Place(local_path(text, base), False, base), colon + rest
    path = PurePosixPath(text.removeprefix(CHECKOUT).lstrip("/"))
    if ".." in path.parts:
        raise UserError(f"{argument} leaves the checkout. Write a path from its top.")
    return Place(Path(path), True, base), colon + rest


def from_anywhere(argument: str, base: Path) -> str:
    """Spell `argument`, whose path starts from `base`, so that it works from any folder."""
    place, rest = _parsed(argument, base)
    return argument if place.is_in_checkout else f"{PREFIX}{place.path}{rest}"


def tests_at(argument: str, base: Path, collect: Collect) -> list[Source]:
    """Return a source for each test that `argument` names, of those that `collect` lists."""
    place, rest = _parsed(argument, base)
    if argument == PREFIX or not (place.is_in_checkout or place.path.exists()):
        raise UserError(
            f"There is no file or folder {place.path}. Write pytest:PATH, or "
            f"pytest:{CHECKOUT}/PATH for each commit's own tests."
        )
    sources = []
    for file, tests in collect(place).items():
        sources += [_source(place, file, test) for test in tests]
    if not sources:
        raise UserError(f"pytest finds no test in {place.path}.")
    if chosen := [source for source in sources if _is_meant(source, rest)]:
        return chosen
    hint = suggest(rest.lstrip(":"), (source.test or source.name for source in sources))
    raise UserError(f"{place.path} has no test {rest.lstrip(':')!r}. {hint}")


def _is_meant(source: Source, rest: str) -> bool:
    if not rest.startswith("::"):
        return not rest or fnmatchcase(source.name, rest[1:])
    if source.test == "":  # A file that does not load stands for all its tests.
        return True
    wanted = rest.removeprefix("::")
    # A class stands for its methods, and a function for all its parameters.
    return source.test == wanted or f"{source.test}".startswith((f"{wanted}::", f"{wanted}["))


def _source(place: Place, file: Path, test: str) -> Source:
    suffix = f"::{test}" if test else ""
    if place.is_in_checkout:
        return Source(f"{file}{suffix}", _empty(), test=test, in_checkout=str(file), is_named=True)
    top = place.top_of(file)
    return Source(
        f"{file.relative_to(top)}{suffix}", file, test=test, test_folder=top, is_named=True
    )


def _empty() -> Path:
    """Return an empty file to stand for a checkout's test, whose text is no part of its id."""
    file = cache_folder("tests") / "in_checkout.py"
    if not file.exists():
        file.touch()
    return file
