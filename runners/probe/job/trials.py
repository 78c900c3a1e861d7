"""Tries a variant of a compile in a fork, so that its crash or its hang is not the job's."""

from __future__ import annotations

import os
import signal
import time
from typing import Callable

# The exit statuses of a trial's process.
_HOLDS = 0
_FAILS = 10
_RAISED = 11


def in_fork(trial: Callable[[], object], deadline: float) -> bool | None:
    """Call `trial` in a fork, and tell whether it returned something true.

    The answer is None if it raises, dies, or has not ended by the monotonic time `deadline`.
    """
    seconds_left = deadline - time.monotonic()
    if seconds_left <= 0:
        return None
    if child := os.fork():
        _, status = os.waitpid(child, 0)
        if not os.WIFEXITED(status):
            return None
        return {_HOLDS: True, _FAILS: False}.get(os.WEXITSTATUS(status))
    code = _RAISED
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.setitimer(signal.ITIMER_REAL, seconds_left)
        code = _HOLDS if trial() else _FAILS
    finally:
        os._exit(code)
