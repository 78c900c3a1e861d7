"""Loads a service once, then forks for each request, so that a crash costs one request.

Requests arrive as JSON lines on standard input. Events leave on a descriptor of their own, as
compilers print to the usual ones. A byte on a further one tells the supervisor that a request has
ended, so that it need not wake for each event.

Some requests share more than the service, as the tests of one file do. For those a fork loads what
they share, and then serves in this process's place for as long as such requests come.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import os
import resource
import signal
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Callable, NamedTuple, NoReturn, Tuple

from zoowatch_probe.protocol import (
    CHECKOUT_DESCRIPTOR,
    Event,
    Exited,
    Forked,
    Loaded,
    Options,
    Request,
    decode,
)
from zoowatch_probe.server.early_imports import import_ahead
from zoowatch_probe.server.huge_pages import collapse_loaded_memory
from zoowatch_probe.server.lifetime import Keeper, die_with, kill_group
from zoowatch_probe.trace import Trace

Handler = Callable[[Request, Trace], None]
# Returns a request of a group. If it may fork, it returns once for each, in a fork of its own.
NextRequest = Callable[[bool], Tuple[Request, Trace]]

_UNDER_WAY = b"!"


class Service(NamedTuple):
    """What a probe does with its requests. Each service's `start` returns one."""

    handle: Handler
    after_death: Callable[[Trace], None] = lambda trace: None
    group_of: Callable[[Request], str | None] = lambda request: None
    # Loads what a group shares, calls its second argument, and handles the request that it gets.
    handle_group: Callable[[str, NextRequest], None] = lambda group, next_request: None


def main(parent: str, descriptor: str, wake: str, encoded: str) -> None:
    """Serve requests with the `encoded` options, until they end or the process `parent` does.

    Events go to `descriptor`, and a byte goes to `wake` whenever a request has ended.
    """
    die_with(int(parent))
    keeper = Keeper(scratch=str(Path.cwd()))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    os.set_inheritable(int(descriptor), False)
    os.set_inheritable(int(wake), False)
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    gc.disable()  # It would spend up to a quarter of the imports' time, and find little.
    options: Options = decode(encoded)
    if options.checkout:
        os.dup2(os.open(options.checkout, os.O_RDONLY), CHECKOUT_DESCRIPTOR)
    # Last on the path, so that the interpreter's own packages win.
    sys.path += options.packages
    import_ahead(options.imports)
    service = importlib.import_module(f"zoowatch_probe.{options.service}").start(options)
    server = _Server(
        service=service,
        requests=requests,
        keeper=keeper,
        descriptor=int(descriptor),
        wake=int(wake),
        trace=Trace(int(descriptor)),
    )
    server.serve()
    os._exit(0)


@dataclass
class _Server:
    service: Service
    requests: BinaryIO  # The driver sends one at a time, so a fork can go on reading them.
    keeper: Keeper
    descriptor: int
    wake: int
    trace: Trace

    def serve(self) -> None:
        # Collecting the compiler's objects would copy their pages in every child.
        gc.freeze()
        gc.enable()
        collapse_loaded_memory()
        self._send_and_wake(Loaded())
        line = self.requests.readline()
        while line:
            request = decode(line)
            if group := self.service.group_of(request):
                line = self._hand_over(group, request) or self.requests.readline()
            else:
                handle = partial(self.service.handle, request, self.trace)
                code, memory = self._in_own_group(handle)
                self._report_end(code, memory)
                line = self.requests.readline()

    def _in_own_group(self, work: Callable[[], None]) -> tuple[int, int]:
        """Do `work` in a fork that leads a process group. Return its status and peak memory."""
        server = os.getpid()

        def prepared() -> None:
            os.setpgid(0, 0)
            die_with(server)
            self.keeper.watch(os.getpid())
            self.keeper.let_go()
            # When the machine runs out of memory, the job should go and not the driver.
            with contextlib.suppress(OSError):
                score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
                os.write(score, b"1000")
                os.close(score)
            self.trace.send(Forked(os.getpid()))
            work()

        child = _fork()
        if not child:
            try:
                prepared()
            except BaseException as error:  # A service reports the compiler's errors; this is ours.
                self.trace.broke(error)
            finally:
                _exit()
        ending = _wait_for(child)
        kill_group(child)  # Whatever the job started.
        self.keeper.watch(0)
        return ending

    def _report_end(self, code: int, memory: int) -> None:
        self.trace.close_raised_in_child()
        if code:
            self.trace = Trace(self.descriptor)  # Not with the last job's passes.
            self.trace.was_killed = code == -signal.SIGKILL
            with contextlib.suppress(Exception):
                self.service.after_death(self.trace)
            _flush()
        self._send_and_wake(Exited(code, memory))

    def _send_and_wake(self, event: Event) -> None:
        self.trace.send(event)
        os.write(self.wake, b".")

    def _hand_over(self, group: str, first: Request) -> bytes:
        """Let a fork serve the requests of `group`, beginning with `first`.

        Returns the line of the request that ended the group, or nothing if none did.
        """
        # How the fork tells us where it was when it ended: `_UNDER_WAY`, that line, or nothing.
        state = Path("group").absolute()
        state.write_bytes(_UNDER_WAY)

        def next_request(may_fork: bool) -> tuple[Request, Trace]:
            gc.freeze()
            request = self._fork_for_each(group, first, state) if may_fork else first
            return request, self.trace

        code, memory = self._in_own_group(partial(self.service.handle_group, group, next_request))
        next_line = state.read_bytes()
        if next_line != _UNDER_WAY:
            return next_line
        self._report_end(code, memory)
        return b""

    def _fork_for_each(self, group: str, request: Request, state: Path) -> Request:
        """Return `request`, and each later one of `group`, in a fork. This process then exits."""
        while child := _fork():
            code, memory = _wait_for(child)
            state.write_bytes(b"")
            self._report_end(code, memory)
            line = self.requests.readline()
            if line:
                request = decode(line)
            if not line or self.service.group_of(request) != group:
                state.write_bytes(line)
                _exit()
            state.write_bytes(_UNDER_WAY)
            self.trace.send(Forked(os.getpid()))
        return request


def _fork() -> int:
    _flush()
    return os.fork()


def _wait_for(child: int) -> tuple[int, int]:
    """Return the status and the peak memory of `child`, once it has ended."""
    _, status, usage = os.wait4(child, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return code, usage.ru_maxrss * 1024


def _exit() -> NoReturn:
    _flush()
    os._exit(0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
