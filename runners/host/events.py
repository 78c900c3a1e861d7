"""Reads a probe's events. A compiler shares the probe's process, so none is taken on trust."""

import json
import math
from collections.abc import Callable
from typing import Any

Event = dict[str, Any]
_Test = Callable[[Any], bool]


def _text(value: Any) -> bool:
    return type(value) is str


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**53


def _or_none(test: _Test) -> _Test:
    return lambda value: value is None or test(value)


def _list_of(test: _Test) -> _Test:
    return lambda value: type(value) is list and all(map(test, value))


def _dict_of(test: _Test) -> _Test:
    return lambda value: type(value) is dict and all(map(test, value.values()))


def _clock(value: Any) -> bool:
    return type(value) is list and len(value) == 2 and _number(value[0]) and _number(value[1])


def _layer(value: Any) -> bool:
    return type(value) is dict and _text(value.get("name")) and _number(value.get("ms"))


_maybe_text = _or_none(_text)
_checks = _dict_of(_maybe_text)

# What a `facts` or an `end` event may say of the attempt.
MEASURES: dict[str, _Test] = {
    "goal": _text,
    "composites": _dict_of(_count),
    "latencies_ms": _list_of(_number),
    "layers": _list_of(_layer),
    "code": _maybe_text,
    "frozen": lambda value: type(value) is bool,
    "pipeline_passes": _list_of(_text),
    "max_error": _or_none(lambda value: type(value) is float and not math.isnan(value)),
}
_OPTIONAL = MEASURES | dict.fromkeys(("invalid", "outcome", "message", "diagnostic"), _maybe_text)
_REQUIRED: dict[str, dict[str, _Test]] = {
    "child": {"pid": lambda value: _count(value) and value > 1},
    "exit": {"code": _number, "peak_memory": lambda value: type(value) is int and _number(value)},
    "stage": {"name": _text, "clock": _clock},
    "stage_end": {"clock": _clock},
    "pass": {"name": _text, "clock": _clock, "checks": _checks},
    "pass_end": {"clock": _clock, "checks": _checks, "fingerprint": _maybe_text},
    "pass_swallowed": {"message": _maybe_text},
    "ir": {"seq": _count, "name": _text, "side": _text, "packed": _text},
    "touched": {"files": _list_of(_text)},
    "broken": {"message": _text, "diagnostic": _text},
}


def parse_events(lines: bytes) -> list[Event]:
    """Leaves out what is no event, such as the half line of a killed process.

    One with a wrong field becomes a `garbled` event, after which nothing can be concluded.
    """
    events = []
    for line in filter(None, lines.split(b"\n")):
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if type(event) is dict and _text(event.get("event")):
            wrong = _wrong_field(event)
            said = (
                wrong and f"the `{wrong}` of a `{event['event']}` event is {event.get(wrong)!r:.80}"
            )
            events.append({"event": "garbled", "message": said} if said else event)
    return events


def _wrong_field(event: Event) -> str | None:
    required = _REQUIRED.get(event["event"])
    if required is None:
        return next((n for n, test in _OPTIONAL.items() if n in event and not test(event[n])), None)
    for name, test in required.items():
        if name not in event or not test(event[name]):
            return name
    return None
