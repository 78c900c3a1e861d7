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
from zoowatch_probe.adapters.iree.output import OutputReader, PassEvent

_F_SETPIPE_SZ = 1031  # fcntl names it only from Python 3.10.
_PIPE_BYTES = 1 << 20
_PAUSE_SECONDS = 0.01


class Timed(NamedTuple):
    event: PassEvent
    cpu: float  # the seconds that the process had used by then


@lru_cache(maxsize=None)
def phases() -> list[str]:
    """In order, as this build's help lists them."""
    text = subprocess.run([_tool(), "--help"], capture_output=True, text=True).stdout
    listed = re.search(r"--compile-to=.*\n((?: +=.*\n)+)", text)
    names = re.findall(r"(?m)^ +=(\S+)", listed[1]) if listed else []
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
    """One process. `status`, `wall`, `cpu` and `rest` are set once `batches` has ended."""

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
        self.status, self.wall, self.cpu, self.rest = 0, 0.0, 0.0, ""

    def __enter__(self) -> Compile:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)

    def batches(self) -> Iterator[list[Timed]]:
        """Events have wall times only. The CPU time between two reads is spread evenly."""
        assert self._process.stdout
        pipe, reader, room = self._process.stdout.fileno(), OutputReader(), 1 << 16
        with suppress(OSError):
            room = fcntl.fcntl(pipe, _F_SETPIPE_SZ, _PIPE_BYTES)
        used, before, lag = _children_cpu(), (0.0, 0.0), float("inf")
        while chunk := os.read(pipe, room):
            now = time.monotonic() - self._began, max(self._cpu_so_far(), before[1])
            events = list(reader.feed(chunk))
            if events:
                lag = min(lag, now[0] - events[-1].seconds)  # of its clock behind ours
                yield [Timed(e, _between(before, now, e.seconds + lag)) for e in events]
            before = now
            # Waking for each of its writes would cost more than they do.
            if len(chunk) < room // 4:
                time.sleep(_PAUSE_SECONDS)
        self.status, self.rest = self._process.wait(), reader.rest()
        self.wall = time.monotonic() - self._began
        self.cpu = max(_children_cpu() - used, before[1])

    def _cpu_so_far(self) -> float:
        try:
            return int(Path(f"/proc/{self._process.pid}/schedstat").read_bytes().split()[0]) / 1e9
        except (OSError, IndexError):  # On one thread, wall time is the next best.
            return time.monotonic() - self._began


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _between(first: tuple[float, float], last: tuple[float, float], wall: float) -> float:
    share = (wall - first[0]) / max(last[0] - first[0], 1e-9)
    return first[1] + (last[1] - first[1]) * min(max(share, 0.0), 1.0)
