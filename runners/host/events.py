"""Reads a probe's events. A compiler shares the probe's process, so none is taken on trust."""

import dataclasses
import json
import math
from collections.abc import Callable
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from runners.probe.protocol import Event, OutputSummary

_Test = Callable[[Any], bool]


@dataclasses.dataclass
class Garbled(Event):
    """Stands for an event with a wrong field, after which nothing can be concluded."""

    kind = "garbled"
    message: str


def _test_for(hint: Any, largest: float = 2**53) -> _Test:
    """Numbers must also fit the store's columns."""
    if hint in (str, bool, NoneType):
        return lambda value: type(value) is hint
    if hint is int:
        return lambda value: type(value) is int and abs(value) < 2**31
    if hint is float:
        return lambda value: (
            type(value) in (int, float)
            and abs(value) < (largest if type(value) is float else 2**53)
        )
    if get_origin(hint) is Literal:
        return lambda value: value in get_args(hint)
    if is_typeddict(hint):
        tests = {name: _test_for(each, largest) for name, each in get_type_hints(hint).items()}
        return lambda v: type(v) is dict and all(test(v.get(n)) for n, test in tests.items())
    origin, parts = get_origin(hint), [_test_for(each, largest) for each in get_args(hint)]
    if origin is dict:
        return lambda value: type(value) is dict and all(map(parts[1], value.values()))
    if origin is list:
        return lambda value: type(value) is list and all(map(parts[0], value))
    if origin is tuple:
        return lambda v: type(v) is list and len(v) == len(parts) and all(map(parts[0], v))
    if get_args(hint)[1:] == (NoneType,):
        return lambda value: value is None or parts[0](value)
    return lambda value: any(test(value) for test in parts)


_BY_NAME: dict[str, _Test] = {
    "max_error": lambda value: value is None or (type(value) is float and not math.isnan(value)),
    "outputs": _test_for(list[OutputSummary] | None, math.inf),
    "pid": lambda value: type(value) is int and 1 < value < 2**31,  # Its group may be killed.
}
_TYPES = {each.kind: each for each in Event.__subclasses__()}
_TESTS = {
    kind: {
        name: _BY_NAME.get(name) or _test_for(hint)
        for name, hint in get_type_hints(each).items()
        if name != "kind"
    }
    for kind, each in _TYPES.items()
}


def parse_events(lines: bytes) -> list[Event]:
    """Leaves out what is no event, such as the half line of a killed process."""
    events = []
    for line in filter(None, lines.decode(errors="replace").split("\n")):
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if type(fields) is dict and str(fields.get("event")) in _TYPES:
            events.append(_event(fields["event"], fields))
    return events


def _event(kind: str, fields: dict[str, Any]) -> Event:
    for name, test in _TESTS[kind].items():
        if not test(fields.get(name)):
            return Garbled(f"the `{name}` of a `{kind}` event is {fields.get(name)!r:.80}")
    return _TYPES[kind](**{name: fields.get(name) for name in _TESTS[kind]})
