"""Runs iree-compile, and reads its output while it runs."""

from __future__ import annotations

import fcntl
import os
import re
import subprocess
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Iterator, NamedTuple

from iree.compiler.tools.binaries import find_tool

from zoowatch_probe.adapter import Missing
from zoowatch_probe.adapters.iree.linker import put_linker_on_path
from zoowatch_probe.adapters.iree.output_reader import OutputReader, PassEvent

_F_SETPIPE_SZ = 1031  # fcntl names it only from Python 3.10.
_PIPE_BYTES = 1 << 20
_PAUSE_SECONDS = 0.01


class Timed(NamedTuple):
    event: PassEvent
    cpu: float  # the seconds that the process had used by then


class _Reading(NamedTuple):
    """The seconds that had passed, and that the process had used, at one read of its output."""

    wall: float
    cpu: float


@lru_cache(maxsize=None)
def help_text() -> str:
    return subprocess.run([_tool(), "--help"], capture_output=True, text=True).stdout


@lru_cache(maxsize=None)
def phases() -> list[str]:
    """List the compiler's phases in order, as this build's help does."""
    listed = re.search(r"--compile-to=.*\n((?: +=.*\n)+)", help_text())
    if not listed:
        return []
    names = re.findall(r"(?m)^ +=(\S+)", listed[1])
    return [name for name in names if name not in ("start", "end")]


def _tool() -> str:
    try:
        tool = str(find_tool("iree-compile"))
    except ValueError as error:
        raise Missing(
            "This build has no iree-compile. Build it, or name its folder as IREE_TOOL_PATH under "
            "`env` in the compiler's config."
        ) from error
    put_linker_on_path(tool)
    return tool


class Compile:
    """A run of iree-compile. `status`, `wall`, `cpu` and `rest` are set once `batches` ends."""

    def __init__(self, arguments: list[str], folder: Path) -> None:
        self._began = time.monotonic()
        self._process = subprocess.Popen(
            [_tool(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"},
        )
        self.status = 0
        self.wall = 0.0
        self.cpu = 0.0
        self.rest = ""

    def __enter__(self) -> Compile:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)

    def batches(self) -> Iterator[list[Timed]]:
        """Yield the events of each read of the process's output, until it ends.

        Events have wall times only, so the CPU time between two reads is spread evenly.
        """
        assert self._process.stdout
        pipe = self._process.stdout.fileno()
        room = 1 << 16
        with suppress(OSError):
            room = fcntl.fcntl(pipe, _F_SETPIPE_SZ, _PIPE_BYTES)
        reader = OutputReader()
        earlier_children_cpu = _children_cpu()
        before = _Reading(wall=0.0, cpu=0.0)
        lag = float("inf")  # how far the process's clock is behind ours
        while chunk := os.read(pipe, room):
            now = _Reading(time.monotonic() - self._began, max(self._cpu_so_far(), before.cpu))
            events = list(reader.feed(chunk))
            if events:
                lag = min(lag, now.wall - events[-1].seconds)
                yield [Timed(event, _cpu_at(event.seconds + lag, before, now)) for event in events]
            before = now
            # Waking for each of its writes would cost more than they do.
            if len(chunk) < room // 4:
                time.sleep(_PAUSE_SECONDS)
        self.status = self._process.wait()
        self.rest = reader.rest()
        self.wall = time.monotonic() - self._began
        self.cpu = max(_children_cpu() - earlier_children_cpu, before.cpu)

    def _cpu_so_far(self) -> float:
        try:
            return int(Path(f"/proc/{self._process.pid}/schedstat").read_bytes().split()[0]) / 1e9
        except (OSError, IndexError):  # On one thread, wall time is the next best.
            return time.monotonic() - self._began


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _cpu_at(wall: float, first: _Reading, last: _Reading) -> float:
    """Interpolate the CPU time at `wall`, between the readings `first` and `last`."""
    share = (wall - first.wall) / max(last.wall - first.wall, 1e-9)
    share = min(max(share, 0.0), 1.0)
    return first.cpu + (last.cpu - first.cpu) * share
