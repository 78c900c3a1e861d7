"""Errors that are not bugs."""

import difflib
from collections.abc import Iterable

from zoowatch.zoo.support.words import listing


class UserError(Exception):
    """Bad usage or input. The message names the cause and the remedy. Exit status 2."""


class Untestable(Exception):
    """Our side failed: a download, a build, a node. It says nothing about the compiler."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.message = message
        self.log = log

    def __str__(self) -> str:
        return self.message


class Transient(Untestable):
    """A failure that another try may well escape, such as a lost worker or a killed process."""


class Unbuildable(Untestable):
    """A commit does not build or load. Unlike other trouble, that is remembered if it repeats."""


def near_miss(word: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    """Return the name in `known` that is most like `word`, in any letter case, if one is near.

    With the default `likeness`, two swapped letters of four are near enough.
    """
    names = {name.lower(): str(name) for name in sorted(known)}
    close = difflib.get_close_matches(word.lower(), names, n=1, cutoff=likeness)
    return names[close[0]] if close else None


def namesakes_among(word: str, known: Iterable[str]) -> list[str]:
    """List the names in `known` that differ from `word` by a prefix, such as a folder or suite."""
    names = []
    for name in sorted(known):
        shorter, longer = sorted([word, name], key=len)
        if longer.endswith((f"/{shorter}", f":{shorter}")):
            names.append(name)
    return names


def suggest(word: str, known: Iterable[str], most: int = 12) -> str:
    """Return a sentence that helps with a `word` that is not among `known`."""
    names = sorted(set(map(str, known)))
    if namesakes := namesakes_among(word, names):
        return f"Did you mean {listing(list(map(repr, namesakes)), between=' or ')}?"
    if close := near_miss(word, names, likeness=0.6):
        return f"Did you mean {close!r}?"
    return f"Known: {listing(names, most)}." if names else ""
