"""Reads a probe's events. A compiler shares the probe's process, so none is taken on trust."""

import dataclasses
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from functools import partial
from itertools import chain, repeat
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints, is_typeddict

from zoowatch_probe.protocol import Event, OutputSummary

# Tells whether all the values fit. To test a field in many events at once is far quicker.
_Test = Callable[[Sequence[Any]], bool]


@dataclasses.dataclass
class Garbled(Event):
    """Stands for an event with a wrong field, after which nothing can be concluded."""

    kind = "garbled"
    message: str


def _are(values: Sequence[Any], *types: type) -> bool:
    return set(map(type, values)).issubset(types)


def _are_below(values: Sequence[Any], limit: float) -> bool:
    """Tell whether all `values` are smaller than `limit` in size. NaN is not."""
    return all(map(float(limit).__gt__, map(abs, values)))


def _column(rows: Sequence[dict[str, Any]], name: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(name)))


def _joined(collections: Iterable[Iterable[Any]]) -> list[Any]:
    return list(chain.from_iterable(collections))


def _is_enum(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Enum)


def _test_for(hint: Any, largest: float = 2**53) -> _Test:
    """Make the test for the type `hint`. Numbers must also fit the store's columns.

    Floats must be smaller than `largest`.
    """
    if hint in (str, bool, NoneType):
        return lambda values: _are(values, hint)
    if hint is int:
        return lambda values: _are(values, int) and _are_below(values, 2**31)
    if hint is float:
        return partial(_are_floats, largest)
    if _is_enum(hint):
        return lambda values: _are(values, str) and set(values).issubset(hint)
    origin = get_origin(hint)
    arguments = get_args(hint)
    if origin is Literal:
        return lambda values: all(value in arguments for value in values)
    if is_typeddict(hint):
        hints = get_type_hints(hint)
        return partial(_are_records, {name: _test_for(hints[name], largest) for name in hints})

    tests = [_test_for(argument, largest) for argument in arguments]
    if origin is dict:
        return partial(_are_dicts, tests[1])
    if origin is list:
        return partial(_are_lists, tests[0])
    if origin is tuple:
        return partial(_are_tuples, len(tests), tests[0])
    if arguments[1:] == (NoneType,):
        return partial(_are_optional, tests[0])
    return partial(_each_fits_one, tests)


def _are_floats(largest: float, values: Sequence[Any]) -> bool:
    if not _are(values, int, float) or not _are_below(values, largest):
        return False
    integers = [value for value in values if type(value) is int]
    return _are_below(integers, 2**53)


def _are_records(tests: dict[str, _Test], values: Sequence[Any]) -> bool:
    return _are(values, dict) and all(test(_column(values, name)) for name, test in tests.items())


def _are_dicts(test_values: _Test, values: Sequence[Any]) -> bool:
    return _are(values, dict) and test_values(_joined(map(dict.values, values)))


def _are_lists(test_items: _Test, values: Sequence[Any]) -> bool:
    return _are(values, list) and test_items(_joined(values))


def _are_tuples(length: int, test_items: _Test, values: Sequence[Any]) -> bool:
    return _are_lists(test_items, values) and set(map(len, values)) <= {length}


def _are_optional(test: _Test, values: Sequence[Any]) -> bool:
    given = [value for value in values if value is not None]
    return not given or test(given)


def _each_fits_one(tests: list[_Test], values: Sequence[Any]) -> bool:
    return all(any(test([value]) for test in tests) for value in values)


def _are_errors(values: Sequence[Any]) -> bool:
    return all(type(value) is float and not math.isnan(value) for value in values)


def _are_process_ids(values: Sequence[Any]) -> bool:
    """Tell whether `values` can be children of ours. Their process groups may be killed."""
    return all(type(value) is int and 1 < value < 2**31 for value in values)


# The fields that need another test than their type gives.
_TEST_BY_NAME: dict[str, _Test] = {
    "max_error": partial(_are_optional, _are_errors),
    "outputs": _test_for(list[OutputSummary] | None, math.inf),
    "pid": _are_process_ids,
}


class _Field(NamedTuple):
    name: str
    test: _Test
    enum: type[Enum] | None  # JSON has only the value of one


def _fields_of(event_type: type[Event]) -> list[_Field]:
    fields = []
    for name, hint in get_type_hints(event_type).items():
        if name != "kind":
            test = _TEST_BY_NAME.get(name) or _test_for(hint)
            fields.append(_Field(name, test, _enum_in(hint)))
    return fields


def _enum_in(hint: Any) -> Any:
    """Return the enum that `hint` names, optional or not. None means that it names none."""
    for option in (hint, *get_args(hint)):
        if _is_enum(option):
            return option
    return None


_TYPES = {event_type.kind: event_type for event_type in Event.__subclasses__()}
_FIELDS = {kind: _fields_of(event_type) for kind, event_type in _TYPES.items()}


def parse_events(lines: bytes) -> list[Event]:
    """Return the events in `lines`. What is no event, such as half a line, is left out."""
    kinds_in_order = []
    rows_by_kind = defaultdict(list)
    for row in _json_objects(lines):
        if type(row) is dict and str(row.get("event")) in _TYPES:
            kinds_in_order.append(row["event"])
            rows_by_kind[row["event"]].append(row)
    events_by_kind = {kind: _events(kind, rows) for kind, rows in rows_by_kind.items()}
    return [next(events_by_kind[kind]) for kind in kinds_in_order]


def _json_objects(lines: bytes) -> Iterator[Any]:
    """Yield what `lines` hold. A line has one event, or a list of them."""
    for line in filter(None, lines.decode(errors="replace").split("\n")):
        try:
            content = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if type(content) is list:
            yield from content
        else:
            yield content


def _events(kind: str, rows: list[dict[str, Any]]) -> Iterator[Event]:
    """Make an event of each of `rows`, which are all of one `kind`."""
    columns = []
    for name, test, enum in _FIELDS[kind]:
        column = _column(rows, name)
        if not test(column):
            if len(rows) > 1:  # Only one by one does it show which of them are garbled.
                return chain.from_iterable(_events(kind, [row]) for row in rows)
            return iter([Garbled(f"the `{name}` of a `{kind}` event is {column[0]!r:.80}")])
        if enum:
            column = [None if value is None else enum(value) for value in column]
        columns.append(column)
    if not columns:
        return (_TYPES[kind]() for _ in rows)
    return map(_TYPES[kind], *columns)
