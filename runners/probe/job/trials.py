"""Tries a variant of a compile in a fork, so that its crash or its hang is not the job's."""

from __future__ import annotations

import os
import signal
import time
from typing import Callable

_HOLDS, _FAILS, _RAISED = 0, 10, 11


def in_fork(trial: Callable[[], object], deadline: float) -> bool | None:
    """What it returns. None if it raises, dies, or has not ended by that monotonic time."""
    if (left := deadline - time.monotonic()) <= 0:
        return None
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        return (
            {_HOLDS: True, _FAILS: False}.get(os.WEXITSTATUS(status))
            if os.WIFEXITED(status)
            else None
        )
    code = _RAISED
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.setitimer(signal.ITIMER_REAL, left)
        code = _HOLDS if trial() else _FAILS
    finally:
        os._exit(code)
