"""pytest:PATH, which gives a model for each test. Only a build can list them."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zoowatch.zoo.models.model import Source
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

    @property
    def top(self) -> Path:
        """The folder from which pytest runs, and from which the tests are named."""
        if self.is_in_checkout:
            return Path()
        inside = self.path if self.path.is_file() else self.path / "conftest.py"
        if root := pytest_root(inside):
            return root
        return self.base if inside.is_relative_to(self.base) else inside.parent


class ListedTest(NamedTuple):
    file: str  # from the top of its place
    id: str  # within that file; "" for a file that does not load, or that is skipped as a whole

    @classmethod
    def named(cls, name: str) -> "ListedTest":
        file, _, test = name.partition("::")
        return cls(file, test)

    @property
    def name(self) -> str:
        return f"{self.file}::{self.id}" if self.id else self.file

    def holds(self, other: "ListedTest") -> bool:
        """Whether it stands for a whole file or class, in which `other` of the same file lies."""
        return self != other and (not self.id or other.id.startswith(f"{self.id}::"))

    def is_or_is_in(self, wanted: str) -> bool:
        """Whether it is the test `wanted`, a method of that class, or a case of that function."""
        return self.id == wanted or self.id.startswith((f"{wanted}::", f"{wanted}["))


# Returns the tests in a place on all of a command's builds. The text is one test's id, or empty.
Collect = Callable[[Place, str], list[Source]]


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
    if argument == PREFIX:
        raise UserError("Name a file or a folder of tests, as in pytest:tests.")
    place, rest = _parsed(argument, base)
    wanted = rest.removeprefix("::") if rest.startswith("::") else ""
    sources = collect(place, wanted)
    if not sources:
        raise UserError(f"pytest finds no test in {place.path}.")
    if chosen := [source for source in sources if _is_meant(source, rest)]:
        return chosen
    hint = suggest(rest.lstrip(":"), (source.test or source.name for source in sources))
    raise UserError(f"{place.path} has no test {rest.lstrip(':')!r}. {hint}")


def _is_meant(source: Source, rest: str) -> bool:
    if not rest.startswith("::"):
        return not rest or fnmatchcase(source.name, rest[1:])
    test = ListedTest.named(source.name)
    # A file that does not load stands for all its tests.
    return not test.id or test.is_or_is_in(rest.removeprefix("::"))


def source_of(test: ListedTest, place: Place) -> Source:
    """Return the source of a `test` that was found in `place`."""
    top = place.top
    if place.is_in_checkout:
        return Source(
            test.name, top / test.file, test=test.id, in_checkout=test.file, is_named=True
        )
    return Source(test.name, top / test.file, test=test.id, test_folder=top, is_named=True)
