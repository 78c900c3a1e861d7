"""Starting other programs so that none of them outlives us."""

import ctypes
import logging
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import zoowatch_probe
from zoowatch.zoo.support import limits
from zoowatch_probe.server import lifetime

_log = logging.getLogger("zoowatch.processes")

PROBE = Path(zoowatch_probe.__file__).with_name("__main__.py")
LOG_TAIL = 16_000  # bytes
_TRIM_SECONDS = 0.2
_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE and FALLOC_FL_KEEP_SIZE


class Finished(NamedTuple):
    code: int
    output: str
    log: str  # the end of its standard error


def run_tied(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Run `command` as `run_tied_into` does, and return what it printed."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        code = run_tied_into(command, output, errors, cwd=cwd, env=env)
        output.seek(0)
        return Finished(code, output.read().decode(errors="replace"), tail_of(errors))


def run_tied_into(
    command: Sequence[str | Path],
    output: IO[bytes],
    errors: IO[bytes],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> int:
    """Run a command to its end. It and all that it starts die with us, even by kill -9."""
    # Not its arguments, which may hold an index's or a repository's password.
    _log.debug("Running %s in %s", Path(command[0]).name, cwd or "the current folder")
    with subprocess.Popen(
        [sys.executable, "-I", "-S", lifetime.__file__, str(os.getpid()), *command],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        cwd=cwd,
        env=env,
        start_new_session=True,
    ) as process:
        try:
            deadline = time.monotonic() + (timeout or math.inf)
            while True:
                try:
                    return process.wait(_TRIM_SECONDS)
                except subprocess.TimeoutExpired:
                    trim_log(errors)
                    if time.monotonic() > deadline:
                        raise
        finally:
            lifetime.kill_group(process.pid)


def trim_log(file: IO[bytes]) -> None:
    """Free the disk under all but the end of `file`, while another process goes on writing."""
    excess = os.fstat(file.fileno()).st_size - limits.LOG_BYTES
    if excess > 0:
        libc = ctypes.CDLL(None)
        libc.fallocate(file.fileno(), _PUNCH_HOLE, ctypes.c_int64(0), ctypes.c_int64(excess))


def tail_of(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - LOG_TAIL))
    return file.read().decode(errors="replace")
