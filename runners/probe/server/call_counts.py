"""Tells whether a function has ever run in this process, on any thread.

Not by a trace or profile hook: one slows TVM's compiles by a fifth or more, misses threads that
native code starts, and is replaced by the first debugger or coverage tool.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from types import CodeType
from typing import Any, Callable, NamedTuple


class Calls(NamedTuple):
    has_run: Callable[[int], bool]  # takes the `id` of a code object that is still alive
    blinded_by: tuple[str, ...] = ()  # audit events after which it may miss a call


def watch_calls() -> Calls | None:
    """None if this Python cannot tell, as none before 3.11 can."""
    if sys.implementation.name != "cpython":
        return None
    if hasattr(sys, "monitoring"):
        calls = _by_monitoring(sys.monitoring)
    else:
        calls = _by_warm_up_counter() if sys.version_info[:2] == (3, 11) else None
    return calls if calls and is_working(calls) else None


def is_working(calls: Calls) -> bool:
    code = compile("", "<trial>", "exec")
    before = calls.has_run(id(code))
    exec(code, {})
    return calls.has_run(id(code)) and not before


def _by_warm_up_counter() -> Calls:
    """Python 3.11 counts a function's first calls in `co_warmup`, to know when to optimise it."""
    # After the object's header, three pointers and the flags. It counts up from -8, and stops at 0.
    offset = object.__basicsize__ + struct.calcsize("nPPPi")
    counter_at = ctypes.c_short.from_address
    return Calls(lambda address: counter_at(address + offset).value != -8)


def _by_monitoring(monitoring: Any) -> Calls | None:
    """From Python 3.12 on, an event for each function's first call, and none for the rest."""
    started: dict[int, CodeType] = {}  # Kept alive, so that no other code gets the same id.

    def note(code: CodeType, _offset: int) -> object:
        started[id(code)] = code
        return monitoring.DISABLE

    # The other ids are those of debuggers, coverage tools, profilers and optimisers.
    tool = next((each for each in (4, 3) if monitoring.get_tool(each) is None), None)
    if tool is None:
        return None
    monitoring.use_tool_id(tool, "zoowatch")
    monitoring.register_callback(tool, monitoring.events.PY_START, note)
    monitoring.set_events(tool, monitoring.events.PY_START)
    # Python sends no events from inside these hooks.
    hooks = ("settrace", "setprofile", "addaudithook", "monitoring.register_callback")
    return Calls(started.__contains__, tuple(f"sys.{each}" for each in hooks))
