"""The events of one request. Each is written at once, so that a crash still names its pass."""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import resource
import struct
import sys
import time
import traceback
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

from zoowatch_probe.error_chains import frames_of, is_copy, reason_of, with_causes
from zoowatch_probe.facts import Cause, Stage
from zoowatch_probe.protocol import (
    Broken,
    Event,
    Facts,
    PassBegan,
    PassEnded,
    PassSwallowed,
    StageBegan,
    StageEnded,
)
from zoowatch_probe.protocol import Checks as Checks
from zoowatch_probe.snapshots import Snapshots
from zoowatch_probe.static_types import Types, Unknown, unknown_after

_COUNT = struct.Struct("I")
_REMEMBERED_FAILURES = 16  # Each holds its traceback, and so the IR in those frames.
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


class Inspection(NamedTuple):
    """What an adapter saw in the IR before or after a pass."""

    checks: Checks
    fingerprint: str | None = None
    subject: Any = None  # the IR itself, which the adapter's `render` can print
    changed: bool | None = None  # by a pass, where there is no fingerprint to tell
    types: Types | None = None  # of the whole model, after a pass. If None, the last ones stand.


def fingerprint_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@dataclass(eq=False)
class _Open:
    """A pass that has begun, and has not been reported as over."""

    name: str
    token: Any = None  # from `begin_pass`
    caller: FrameType | None = None  # from `begin_pass`: the Python call that is running it
    error: BaseException | None = None  # what left its `running` block
    fingerprint: str | None = None  # of its input
    unknown_types: list[Unknown] | None = None  # likewise


class Trace:
    """A job's failure is blamed on the innermost pass that is open when the job ends.

    So a pass that raises stays open while its error may still end the job. It is reported as
    swallowed at the first sign that the job went on.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._our_wall = 0.0
        self._our_cpu = 0.0
        self._open: list[_Open] = []
        self._failures: deque[_Open] = deque(maxlen=_REMEMBERED_FAILURES)
        # How many open passes have raised. Shared with the parent, in case this process dies.
        self._raised = mmap.mmap(-1, _COUNT.size)
        self.inspecting = True
        self.is_timed_alone = False
        self.shares_a_core = False
        self.was_killed = False  # for `after_death`: at a limit, and not by its own doing
        self.notes: list[str] = []  # sentences for the message of a job that passes
        self.cause: Cause | None = None  # why that job showed less than a pass should
        self.culprit: str | None = None  # a pass without which the job's error goes away
        self.snapshots = Snapshots(self.send)
        self._passes_begun = 0
        self._fingerprint: str | None = None  # of the last output
        self._unknown_types: list[Unknown] | None = None  # as they were last sent
        self._held: list[dict[str, Any]] | None = None
        self._schedule: int | None = None

    def send(self, event: Event) -> None:
        self._put({"event": event.kind, **vars(event)})

    def emit(self, event: str, **fields: Any) -> None:
        """Send the `event` of that kind with these `fields`, as in `emit("facts", frozen=True)`."""
        self._put({"event": event, **fields})

    def _put(self, fields: dict[str, Any]) -> None:
        if self._held is None:
            self._write(fields)
        else:
            self._held.append(fields)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Send the block's events as one list at its end, which costs far less.

        A crash would lose them, so this is for events about what is already over.
        """
        held: list[dict[str, Any]] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            self._write(held)

    def _write(self, content: object) -> None:
        # The first newline ends any line that a killed process left half written.
        rest = memoryview(f"\n{_encode(content)}\n".encode())
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]

    def opened(self, name: str, clock: tuple[float, float], seen: Inspection) -> None:
        """Report that the pass `name` began at `clock`, and what was `seen` in its input."""
        self._push(_Open(name), clock, seen)

    def closed(self, clock: tuple[float, float], seen: Inspection) -> None:
        """Report that the innermost pass ended at `clock`, and what was `seen` in its output."""
        self._drop_raised()
        ended = self._open.pop()
        self._fingerprint = seen.fingerprint
        changed = seen.changed
        if ended.fingerprint and seen.fingerprint:
            changed = ended.fingerprint != seen.fingerprint
        self.send(PassEnded(clock, seen.checks, seen.fingerprint, changed))
        self.snapshots.closed(seen.subject, any(seen.checks.values()), seen.fingerprint)
        if seen.types is not None:
            self._send_unknown_types(ended, seen.types)

    def _send_unknown_types(self, ended: _Open, types: Types) -> None:
        """Send what is unknown in the `types` that the pass `ended` made, if that is news."""
        unknown = unknown_after(
            types,
            ended.name,
            self.snapshots.stage,
            before=ended.unknown_types or [],
            latest=self._unknown_types or [],
        )
        if unknown != self._unknown_types:
            self._unknown_types = unknown
            self.send(Facts(unknown_types=unknown))

    def swallowed(self, message: str | None = None) -> None:
        """Report that the innermost pass failed with `message`, and that the job went on."""
        self._drop_raised()
        self._pop_failed(message)

    def clock(self) -> tuple[float, float]:
        """Return wall and CPU seconds, less the time that our own work took."""
        return self._wall() - self._our_wall, _cpu_time() - self._our_cpu

    def only_time(self, core: int | None) -> None:
        """Turn the checks off. A job that shares a `core` is not charged for waiting for it."""
        self.inspecting = False
        self.is_timed_alone = core is None
        if core is None:
            return
        self.shares_a_core = True
        os.sched_setaffinity(0, [core])
        try:
            self._schedule = os.open("/proc/self/schedstat", os.O_RDONLY)
        except OSError:
            self._wall = time.process_time  # type: ignore[method-assign]

    def _wall(self) -> float:
        if self._schedule is None:
            return time.perf_counter()
        while True:  # Again if the core was lost between the two readings.
            waited = os.pread(self._schedule, 100, 0).split()[1]
            now = time.perf_counter()
            if waited == os.pread(self._schedule, 100, 0).split()[1]:
                return now - int(waited) / 1e9

    @contextmanager
    def untimed(self) -> Iterator[tuple[float, float]]:
        """Stop the clock, and give its reading."""
        wall, cpu = self.clock()
        try:
            yield wall, cpu
        finally:
            self._our_wall = self._wall() - wall
            self._our_cpu = _cpu_time() - cpu

    def discount(self, seconds: float) -> None:
        """Take off the clock what the compiler spent on dumps for us."""
        self._our_wall += seconds
        self._our_cpu += seconds

    def charge(self, wall: float, cpu: float) -> None:
        """Put on the clock what a process of the compiler's took while the clock was stopped."""
        self._our_wall -= wall
        self._our_cpu -= cpu

    @contextmanager
    def running(
        self,
        name: str,
        inspect: Callable[[], Inspection] | None = None,
        before: Callable[[], Inspection] | None = None,
    ) -> Iterator[None]:
        """Record the block as a pass. `inspect` looks at what it made, `before` at its input.

        If either raises, the job is untested. An error that replaces the block's own must come by
        `raise ... from`, or the pass is not blamed for it.
        """
        with self.untimed() as clock:
            self._drop_abandoned(sys._getframe())
            begun = _Open(name)
            self._push(begun, clock, self._look(before))
        try:
            yield
        except BaseException as error:
            if begun in self._open:
                self._mark_raised(begun, error)
            raise
        self._end(begun, inspect)

    def _mark_raised(self, failed: _Open, error: BaseException) -> None:
        """Note that `error` has left the block of `failed`, which stays open for now."""
        depth = self._open.index(failed)
        self._drop_untouched(error, depth + 1)
        failed.error = error
        for inner in self._open[depth + 1 :]:
            if inner.error is not None:
                inner.error = error
        self._set_raised_count(len(self._open) - depth)

    def _raised_count(self) -> int:
        return int(_COUNT.unpack(self._raised)[0])

    def _set_raised_count(self, count: int) -> None:
        _COUNT.pack_into(self._raised, 0, count)

    @contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        """Record the block as the stage `name`."""
        self.snapshots.stage = name
        self.send(StageBegan(name, self.clock()))
        try:
            yield
            self._drop_abandoned(sys._getframe())
        finally:
            self.send(StageEnded(self.clock()))

    def begin_pass(
        self, name: str, token: Any, caller: FrameType, inspect: Callable[[], Inspection]
    ) -> None:
        """Report, from a compiler's hook, that the Python call `caller` begins the pass `name`.

        `token` equals the one that `end_pass` will get. `inspect` looks at the pass's input.
        """
        with self.untimed() as clock:
            self._drop_abandoned(caller)
            self._push(_Open(name, token, caller), clock, self._look(inspect))

    def end_pass(self, token: Any, inspect: Callable[[], Inspection]) -> None:
        """End the innermost pass that was begun with `token`. `inspect` looks at its output."""
        ended = None
        for open_pass in reversed(self._open):
            if open_pass.caller and open_pass.token == token:
                ended = open_pass
                break
        self._end(ended, inspect)

    def _push(self, begun: _Open, clock: tuple[float, float], seen: Inspection) -> None:
        self._drop_raised()
        self._open.append(begun)
        begun.fingerprint = seen.fingerprint or self._fingerprint
        begun.unknown_types = self._unknown_types
        self.send(PassBegan(begun.name, clock, seen.checks))
        self.snapshots.opened(
            self._passes_begun, begun.name, seen.subject, any(seen.checks.values())
        )
        self._passes_begun += 1

    def _end(self, ended: _Open | None, inspect: Callable[[], Inspection] | None) -> None:
        with self.untimed() as clock:
            self._drop_raised()
            if ended in self._open:
                # Passes still open inside this one raised, and it went on without them.
                self._drop_from(self._open.index(ended) + 1)
                self.closed(clock, self._look(inspect))

    def _look(self, inspect: Callable[[], Inspection] | None) -> Inspection:
        if inspect and self.inspecting:
            with self.our_work():
                return inspect()
        return Inspection({})

    @contextmanager
    def our_work(self) -> Iterator[None]:
        """Void the job if the block raises. Let through, the error would pass for a compiler's."""
        try:
            yield
        except Exception as error:
            self.inspecting = False
            self.broke(error)

    def broke(self, error: BaseException) -> None:
        self.send(Broken(repr(error), traceback.format_exc()))

    def open_passes(self) -> list[str]:
        return [open_pass.name for open_pass in self._open]

    def unwind_to(self, error: BaseException) -> None:
        """Leave open only the passes that `error`, which ends the job, came through."""
        self._drop_untouched(error, 0)
        self._set_raised_count(0)
        # A pass that ran while the error was on its way, as in a `finally`, closed the failed one.
        errors = [error] if self._open else with_causes(error)
        if failed := self._closed_pass_that_raised(errors):
            for open_pass in self._open:
                open_pass.error = None
            self.opened(failed.name, self.clock(), Inspection({}))

    def _closed_pass_that_raised(self, errors: list[BaseException]) -> _Open | None:
        for error in errors:
            for failed in self._failures:
                if failed.error is error:
                    return failed
        return None

    def close_raised_in_child(self) -> None:
        """In the parent of a job that has exited, close the passes that had raised.

        Such a pass did not kill the job.
        """
        for _ in range(self._raised_count()):
            self.send(PassSwallowed(None))
        self._set_raised_count(0)

    def _drop_untouched(self, error: BaseException, start: int) -> None:
        """Of the open passes from `start` inwards, close those that `error` did not come through.

        Native code replaces an error and its frames with copies. So of nested passes from
        `begin_pass` only the outermost can tell, and a block inside them is known by its message.
        """
        frames = frames_of(error)
        errors = with_causes(error)
        is_native = False
        for depth, open_pass in enumerate(self._open[start:], start):
            if open_pass.caller:
                came_through = is_native or open_pass.caller in frames
                is_native = True
            elif open_pass.error is not None:
                is_original = any(open_pass.error is link for link in errors)
                came_through = is_original or (is_native and is_copy(error, open_pass.error))
            else:  # From a log, which tells for itself whether the pass ended.
                came_through = True
            if not came_through:
                self._drop_from(depth)
                return

    def _drop_abandoned(self, current: FrameType) -> None:
        """Close the passes whose Python call has ended, as seen from the `current` frame.

        A pass that raises gets no hook, so only this tells that it is over.
        """
        self._drop_raised()
        while self._open and self._open[-1].caller and not _is_live(self._open[-1].caller, current):
            self._pop_failed(None)

    def _drop_raised(self) -> None:
        """Close the `running` blocks that raised. The job went on, so their errors were caught."""
        for depth, open_pass in enumerate(self._open):
            if open_pass.error is not None:
                self._drop_from(depth)
                return

    def _drop_from(self, depth: int) -> None:
        while len(self._open) > depth:
            error = self._open[-1].error
            self._pop_failed(None if error is None else reason_of(error))

    def _pop_failed(self, message: str | None) -> None:
        failed = self._open.pop()
        if failed.error is not None:
            self._failures.append(failed)
        # Before the event: after a kill between the two, the parent must not close it again.
        self._set_raised_count(max(self._raised_count() - 1, 0))
        self.send(PassSwallowed(message))
        self.snapshots.abandoned()

    def imported(
        self, name: str, since: tuple[float, float], look: Callable[[], Inspection]
    ) -> None:
        """Record a finished import as a pass, as what it made is checked like a pass's output."""
        with self.untimed() as clock:
            self.opened(name, since, Inspection({}))
            self.closed(clock, self._look(look))


def _is_live(frame: FrameType, current: FrameType | None) -> bool:
    while current is not None and current is not frame:
        current = current.f_back
    return current is frame


def _cpu_time() -> float:
    """Return our CPU time, with that of the processes that we waited for, such as a C compiler."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
