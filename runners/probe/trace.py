"""The events of one request. Each is written at once, so that a crash still names its pass."""

from __future__ import annotations

import json
import os
import time
import traceback
from contextlib import contextmanager
from types import FrameType
from typing import Any, Callable, Dict, Iterable, Iterator, NamedTuple, Optional, Sequence

from .snapshots import Snapshots

# A checker's name, and "" if it accepts the IR, its diagnostic if not, None if it cannot tell.
Checks = Dict[str, Optional[str]]


class Inspection(NamedTuple):
    checks: Checks
    fingerprint: str | None = None
    subject: Any = None  # the IR itself, which the adapter's `render` can print


class _Open(NamedTuple):
    name: str
    token: Any
    caller: FrameType  # the Python call that is running it


class Trace:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._our_wall = 0.0
        self._our_cpu = 0.0
        self._open: list[_Open] = []
        self.inspecting = True
        self.snapshots = Snapshots(self.emit)
        self._passes = 0
        self._schedule: int | None = None

    def emit(self, event: str, **fields: Any) -> None:
        # The first newline ends any line that a killed process left half written.
        line = memoryview(f"\n{json.dumps({'event': event, **fields})}\n".encode())
        while line:
            line = line[os.write(self._descriptor, line) :]

    def opened(self, name: str, clock: Sequence[float], seen: Inspection) -> None:
        self.emit("pass", name=name, clock=clock, checks=seen.checks)
        self.snapshots.opened(self._passes, name, seen.subject, any(seen.checks.values()))
        self._passes += 1

    def closed(self, clock: Sequence[float], seen: Inspection) -> None:
        self.emit("pass_end", clock=clock, checks=seen.checks, fingerprint=seen.fingerprint)
        self.snapshots.closed(seen.subject, any(seen.checks.values()), seen.fingerprint)

    def swallowed(self, message: str | None = None) -> None:
        self.emit("pass_swallowed", message=message)
        self.snapshots.abandoned()

    def clock(self) -> tuple[float, float]:
        """Wall and CPU seconds, less the time that our own work took."""
        return self._wall() - self._our_wall, time.process_time() - self._our_cpu

    def share_core(self, core: int) -> None:
        """For a job that is only being timed: no checks, and no charge for waiting for the core."""
        self.inspecting = False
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
            self._our_cpu = time.process_time() - cpu

    def discount(self, seconds: float) -> None:
        """Take off the clock what the compiler spent on dumps for us."""
        self._our_wall += seconds
        self._our_cpu += seconds

    @contextmanager
    def running(self, name: str, inspect: Callable[[], Inspection] | None = None) -> Iterator[None]:
        """Record the block as a pass. `inspect` then looks at what it made."""
        self.opened(name, self.clock(), Inspection({}))
        yield
        with self.untimed() as clock:
            self.closed(clock, self._look(inspect))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.snapshots.stage = name
        self.emit("stage", name=name, clock=self.clock())
        try:
            yield
        finally:
            self.emit("stage_end", clock=self.clock())

    def begin_pass(
        self, name: str, token: Any, caller: FrameType, inspect: Callable[[], Inspection]
    ) -> None:
        """`token` equals the one that will end this pass; `inspect` looks at the pass's input."""
        with self.untimed() as clock:
            self._drop_abandoned(frame for frame, _ in traceback.walk_stack(caller))
            self._open.append(_Open(name, token, caller))
            self.opened(name, clock, self._look(inspect))

    def end_pass(self, token: Any, inspect: Callable[[], Inspection]) -> None:
        with self.untimed() as clock:
            if token not in (each.token for each in self._open):
                return
            # Passes still open inside this one raised, and it went on without them.
            while self._open.pop().token != token:
                self.swallowed()
            self.closed(clock, self._look(inspect))

    def _look(self, inspect: Callable[[], Inspection] | None) -> Inspection:
        if inspect and self.inspecting:
            with self.our_work():
                return inspect()
        return Inspection({})

    @contextmanager
    def our_work(self) -> Iterator[None]:
        """An error here voids the job. Raised through the compiler, it would pass for its own."""
        try:
            yield
        except Exception as error:
            self.inspecting = False
            self.broke(error)

    def broke(self, error: BaseException) -> None:
        self.emit("broken", message=repr(error), diagnostic=traceback.format_exc())

    def open_passes(self) -> list[str]:
        return [each.name for each in self._open]

    def unwind_to(self, error: BaseException) -> None:
        """Close the open passes, if `error` did not come through them.

        Only the outermost can tell: native code replaces the frames below it with copies.
        """
        chain = filter(None, [error, error.__cause__, error.__context__])
        frames = [frame for link in chain for frame, _ in traceback.walk_tb(link.__traceback__)]
        if self._open and self._open[0].caller not in frames:
            self._drop_abandoned(())

    def _drop_abandoned(self, live: Iterable[FrameType]) -> None:
        """A pass that raises gets no hook. It is over once the Python call that ran it is."""
        frames = set(live) if self._open else set()
        while self._open and self._open[-1].caller not in frames:
            self._open.pop()
            self.swallowed()

    def imported(
        self, name: str, since: tuple[float, float], look: Callable[[], Inspection]
    ) -> None:
        """Record a finished import as a pass, as what it made is checked like a pass's output."""
        with self.untimed() as clock:
            self.opened(name, since, Inspection({}))
            self.closed(clock, self._look(look))
