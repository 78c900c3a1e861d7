"""Ties a process's life to its parent's, so that a kill -9 above leaves nothing behind.

It also runs by its path before every git, uv and build command, so it imports as little as it can.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)
# No compiler sends itself these: they come from a user, or from a kernel short of memory.
FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def die_with(parent: int) -> None:
    """Have the kernel kill this process when the thread that started it ends."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:  # It ended before we asked.
        os._exit(1)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_session(session: int) -> None:
    """Kill what is left in `session`. Ninja and `timeout` give their commands groups of their own.

    A daemon that starts its own session, as a compiler cache's does, stays.
    """
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError):
            if os.getsid(int(name)) == session:
                kill_group(os.getpgid(int(name)))


class Keeper:
    """A process that outlives this one just long enough to clean up after it.

    The kernel's signal does not reach grandchildren, and a killed process runs no handler. The
    keeper is nobody's child, because Ray kills a worker's children when the worker ends.
    """

    def __init__(self, scratch: str | None = None) -> None:
        reading, self._writing = os.pipe()
        # A session that this process does not lead is the user's.
        session = os.getpid() if os.getsid(0) == os.getpid() else None
        middle = os.fork()
        if not middle:
            try:
                os.setsid()
                if not os.fork():
                    _keep(reading, session, scratch)
            finally:
                os._exit(0)
        os.close(reading)
        os.waitpid(middle, 0)

    def watch(self, group: int) -> None:
        """Name the process group to kill; 0 for none."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._writing, b"%d\n" % group)

    def let_go(self) -> None:
        """Close a forked child's copy of the pipe, which would keep the keeper waiting."""
        os.close(self._writing)


def _keep(reading: int, session: int | None, scratch: str | None) -> None:
    """Once `reading` closes, kill the last group named and `session`, and remove `scratch`."""
    os.closerange(0, reading)
    os.closerange(reading + 1, 1 << 16)
    group = 0
    for line in os.fdopen(reading, "rb"):
        group = int(line)
    if group:
        kill_group(group)
    if session:
        _kill_session(session)
    if scratch:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)


def main(parent: str, *command: str) -> None:
    """Run a command that knows nothing of us. This process must lead its own group."""
    die_with(int(parent))
    Keeper().watch(os.getpid())
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=ignored_by_python)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")
    _, status = os.waitpid(child, 0)
    if os.WIFSIGNALED(status):  # Say so as a shell does.
        os._exit(128 + os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


if __name__ == "__main__":
    main(*sys.argv[1:])
