"""Keeps the IR that a failure would want to show, and prints it only when asked or at a failure."""

from __future__ import annotations

import base64
import os
import zlib
from typing import Any, Callable, Literal, NamedTuple

from zoowatch_probe.protocol import Event, IrPrinted, Variation

KEPT_AT_A_FAILURE = 200_000  # characters of each text
KEPT_ON_REQUEST = 20_000_000
_MOST_AT_A_FAILURE = 6


class _Held(NamedTuple):
    seq: int
    name: str
    side: Literal["before", "after"]
    subject: Any


class Snapshots:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send
        self.render: Callable[[Any], str] = str
        self.variation = Variation()
        self.stopped_at: Any = None  # the module after that pass run
        self._open: list[tuple[_Held, bool]] = []  # each with whether its input failed a check
        self._notable: list[_Held] = []
        self._landmarks: dict[str, _Held] = {}  # the last output of each stage before codegen
        self._printed: set[str] = set()
        self.stage = ""

    def opened(self, seq: int, name: str, subject: Any, failed: bool) -> None:
        self._open.append((_Held(seq, name, "before", subject), failed))
        if self.variation.ir != "all" and seq in self.variation.ir:
            self._print(self._open[-1][0])

    def closed(self, subject: Any, failed: bool, fingerprint: str | None) -> None:
        before, had_failed = self._open.pop()
        after = before._replace(side="after", subject=subject)
        if failed and not had_failed and not any(h.seq > before.seq for h in self._notable):
            self._notable += [before, after]
        if self.stage in ("import", "transform"):
            self._landmarks[self.stage] = after
        if before.seq == self.variation.stop_after:
            self.stopped_at = subject
        if self.variation.ir == "all":
            if fingerprint is None or fingerprint not in self._printed:
                self._print(after)
            self._printed.add(fingerprint or "")
        elif before.seq in self.variation.ir:
            self._print(after)

    def abandoned(self) -> None:
        self._notable.append(self._open.pop()[0])

    def print_kept(self, failed: bool) -> None:
        """After the job's end is reported, as printing broken IR can kill the process."""
        inputs = [held for held, _ in self._open[-2:]]
        swallowed = [
            h
            for h in self._notable
            if not any(o.seq == h.seq and o is not h for o in self._notable)
        ]
        kept = (
            [*self._notable[:4], *(inputs or self._landmarks.values())]
            if failed
            else swallowed[-1:]
        )
        for held in [] if self.variation.ir else kept[:_MOST_AT_A_FAILURE]:
            self._print(held, at_the_end=True)

    def _print(self, held: _Held, at_the_end: bool = False) -> None:
        longest = KEPT_AT_A_FAILURE if at_the_end or self.variation.briefly else KEPT_ON_REQUEST
        if held.subject is None:
            return
        child = 0 if at_the_end else os.fork()
        if child:
            os.waitpid(child, 0)
            return
        try:
            text = self.render(held.subject)
            text = text if len(text) <= longest else f"{text[:longest]}\n[cut]"
            packed = base64.b64encode(zlib.compress(text.encode(errors="replace"))).decode()
            self._send(IrPrinted(held.seq, held.name, held.side, packed))
        except Exception:  # The printer may refuse what a pass made.
            pass
        finally:
            if not at_the_end:
                os._exit(0)
