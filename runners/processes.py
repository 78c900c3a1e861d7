"""Starting other programs so that none of them outlives us."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from runners.probe.lifetime import kill_group

PROBE = Path(__file__).parent / "probe" / "__main__.py"
LOG_TAIL = 16_000  # bytes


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
    with subprocess.Popen(
        [sys.executable, "-I", "-S", PROBE, "lifetime", str(os.getpid()), *command],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        cwd=cwd,
        env=env,
        start_new_session=True,
    ) as process:
        try:
            return process.wait(timeout)
        finally:
            kill_group(process.pid)


def tail_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_TAIL))
    return file.read().decode(errors="replace")
