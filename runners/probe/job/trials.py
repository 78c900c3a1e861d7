"""Tries a variant of a compile in a fork, so that its crash or its hang is not the job's."""

from __future__ import annotations

import os
import signal
import time
from typing import Callable

from zoowatch_probe.adapter import Missing
from zoowatch_probe.job.our_faults import is_ours
from zoowatch_probe.server.lifetime import FROM_OUTSIDE

# The exit statuses of a trial's process.
_HOLDS = 0
_FAILS = 10
_RAISED = 11
_UNTESTED = 12


def in_fork(trial: Callable[[], object], deadline: float) -> bool | None:
    """Call `trial` in a fork, and tell whether it returned something true.

    The answer is None if the compiler raises, dies, or has not ended by the monotonic time
    `deadline`. A trial that fails on our side raises Missing, as the search would else go on to
    name another pass.
    """
    seconds_left = deadline - time.monotonic()
    if seconds_left <= 0:
        return None
    if child := os.fork():
        return _answer_of(child)
    code = _RAISED
    printed = os.dup(2)
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.setitimer(signal.ITIMER_REAL, seconds_left)
        code = _HOLDS if trial() else _FAILS
    except Exception as error:
        if isinstance(error, Missing) or is_ours(error):
            code = _UNTESTED
            os.write(printed, f"{error!r}\n".encode())
    finally:
        os._exit(code)


def _answer_of(child: int) -> bool | None:
    _, status = os.waitpid(child, 0)
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) in FROM_OUTSIDE:
            raise Missing(
                "A trial compile was killed from outside. If the machine ran out of memory, lower "
                "`memory` in [limits], or --jobs."
            )
        return None
    code = os.WEXITSTATUS(status)
    if code == _UNTESTED:
        raise Missing("A trial compile failed on zoowatch's side. The job's log says why.")
    return {_HOLDS: True, _FAILS: False}.get(code)
