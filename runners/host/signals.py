"""Puts off Ctrl-C for a step that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_held() -> Iterator[None]:
    """Hold back SIGINT and SIGTERM during the block, and then raise the first that came."""
    held: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():  # No other is ever interrupted.
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not None:  # Else it is C's, and cannot be put back.
                handlers[number] = signal.signal(number, lambda received, _: held.append(received))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
