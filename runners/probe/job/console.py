"""For compilers that tell of their passes only on standard error."""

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
    lines, at, match = [], 0.0, None
    for raw in _COLOUR.sub("", text).split("\n"):
        # Most lines have the prefix of the one before.
        match = (match and match.re.match(raw)) or _prefix_of(raw)
        if match:
            level, second, part = match.group("level", "second", "part")
            whole = _seconds(second)
            at = at if whole is None else whole + float(part)
            lines.append(LogLine(raw[match.end() :], level, at))
        else:
            lines.append(LogLine(raw, None, at))
    return lines


def _prefix_of(line: str) -> re.Match[str] | None:
    return next(filter(None, (prefix.match(line) for prefix in _PREFIXES)), None)


@lru_cache(maxsize=1)
def _seconds(text: str) -> float | None:
    if text.isdigit():
        return float(text)
    date = text if "-" in text else f"{datetime.now():%Y}-{text[:2]}-{text[2:]}"
    try:
        return datetime.fromisoformat(date).timestamp()
    except (ValueError, OverflowError):
        return None


@contextlib.contextmanager
def captured(trace: Trace, read: Callable[[list[LogLine]], object]) -> Iterator[None]:
    """Hands what the block writes to `read`, also if it raises."""
    sys.stderr.flush()
    real = os.dup(2)
    with _LOG.open("wb") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(real, 2)
        os.close(real)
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
    """The captured lines. What is no mere progress report goes on to the real standard error."""
    if not _LOG.exists():
        return []
    with _LOG.open("rb") as log:
        log.seek(max(0, _LOG.stat().st_size - _LONGEST_LOG))
        lines = parse_lines(log.read().decode(errors="replace"))
    _LOG.unlink()
    notable = [
        line.text
        for line in lines
        if line.level in ("W", "E", "F")
        or (line.level is None and not _PRINTED_GRAPH.match(line.text))
        or line.text.startswith('  File "')
    ]
    if notable:
        print("\n".join(notable)[-_ECHOED:], file=sys.stderr)
    return lines


def report(trace: Trace, passes: Iterable[LoggedPass], offset: float | None = None) -> None:
    """A log has wall times only. On one thread, they stand for CPU times too."""
    offset = trace.clock()[0] - time.time() if offset is None else offset
    for each in passes:
        trace.opened(each.name, (each.start + offset, each.start + offset), each.before)
        if each.inside:
            report(trace, each.inside, offset)
        if each.swallowed is not None:
            trace.swallowed(each.swallowed)
        elif each.end is not None:
            trace.closed((each.end + offset, each.end + offset), each.inspection)
