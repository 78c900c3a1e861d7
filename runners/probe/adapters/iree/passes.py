"""Reports the passes of one compile to the trace, inside IREE's phases.

MLIR verifies a pass's output after the pass's end event. So a pass stays open until the next event,
and an error that comes between its end and the notice of its failure is the verifier's.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from zoowatch_probe.adapters.iree.errors import errors_in
from zoowatch_probe.adapters.iree.output import Dumps, PassEvent, dumps_in
from zoowatch_probe.trace import Checks, Inspection, Trace, fingerprint_of

VERIFIER = "verifier"
_DUMPS_A_PHASE = "DumpModulePass"
# They only hand each function to the passes inside them.
_ADAPTORS = ("OpToOpPassAdaptorPass", "OpPipelineAdaptorPass")


@dataclass(eq=False)
class Run:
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
        return self.parent is not None and (self.parent is other or self.parent.is_inside(other))


class PassReporter:
    def __init__(
        self, trace: Trace, verifies: bool, phases: Sequence[str], dumps: Path, source: Path
    ) -> None:
        self._trace = trace
        self._checks: Checks = {VERIFIER: ""} if verifies else {}
        self._phases, self._dumps, self._last_dump = list(phases), dumps, source
        self._is_in_phase = False
        self._count = 0
        self.running: Run | None = None  # the innermost
        self._ended: Run | None = None  # whose verdict is still to come
        self._failing = 0  # passes that have failed, and are still open in the trace
        self._is_failure_innermost = False
        self.failure: Run | None = None  # the first that no caller has got over
        self.errors: list[str] = []
        self.printed = ""  # with the first of those
        self.dumping = 0.0, 0.0  # the wall and CPU seconds that went into dumps for us

    @property
    def has_seen_passes(self) -> bool:
        return self._count > 0

    def report(self, event: PassEvent, clock: tuple[float, float]) -> None:
        dumps = self._settle(event.text, clock)
        if event.name is None:
            self._ended, self.running = self.running, self.running and self.running.parent
            return
        self._go_on()
        run = self.running = Run(event.name, self._count, self.running, clock)
        self._count += 1
        if self._phases and not self._is_in_phase:
            seen = Inspection({}, subject=self._last_dump)
            self._trace.opened(f"phase:{self._phases[0]}", self._own(clock), seen)
            self._is_in_phase = True
        if run.is_shown:
            seen = Inspection({}, subject=dumps.before or run)
            self._trace.opened(run.name, self._own(clock), seen)

    def finish(self, rest: str, clock: tuple[float, float], status: int) -> None:
        """Leaves open the pass that the failure, if any, is to be blamed on."""
        if status < 0 and dumps_in(rest).failed is None:
            self.failure = self._ended or self.running  # or its verifier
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
        """Reports the end of the pass after which `text` was printed."""
        run, self._ended = self._ended, None
        dumps = dumps_in(text) if text else Dumps("")
        if errors := errors_in(text):
            self.printed = self.printed if self.errors else dumps.ahead
            self.errors += errors
        if run and run.is_dump and dumps.failed is None:
            self._end_phase(run, clock)
        elif run and run.is_shown and dumps.failed is None:
            self._go_on()
            if self.failure and self.failure.is_inside(run):
                self.failure, self.errors = None, []
            self._trace.closed(self._own(clock), _inspection(self._checks, dumps.after))
        elif run and run.is_shown:
            self._fail(run, dumps, clock)
        return dumps

    def _fail(self, run: Run, dumps: Dumps, clock: tuple[float, float]) -> None:
        run.flag_name = dumps.failed or ""
        run.verdict = next(iter(errors_in(dumps.ahead)), "") if self._checks else ""
        if run.verdict:
            self._go_on()
            self._trace.closed(self._own(clock), _inspection({VERIFIER: run.verdict}, dumps.after))
        else:
            self._failing += 1
        if self.failure is None:
            self.failure, self._is_failure_innermost = run, True

    def _go_on(self) -> None:
        """The failures so far have not ended the compile, or not yet."""
        for _ in range(self._failing):
            self._trace.swallowed(self.errors[0] if self.errors else None)
        self._failing, self._is_failure_innermost = 0, False

    def _end_phase(self, dump: Run, clock: tuple[float, float]) -> None:
        ended = self._own(dump.began)
        self.dumping = clock[0] - ended[0], clock[1] - ended[1]
        for index, name in enumerate(self._phases):
            for file in self._dumps.glob(f"*.{name}.mlir"):
                mark = fingerprint_of(file.read_bytes())
                self._trace.closed(ended, Inspection(self._checks, mark, file))
                self._phases, self._last_dump = self._phases[index + 1 :], file
                self._is_in_phase = False
                return

    def _own(self, clock: tuple[float, float]) -> tuple[float, float]:
        return clock[0] - self.dumping[0], clock[1] - self.dumping[1]


def _inspection(checks: Checks, ir: str | None) -> Inspection:
    return Inspection(checks, fingerprint_of(ir.encode()) if ir else None, ir)
