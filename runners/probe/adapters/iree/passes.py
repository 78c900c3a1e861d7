"""Reports the passes of one compile to the trace, inside IREE's phases.

MLIR verifies a pass's output after the pass's end event. So a pass stays open until the next event,
and an error that comes between its end and the notice of its failure is the verifier's.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from zoowatch_probe.adapters.iree.errors import errors_in
from zoowatch_probe.adapters.iree.output_reader import Dumps, PassEvent, dumps_in
from zoowatch_probe.adapters.iree.tensor_types import types_after
from zoowatch_probe.trace import Checks, Inspection, Trace, fingerprint_of

VERIFIER = "verifier"
_DUMPS_A_PHASE = "DumpModulePass"
# They only hand each function to the passes inside them.
_ADAPTORS = ("OpToOpPassAdaptorPass", "OpPipelineAdaptorPass")


@dataclass(eq=False)
class Run:
    """One run of one pass."""

    name: str
    number: int  # among all of the compile's runs
    parent: Run | None
    began: tuple[float, float]
    flag_name: str = ""  # known once it has failed
    verdict: str = ""  # the verifier's diagnostic

    @property
    def is_dump(self) -> bool:
        return self.name == _DUMPS_A_PHASE and self.parent is None

    @property
    def is_shown(self) -> bool:
        return self.name not in _ADAPTORS and not self.is_dump

    def is_inside(self, other: Run) -> bool:
        if self.parent is None:
            return False
        return self.parent is other or self.parent.is_inside(other)


class PassReporter:
    """Turns the events of one compile into the starts and ends of passes in a trace."""

    def __init__(
        self, trace: Trace, verifies: bool, phases: Sequence[str], dumps: Path, source: Path
    ) -> None:
        self._trace = trace
        self._checks: Checks = {VERIFIER: ""} if verifies else {}
        self._phases = list(phases)  # those that have not ended yet
        self._dumps = dumps
        self._last_dump = source
        self._is_in_phase = False
        self._count = 0
        self.running: Run | None = None  # the innermost run
        self._ended: Run | None = None  # the run whose verdict is still to come
        self._failing = 0  # passes that have failed, and are still open in the trace
        self._is_failure_innermost = False
        self.failure: Run | None = None  # the first failed run that no caller has got over
        self.errors: list[str] = []
        self.has_serialized = False  # whether a pass has written out an executable
        self.printed = ""  # the whole text around the first of the errors
        self.dumping = 0.0, 0.0  # the wall and CPU seconds that went into dumps for us

    @property
    def has_seen_passes(self) -> bool:
        return self._count > 0

    def report(self, event: PassEvent, clock: tuple[float, float]) -> None:
        dumps = self._settle(event.text, clock)
        if event.name is None:
            self._ended = self.running
            if self.running:
                self.running = self.running.parent
            return
        self._go_on()
        run = self.running = Run(event.name, self._count, self.running, clock)
        self._count += 1
        self.has_serialized |= run.name.startswith("Serialize")
        if self._phases and not self._is_in_phase:
            before = Inspection({}, subject=self._last_dump)
            self._trace.opened(f"phase:{self._phases[0]}", self._own(clock), before)
            self._is_in_phase = True
        if run.is_shown:
            before = Inspection({}, subject=dumps.before or run)
            self._trace.opened(run.name, self._own(clock), before)

    def finish(self, rest: str, clock: tuple[float, float], status: int) -> None:
        """Report the end of a compile that exited with `status`, and last printed `rest`.

        The pass that the failure, if any, is to be blamed on is left open.
        """
        if status < 0 and dumps_in(rest).failed is None:
            # The process died in the verifier of the pass that has ended, or else in a pass.
            self.failure = self._ended or self.running
            return
        self._settle(rest, clock)
        if status == 0:
            self._go_on()
            if self._is_in_phase:  # A flag has left out the later phases.
                self._trace.closed(self._own(clock), Inspection(self._checks))
        elif self.failure and not self._is_failure_innermost:
            # MLIR has gone on with other functions, and only then given up.
            self._go_on()
            self._trace.opened(self.failure.name, self._own(clock), Inspection({}))

    def _settle(self, text: str, clock: tuple[float, float]) -> Dumps:
        """Report the end of the pass after which `text` was printed, and return the IR in it."""
        run = self._ended
        self._ended = None
        dumps = dumps_in(text) if text else Dumps("")
        if errors := errors_in(text):
            if not self.errors:
                self.printed = dumps.ahead
            self.errors += errors
        if run is None:
            return dumps
        if dumps.failed is not None:
            if run.is_shown:
                self._fail(run, dumps, clock)
        elif run.is_dump:
            self._end_phase(run, clock)
        elif run.is_shown:
            self._go_on()
            if self.failure and self.failure.is_inside(run):  # This pass has got over it.
                self.failure = None
                self.errors = []
            self._trace.closed(self._own(clock), _inspection(self._checks, dumps.after))
        return dumps

    def _fail(self, run: Run, dumps: Dumps, clock: tuple[float, float]) -> None:
        run.flag_name = dumps.failed or ""
        errors = errors_in(dumps.ahead)
        if self._checks and errors:
            run.verdict = errors[0]
        if run.verdict:
            self._go_on()
            self._trace.closed(self._own(clock), _inspection({VERIFIER: run.verdict}, dumps.after))
        else:
            self._failing += 1
        if self.failure is None:
            self.failure = run
            self._is_failure_innermost = True

    def _go_on(self) -> None:
        """Close the failed passes as swallowed, since the compile has gone on after them."""
        for _ in range(self._failing):
            self._trace.swallowed(self.errors[0] if self.errors else None)
        self._failing = 0
        self._is_failure_innermost = False

    def _end_phase(self, dump: Run, clock: tuple[float, float]) -> None:
        """Close the phase whose IR the run `dump` has just written."""
        ended = self._own(dump.began)
        self.dumping = clock[0] - ended[0], clock[1] - ended[1]
        for index, name in enumerate(self._phases):
            for file in self._dumps.glob(f"*.{name}.mlir"):
                content = file.read_bytes()
                types = types_after(name, content)
                seen = Inspection(self._checks, fingerprint_of(content), file, types=types)
                self._trace.closed(ended, seen)
                self._phases = self._phases[index + 1 :]
                self._last_dump = file
                self._is_in_phase = False
                return

    def _own(self, clock: tuple[float, float]) -> tuple[float, float]:
        """Return `clock` less the time that went into dumps for us."""
        return clock[0] - self.dumping[0], clock[1] - self.dumping[1]


def _inspection(checks: Checks, ir: str | None) -> Inspection:
    return Inspection(checks, fingerprint_of(ir.encode()) if ir else None, ir)
