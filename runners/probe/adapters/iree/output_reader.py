"""Splits what iree-compile prints into the starts and ends of passes, and the text between them.

`--profile-actions-to=-` writes an event at once as any action starts or ends. Both of the process's
streams go into one pipe, so a diagnostic's place among the events tells which pass gave it.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

_PASS_EVENT = re.compile(
    rb'\{"name": "pass-execution", "cat": "PERF", "ph": "[BE]", "pid": \d+, "tid": \d+, "ts": (\d+)'
    rb'(?:, "args": \{"desc": "`pass-execution` running `([^`\n]*)`[^\n]*?"\})?\}'
)
_ANY_EVENT = re.compile(
    rb'(?:,\n|\[)?\{"name": "[^"\n]*", "cat": "PERF", "ph": "[BE]", "pid": \d+, "tid": \d+, '
    rb'"ts": \d+(?:, "args": \{[^\n]*?"\})?\}|(?:,\n|\[)\Z'
)
_DUMP = re.compile(r"// -----// IR Dump (Before|After) (.*?) //----- //\n")
_FAILED = re.compile(r" Failed\b(?:: | \()?([\w-]*)")


class PassEvent(NamedTuple):
    name: str | None  # None for the end of the innermost pass
    seconds: float  # since the process began to profile
    text: str  # what was printed since the event before


class Dumps(NamedTuple):
    """The parts of the text between two events."""

    ahead: str  # the text before any IR
    after: str | None = None  # the IR that the pass which has just ended left
    before: str | None = None  # the IR for the next pass
    failed: str | None = None  # if the pass that ended failed: its name in flags, or ""


class OutputReader:
    def __init__(self) -> None:
        self._unread = b""
        self._text: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[PassEvent]:
        """Yield the events that `chunk`, the next part of the output, completes."""
        content = self._unread + chunk
        start = 0
        for event in _PASS_EVENT.finditer(content):
            self._keep(content[start : event.start()])
            start = event.end()
            name = None
            if event[2] is not None:
                name = plain_name(event[2].decode(errors="replace"))
            yield PassEvent(name, int(event[1]) / 1e6, self._take_text())
        # The last line may be half an event.
        cut = max(start, content.rfind(b"\n", start) - 1)
        self._keep(content[start:cut])
        self._unread = content[cut:]

    def rest(self) -> str:
        """Return what was printed after the last event."""
        self._keep(self._unread)
        return self._take_text()

    def _keep(self, between: bytes) -> None:
        # Nearly all is events about rewrite patterns, which are far quicker to count than to match.
        is_events = between.endswith((b"},\n", b"}")) or between == b",\n"
        if not is_events or between.count(b"\n") > _events_in(between):
            self._text.append(_ANY_EVENT.sub(b"", between))

    def _take_text(self) -> str:
        text = b"".join(self._text)
        self._text = []
        return text.decode(errors="replace")


def _events_in(between: bytes) -> int:
    """Count the events that start a line in `between`, and the one that follows it."""
    return between.count(b',\n{"name": "') + between.endswith(b",\n")


def plain_name(name: str) -> str:
    """Return a pass's `name` without its namespace and ending in Pass, as releases differ there."""
    name = name.partition("<")[0].rpartition("::")[2]
    if name.endswith("Pass"):
        return name
    return f"{name}Pass"


def dumps_in(text: str) -> Dumps:
    ahead, *parts = _DUMP.split(text)
    dumps = Dumps(ahead)
    for side, title, ir in zip(parts[::3], parts[1::3], parts[2::3]):
        if side == "Before":
            dumps = dumps._replace(before=ir.strip())
        else:
            failed = _FAILED.search(title)
            dumps = dumps._replace(after=ir.strip(), failed=failed[1] if failed else None)
    return dumps
