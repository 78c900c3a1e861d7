"""Typed results, and their JSON: each field is a key, and `pass_name` is written "pass"."""

from dataclasses import dataclass, field, fields, is_dataclass
from enum import IntEnum
from operator import attrgetter
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# A field's metadata, if its key is left out while it is None. One with repr=False has no key.
OPTIONAL = {"optional": True}


def as_json(value: Any) -> Any:
    if is_dataclass(value):
        own = ((each, getattr(value, each.name)) for each in fields(value) if each.repr)
        return {
            "pass" if each.name == "pass_name" else each.name: as_json(item)
            for each, item in own
            if item is not None or each.metadata != OPTIONAL
        }
    return list(map(as_json, value)) if isinstance(value, list | tuple) else value


def with_pass(owner: _Class) -> _Class:
    """So that getattr finds every key, the one that is a keyword too."""
    setattr(owner, "pass", property(attrgetter("pass_name")))
    return owner


class Exit(IntEnum):
    DONE = 0
    REGRESSIONS = 1
    BAD_INPUT = 2
    NO_VERDICT = 3

    @classmethod
    def of(cls, verdict: str, has_mistakes: bool = False) -> "Exit":
        if verdict == "regressions":
            return cls.REGRESSIONS
        if has_mistakes:
            return cls.BAD_INPUT
        return cls.DONE if verdict == "clean" else cls.NO_VERDICT


@dataclass(frozen=True)
class Problem:
    """What kept a part of the work from being done, such as a build that does not load."""

    message: str
    log: str | None = None


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    """Beside the keys of its JSON, it has what the command would exit with, and complain of."""

    exit_status: Exit = field(repr=False)
    problems: list[Problem] = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        return dict(as_json(self))
