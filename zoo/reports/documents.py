"""Typed results, and their JSON: each field is a key, and `pass_name` is written "pass"."""

from dataclasses import dataclass, field, fields, is_dataclass
from enum import IntEnum
from operator import attrgetter
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# A field's metadata, if its key is left out while it is None. One with repr=False has no key.
OPTIONAL = {"optional": True}


def as_json(value: Any) -> Any:
    """Turn the dataclasses in `value` into dicts, and its tuples into lists."""
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if not is_dataclass(value):
        return value
    document = {}
    for declared in fields(value):
        if not declared.repr:
            continue
        item = getattr(value, declared.name)
        if item is None and declared.metadata == OPTIONAL:
            continue
        key = "pass" if declared.name == "pass_name" else declared.name
        document[key] = as_json(item)
    return document


def with_pass(owner: _Class) -> _Class:
    """Give the class `owner` an attribute "pass", so that getattr finds every key of its JSON."""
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
    """What a command returns: the keys of its JSON, its exit status, and its problems."""

    exit_status: Exit = field(repr=False)
    problems: list[Problem] = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        return dict(as_json(self))
