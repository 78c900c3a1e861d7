"""Keeps the IR that a failure would want to show, and prints it only when asked or at a failure."""

from __future__ import annotations

import base64
import os
import zlib
from collections import Counter
from contextlib import suppress
from typing import Any, Callable, Literal, NamedTuple

from zoowatch_probe.facts import Stage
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
        self._notable: list[_Held] = []  # around passes that raised, or first failed a check
        self._landmarks: dict[str, _Held] = {}  # the last output of each stage before codegen
        self._printed: set[str] = set()  # fingerprints
        self.stage = ""

    def opened(self, seq: int, name: str, subject: Any, failed: bool) -> None:
        self._open.append((_Held(seq, name, "before", subject), failed))
        if self.variation.ir != "all" and seq in self.variation.ir:
            self._print(self._open[-1][0])

    def closed(self, subject: Any, failed: bool, fingerprint: str | None) -> None:
        before, had_failed = self._open.pop()
        after = before._replace(side="after", subject=subject)
        if failed and not had_failed:
            has_notable_inside = any(held.seq > before.seq for held in self._notable)
            if not has_notable_inside:
                self._notable += [before, after]
        if self.stage in (Stage.IMPORT, Stage.TRANSFORM):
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
        """Print the IR that shows why the job `failed`, or else the input of a swallowed pass.

        Call this after the job's end is reported, as printing broken IR can kill the process.
        """
        if self.variation.ir:
            return
        if failed:
            open_inputs = [held for held, _ in self._open[-2:]]
            kept = [*self._notable[:4], *(open_inputs or self._landmarks.values())]
        else:
            kept = self._swallowed_inputs()[-1:]
        for held in kept[:_MOST_AT_A_FAILURE]:
            if held.subject is not None:
                self._send_text(held, KEPT_AT_A_FAILURE)

    def _swallowed_inputs(self) -> list[_Held]:
        """Return the inputs of the passes that raised. Those are notable without their output."""
        sides_by_seq = Counter(held.seq for held in self._notable)
        return [held for held in self._notable if sides_by_seq[held.seq] == 1]

    def _print(self, held: _Held) -> None:
        """Print `held` from a fork, so that the job goes on if that kills the printer."""
        if held.subject is None:
            return
        longest = KEPT_AT_A_FAILURE if self.variation.briefly else KEPT_ON_REQUEST
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            self._send_text(held, longest)
        finally:
            os._exit(0)

    def _send_text(self, held: _Held, longest: int) -> None:
        with suppress(Exception):  # The printer may refuse what a pass made.
            text = self.render(held.subject)
            if len(text) > longest:
                text = f"{text[:longest]}\n[cut]"
            packed = base64.b64encode(zlib.compress(text.encode(errors="replace"))).decode()
            self._send(IrPrinted(held.seq, held.name, held.side, packed))
