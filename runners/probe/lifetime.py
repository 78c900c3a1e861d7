"""Ties a process's life to its parent's, so that a kill -9 above leaves nothing behind."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys

_PR_SET_PDEATHSIG = 1


def die_with(parent: int, by: signal.Signals) -> None:
    """Have the kernel send `by` when the thread that started this process ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(by), 0, 0, 0)
    if os.getppid() != parent:  # It ended before we asked.
        os._exit(1)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def main(parent: str, *command: str) -> None:
    """Run a command that knows nothing of us. This process must lead its own group."""
    signal.signal(signal.SIGTERM, lambda *_: kill_group(os.getpid()))
    die_with(int(parent), signal.SIGTERM)
    try:
        status = subprocess.call(command)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")
    sys.exit(status if status >= 0 else 128 - status)
