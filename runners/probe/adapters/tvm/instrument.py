"""Reports every pass that TVM runs, in whichever PassContext it runs."""

from __future__ import annotations

import inspect
from typing import Any, Callable

import tvm

from ...trace import Inspection, Trace


class _Token:
    """Tells runs of passes apart where their names repeat."""

    def __init__(self, info: Any) -> None:
        self.info = info

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Token) and bool(self.info.same_as(other.info))


def watch_passes(trace: Trace, look: Callable[[Any], Inspection]) -> Callable[[], None]:
    """Start reporting. Returns the function that stops it."""

    class Recorder:
        def run_before_pass(self, module: Any, info: Any) -> None:
            trace.begin_pass(str(info.name), _Token(info), lambda: look(module))

        def run_after_pass(self, module: Any, info: Any) -> None:
            trace.end_pass(_Token(info), lambda: look(module))

    recorder = tvm.instrument.pass_instrument(Recorder)()
    context_type = tvm.transform.PassContext
    plain_init = context_type.__init__
    signature = inspect.signature(plain_init)

    # A context that someone opens inside ours inherits none of its instruments.
    def init_with_recorder(*arguments: Any, **keywords: Any) -> None:
        call = signature.bind(*arguments, **keywords)
        theirs = [each for each in call.arguments.get("instruments") or [] if each != recorder]
        call.arguments["instruments"] = [*theirs, recorder]
        plain_init(*call.args, **call.kwargs)

    outermost = context_type.current()
    outermost.override_instruments([recorder])
    context_type.__init__ = init_with_recorder

    def stop() -> None:
        context_type.__init__ = plain_init
        outermost.override_instruments([])

    return stop
