"""Reports every pass that TVM runs, in whichever PassContext it runs."""

from __future__ import annotations

import inspect
import sys
from contextlib import contextmanager
from types import FrameType
from typing import Any, Callable, Iterator

import tvm

from zoowatch_probe.adapters.tvm.moved_names import transform
from zoowatch_probe.trace import Inspection, Trace

# Looks at the module before or after the pass of that name.
Look = Callable[[Any, str, bool], Inspection]


class _Token:
    """Tells runs of passes apart where their names repeat."""

    def __init__(self, info: Any) -> None:
        self.info = info

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Token) and bool(self.info.same_as(other.info))


def _caller() -> FrameType:
    """Return the frame that is running the pass: the nearest outside TVM's glue and our own."""
    frame = sys._getframe()
    while frame.f_back and _is_glue(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _is_glue(filename: str) -> bool:
    return filename == __file__ or "_ffi/" in filename


class PassWatcher:
    """Reports passes through a pass instrument or, before May 2021, the context's trace hook."""

    def __init__(self, trace: Trace, look: Look) -> None:
        self._trace = trace
        self._look = look
        self.active = True
        context_type = transform.PassContext
        self._plain_init = context_type.__init__
        self._signature = inspect.signature(self._plain_init)
        self._instrument = None
        if "instruments" in self._signature.parameters:
            self._instrument = self._make_instrument()
        # A context that someone opens inside ours inherits none of its hooks.
        context_type.__init__ = lambda *arguments, **keywords: self._init(*arguments, **keywords)
        self._outermost = context_type()
        self._outermost.__enter__()

    def stop(self) -> None:
        self._outermost.__exit__(None, None, None)
        transform.PassContext.__init__ = self._plain_init

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_active = self.active
        self.active = False
        try:
            yield
        finally:
            self.active = was_active

    def _report(self, module: Any, info: Any, before: bool) -> None:
        if not self.active:
            return
        name = str(info.name)
        if before:
            self._trace.begin_pass(
                name, _Token(info), _caller(), lambda: self._look(module, name, False)
            )
        else:
            self._trace.end_pass(_Token(info), lambda: self._look(module, name, True))

    def _make_instrument(self) -> Any:
        report = self._report

        class Recorder:
            def run_before_pass(self, module: Any, info: Any) -> None:
                report(module, info, before=True)

            def run_after_pass(self, module: Any, info: Any) -> None:
                report(module, info, before=False)

        return tvm.instrument.pass_instrument(Recorder)()

    def _init(self, *arguments: Any, **keywords: Any) -> None:
        """Stand in for the constructor of PassContext, and add our hook to its arguments."""
        call = self._signature.bind(*arguments, **keywords)
        if self._instrument is not None:
            theirs = call.arguments.get("instruments") or []
            others = [instrument for instrument in theirs if instrument != self._instrument]
            call.arguments["instruments"] = [*others, self._instrument]
        elif "trace" in self._signature.parameters:
            their_hook = call.arguments.get("trace")

            def hook(module: Any, info: Any, before: bool) -> None:
                if their_hook:
                    their_hook(module, info, before)
                self._report(module, info, bool(before))

            call.arguments["trace"] = hook
        self._plain_init(*call.args, **call.kwargs)
