"""Captures and reads the log of a compiler that tells of its passes only on standard error."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Callable, Iterable, Iterator

from zoowatch_probe.adapter import Missing
from zoowatch_probe.protocol import LogCut
from zoowatch_probe.trace import Inspection, Trace

# In the probe's folder, so that the server can still read it when the job has died.
_LOG = Path("console.log").absolute()
_LONGEST_LOG = 64 << 20
_ECHOED = 16_000

_DATED = r"(?P<second>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?P<part>\.\d{6})"
# absl's, TensorFlow's older, and ONNX Runtime's prefixes.
_PREFIXES = [
    re.compile(r"(?P<level>[IWEF])\d{4} \S+:(?P<second>\d{9,})(?P<part>\.\d+) +\d+ \S+\] "),
    re.compile(r"(?P<level>[IWEF])(?P<second>\d{4} \d\d:\d\d:\d\d)(?P<part>\.\d{6}) +\d+ \S+\] "),
    re.compile(_DATED + r": (?P<level>[IWEF]) \S+\] "),
    re.compile(_DATED + r"\d* \[(?P<level>[VIWEF]):[^\]]*\] "),
]
# The graphs that a verbose logger prints are indented, or are braces and blocks.
_PRINTED_GRAPH = re.compile(r"[ }=]|\w+ \{$|goo\.gle/|$")
_UNSEEN = Inspection({})
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass
class LogLine:
    text: str
    level: str | None = None  # None for a line that the logger did not write
    at: float = 0.0  # seconds since 1970; for a line without a time, the last line's


@dataclass
class LoggedPass:
    name: str
    start: float
    end: float | None = None  # None for one that never ended
    swallowed: str | None = None  # why it failed, where the compiler went on
    inspection: Inspection = _UNSEEN
    before: Inspection = _UNSEEN
    inside: list[LoggedPass] = field(default_factory=list)


def parse_lines(text: str) -> list[LogLine]:
    """Split the log `text` into lines, each with its level and its time."""
    lines = []
    at = 0.0
    match = None
    for raw in _COLOUR.sub("", text).split("\n"):
        if match:  # Most lines have the prefix of the one before.
            match = match.re.match(raw)
        if not match:
            match = _prefix_of(raw)
        if match:
            level, second, part = match.group("level", "second", "part")
            whole_seconds = _seconds(second)
            if whole_seconds is not None:
                at = whole_seconds + float(part)
            lines.append(LogLine(raw[match.end() :], level, at))
        else:
            lines.append(LogLine(raw, None, at))
    return lines


def _prefix_of(line: str) -> re.Match[str] | None:
    for prefix in _PREFIXES:
        if match := prefix.match(line):
            return match
    return None


@lru_cache(maxsize=1)
def _seconds(text: str) -> float | None:
    if text.isdigit():
        return float(text)
    if "-" not in text:  # absl writes only the month and the day.
        text = f"{datetime.now():%Y}-{text[:2]}-{text[2:]}"
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None


@contextlib.contextmanager
def captured(trace: Trace, read: Callable[[list[LogLine]], object]) -> Iterator[None]:
    """Hand what the block writes on standard error to `read`, also if the block raises."""
    sys.stderr.flush()
    real_stderr = os.dup(2)
    with _LOG.open("wb") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(real_stderr, 2)
        os.close(real_stderr)
        is_cut = _LOG.exists() and _LOG.stat().st_size > _LONGEST_LOG
        is_full = not shutil.disk_usage(_LOG.parent).free
        with trace.our_work():
            read(left_behind())
        if is_full:
            raise Missing(
                f"The disk of {_LOG.parent} is full, so the compiler's log may lack a failure."
            )
        if is_cut:
            trace.send(LogCut())


def left_behind() -> list[LogLine]:
    """Return the captured lines, and echo the notable ones on the real standard error."""
    if not _LOG.exists():
        return []
    with _LOG.open("rb") as log:
        log.seek(max(0, _LOG.stat().st_size - _LONGEST_LOG))
        lines = parse_lines(log.read().decode(errors="replace"))
    _LOG.unlink()
    notable = [line.text for line in lines if _is_notable(line)]
    if notable:
        print("\n".join(notable)[-_ECHOED:], file=sys.stderr)
    return lines


def _is_notable(line: LogLine) -> bool:
    """Tell whether `line` is more than a report of progress, or a part of a printed graph."""
    if line.level in ("W", "E", "F") or line.text.startswith('  File "'):
        return True
    return line.level is None and not _PRINTED_GRAPH.match(line.text)


def report(trace: Trace, passes: Iterable[LoggedPass], offset: float | None = None) -> None:
    """Send the logged `passes` to `trace`. `offset` turns their times into those of its clock.

    A log has wall times only. On one thread, they stand for CPU times too.
    """
    if offset is None:
        offset = trace.clock()[0] - time.time()
    for logged in passes:
        start = logged.start + offset
        trace.opened(logged.name, (start, start), logged.before)
        if logged.inside:
            report(trace, logged.inside, offset)
        if logged.swallowed is not None:
            trace.swallowed(logged.swallowed)
        elif logged.end is not None:
            end = logged.end + offset
            trace.closed((end, end), logged.inspection)
