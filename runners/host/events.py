"""Reads a probe's events. A compiler shares the probe's process, so none is taken on trust."""

import dataclasses
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import chain, repeat
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from zoowatch_probe.protocol import Event, OutputSummary

# Whether all of these values fit. A field is tested in many events at once, which is far quicker.
_Test = Callable[[Sequence[Any]], bool]


@dataclasses.dataclass
class Garbled(Event):
    """Stands for an event with a wrong field, after which nothing can be concluded."""

    kind = "garbled"
    message: str


def _are(values: Sequence[Any], *types: type) -> bool:
    return set(map(type, values)).issubset(types)


def _are_below(values: Sequence[Any], limit: float) -> bool:
    """NaN is not."""
    return all(map(float(limit).__gt__, map(abs, values)))


def _column(rows: Sequence[dict[str, Any]], name: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(name)))


def _test_for(hint: Any, largest: float = 2**53) -> _Test:
    """Numbers must also fit the store's columns."""
    if hint in (str, bool, NoneType):
        return lambda values: _are(values, hint)
    if hint is int:
        return lambda values: _are(values, int) and _are_below(values, 2**31)
    if hint is float:
        return lambda values: (
            _are(values, int, float)
            and _are_below(values, largest)
            and _are_below([each for each in values if type(each) is int], 2**53)
        )
    if isinstance(hint, type) and issubclass(hint, Enum):
        return lambda values: _are(values, str) and set(values).issubset(hint)
    if get_origin(hint) is Literal:
        return lambda values: all(map(get_args(hint).__contains__, values))
    if is_typeddict(hint):
        tests = {name: _test_for(each, largest) for name, each in get_type_hints(hint).items()}
        return lambda v: _are(v, dict) and all(test(_column(v, n)) for n, test in tests.items())
    origin, parts = get_origin(hint), [_test_for(each, largest) for each in get_args(hint)]
    if origin is dict:
        return lambda v: _are(v, dict) and parts[1](list(chain.from_iterable(map(dict.values, v))))
    if origin is list:
        return lambda values: _are(values, list) and parts[0](list(chain.from_iterable(values)))
    if origin is tuple:
        return lambda values: (
            _are(values, list)
            and set(map(len, values)) <= {len(parts)}
            and parts[0](list(chain.from_iterable(values)))
        )
    if get_args(hint)[1:] == (NoneType,):
        return lambda values: not (given := [v for v in values if v is not None]) or parts[0](given)
    return lambda values: all(any(test([value]) for test in parts) for value in values)


_BY_NAME: dict[str, _Test] = {
    "max_error": lambda v: all(e is None or (type(e) is float and not math.isnan(e)) for e in v),
    "outputs": _test_for(list[OutputSummary] | None, math.inf),
    # Its group may be killed.
    "pid": lambda values: all(type(each) is int and 1 < each < 2**31 for each in values),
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


def _enum_fields(event_type: type[Event]) -> dict[str, type[Enum]]:
    """Return the enum of each field of `event_type` that holds one. JSON has only its value."""
    enums = {}
    for name, hint in get_type_hints(event_type).items():
        for option in (hint, *get_args(hint)):
            if isinstance(option, type) and issubclass(option, Enum):
                enums[name] = option
    return enums


_ENUMS = {kind: _enum_fields(event_type) for kind, event_type in _TYPES.items()}


def parse_events(lines: bytes) -> list[Event]:
    """Leaves out what is no event, such as the half line of a killed process."""
    rows = [
        fields
        for fields in _objects(lines)
        if type(fields) is dict and str(fields.get("event")) in _TYPES
    ]
    by_kind: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for fields in rows:
        by_kind[fields["event"]].append(fields)
    events = {kind: _events(kind, alike) for kind, alike in by_kind.items()}
    return [next(events[fields["event"]]) for fields in rows]


def _objects(lines: bytes) -> Iterator[Any]:
    """A line has one event, or a list of them."""
    for line in filter(None, lines.decode(errors="replace").split("\n")):
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            continue
        yield from found if type(found) is list else [found]


def _events(kind: str, rows: list[dict[str, Any]]) -> Iterator[Event]:
    columns = {name: _column(rows, name) for name in _TESTS[kind]}
    for name, test in _TESTS[kind].items():
        if test(columns[name]):
            continue
        if len(rows) > 1:
            return chain.from_iterable(_events(kind, [fields]) for fields in rows)
        return iter([Garbled(f"the `{name}` of a `{kind}` event is {columns[name][0]!r:.80}")])
    for name, enum in _ENUMS[kind].items():
        columns[name] = [value and enum(value) for value in columns[name]]
    return map(_TYPES[kind], *columns.values()) if columns else (_TYPES[kind]() for _ in rows)
