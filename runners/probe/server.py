"""Loads a service once, then forks for each request, so that a crash costs one request.

Requests arrive as JSON lines on standard input. Events leave on a descriptor of their own, as
compilers print to the usual ones.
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
from pathlib import Path
from typing import Callable, NamedTuple, NoReturn

from .footprint import Footprint
from .lifetime import Keeper, die_with, kill_group
from .protocol import Exited, Forked, Loaded, Options, Request, decode
from .trace import Trace

Handler = Callable[[Request, Trace], None]


class Service(NamedTuple):
    handle: Handler
    after_death: Callable[[Trace], None] = lambda trace: None


def main(parent: str, descriptor: str, encoded: str) -> None:
    die_with(int(parent))
    keeper = Keeper(scratch=str(Path.cwd()))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    os.set_inheritable(int(descriptor), False)
    trace = Trace(int(descriptor))
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    options: Options = decode(encoded)
    footprint = Footprint(options.checkout) if options.checkout else None
    # Last on the path, so that the interpreter's own packages win.
    sys.path += options.packages
    for name in options.imports:
        with contextlib.suppress(Exception):  # The job that needs it meets the error again.
            importlib.import_module(name)
    handle, after_death = importlib.import_module(f"{__package__}.{options.service}").start(options)
    # Collecting the compiler's objects would copy their pages in every child.
    gc.freeze()
    trace.send(Loaded())
    server = os.getpid()
    for line in requests:
        _flush()
        child = os.fork()
        if not child:
            _serve_one(server, keeper, handle, decode(line), trace, footprint)
        _, status, usage = os.wait4(child, 0)
        kill_group(child)  # Whatever the job started.
        keeper.watch(0)
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        trace.close_raised_in_child()
        if code:
            trace = Trace(int(descriptor))  # Not with the last job's passes.
            trace.was_killed = code == -signal.SIGKILL
            with contextlib.suppress(Exception):
                after_death(trace)
            _flush()
        trace.send(Exited(code, usage.ru_maxrss * 1024))
    os._exit(0)


def _serve_one(
    server: int,
    keeper: Keeper,
    handle: Handler,
    request: Request,
    trace: Trace,
    footprint: Footprint | None,
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        die_with(server)
        keeper.watch(os.getpid())
        keeper.let_go()
        # When the machine runs out of memory, the job should go and not the driver.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        trace.send(Forked(os.getpid()))
        if footprint:
            footprint.report_to(trace.send)
        handle(request, trace)
    except BaseException as error:  # A service reports the compiler's errors; this one is ours.
        trace.broke(error)
    finally:
        _flush()
        os._exit(0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
