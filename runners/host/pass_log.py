"""Rebuilds a job's pass runs from its events, and finds the pass that made the IR ill-formed."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from zoowatch.zoo.analysis.verdicts.signatures import gist, short_name
from zoowatch.zoo.records.results import CheckVerdict, Fault, PassRun
from zoowatch_probe.facts import Stage
from zoowatch_probe.protocol import Checks, PassBegan, PassEnded


class PassRules(NamedTuple):
    """How to read a build's pass runs. The last two are as in its adapter's manifest."""

    usual: Collection[str] = ()  # diagnostics that it gives a known-good model, which runs well
    inference_passes: tuple[str, ...] = ()
    container_passes: tuple[str, ...] = ()


@dataclass
class _StandingFault:
    """A fault that is still in the IR."""

    fault: Fault
    origin: int  # the pass run that made it, or -1
    in_passing: bool = False  # seen only in what that pass handed to a helper


@dataclass
class _OpenRun:
    seq: int
    clock: tuple[float, float]
    inherited: dict[str, _StandingFault]  # the faults in its input
    children_cpu: float = 0.0


def _ms(seconds: float) -> float:
    """Turn `seconds` into ms, to the microsecond. Such decimals take a third of the room."""
    return round(seconds * 1e6) / 1000


class PassLog:
    """The pass runs of one job, and the faults that they made."""

    def __init__(self, rules: PassRules) -> None:
        self.runs: list[PassRun] = []
        self._abandoned: list[int] = []
        self._rules = rules
        self._usual_gists = set(map(gist, rules.usual))
        self._stage: str | None = None
        self._open: list[_OpenRun] = []
        self._standing: dict[str, _StandingFault] = {}  # by checker
        self._faults: list[Fault] = []

    def begin(self, event: PassBegan, stage: str | None, zero: float) -> None:
        """Open a pass run in `stage`. `zero` is the wall clock at which the job began."""
        self._stage = stage
        parent = self._open[-1].seq if self._open else None
        inherited = {}
        for checker, diagnostic in event.checks.items():
            if not diagnostic:
                self._standing.pop(checker, None)
                continue
            if checker not in self._standing:
                self._note(checker, diagnostic, parent, in_passing=parent is not None)
            inherited[checker] = self._standing[checker]
        seq = len(self.runs)
        start_ms = _ms(event.clock[0] - zero)
        self.runs.append(PassRun(seq, parent, len(self._open), event.name, stage, start_ms))
        self._open.append(_OpenRun(seq, event.clock, inherited))

    def end(self, event: PassEnded) -> None:
        """Close the innermost open pass run."""
        ended = self._open.pop()
        wall = event.clock[0] - ended.clock[0]
        cpu = event.clock[1] - ended.clock[1]
        if self._open:
            self._open[-1].children_cpu += cpu
        self._update_faults(ended, event.checks)
        verdict, diagnostic = _verdict_of(event.checks)
        begun = self.runs[ended.seq]
        self.runs[ended.seq] = PassRun(
            seq=begun.seq,
            parent=begun.parent,
            depth=begun.depth,
            name=begun.name,
            stage=begun.stage,
            start_ms=begun.start_ms,
            wall_ms=_ms(wall),
            self_cpu_ms=_ms(max(cpu - ended.children_cpu, 0.0)),
            verdict=verdict,
            diagnostic=diagnostic,
            fingerprint=event.fingerprint,
            changed=event.changed,
        )

    def _update_faults(self, ended: _OpenRun, checks: Checks) -> None:
        """Work out which faults stand after `ended`, whose output has these `checks`."""
        for checker, standing in list(self._standing.items()):
            # What was made inside this pass and is not in its output was its own affair.
            was_made_inside = standing.origin >= ended.seq
            if not checks.get(checker) and (checker in checks or was_made_inside):
                del self._standing[checker]
        for checker, diagnostic in checks.items():
            if not diagnostic:
                continue
            inside = self._standing.get(checker)
            if checker in ended.inherited:
                self._standing[checker] = ended.inherited[checker]
            elif inside is None or inside.in_passing:
                self._note(checker, diagnostic, ended.seq)

    def swallow(self, message: str | None = None) -> None:
        """Record that the innermost open pass raised `message`, and that its caller went on."""
        seq = self._open.pop().seq
        self._abandoned.append(seq)
        self.runs[seq] = self.runs[seq]._replace(diagnostic=message)

    def swallowed(self) -> PassRun | None:
        """Return the first pass that failed inside one that ended well, and not in a script.

        One that failed on the model's own graph tells more than one that failed while loading it.
        """
        abandoned = [self.runs[seq] for seq in self._abandoned]
        for run in sorted(abandoned, key=lambda run: run.stage == Stage.IMPORT):
            parent = run.parent
            while parent is not None:
                if self.runs[parent].wall_ms is not None:
                    return run
                parent = self.runs[parent].parent
        return None

    def current(self, skipping_inference: bool = False) -> str | None:
        """Return the name of the innermost open pass.

        With `skipping_inference`, one that only infers types gives way to the pass that called it.
        """
        if not self._open:
            return None
        *callers, innermost = [self.runs[run.seq].name for run in self._open]
        if skipping_inference and innermost.endswith(self._rules.inference_passes):
            for caller in reversed(callers):
                if caller not in self._rules.container_passes:
                    return caller
        return innermost

    def ended_before(self, failing: str | None) -> dict[str, int]:
        """Count how often each pass ran to its end before the pass `failing` failed."""
        counts: Counter[str] = Counter()
        for run in self.runs:
            has_ended = run.wall_ms is not None
            if run.name == failing and (not has_ended or run.verdict == "failed"):
                break
            if has_ended:
                counts[short_name(run.name) or ""] += 1
        return dict(counts)

    def to_blame(self) -> Fault | None:
        """Return the earliest unusual fault that was still in the IR when the job ended."""
        by_checker = dict(self._standing)
        if self._open:
            by_checker |= self._open[-1].inherited
        unusual = [standing for standing in by_checker.values() if not standing.fault["usual"]]
        if not unusual:
            return None
        return min(unusual, key=lambda standing: standing.origin).fault

    def faults(self) -> list[Fault]:
        """Return the job's faults, with one at most for each pass and checker."""
        faults = list(self._faults)
        if blamed := self.to_blame():
            faults.append(blamed)
        by_place = {(fault["pass_name"], fault["checker"]): fault for fault in faults}
        return list(by_place.values())

    def _note(
        self, checker: str, diagnostic: str, origin: int | None, in_passing: bool = False
    ) -> None:
        """Record a fault that the pass run `origin` made. With None, it was made outside any."""
        fault = Fault(
            pass_name=None,
            stage=self._stage,
            checker=checker,
            diagnostic=diagnostic,
            usual=gist(diagnostic) in self._usual_gists,
        )
        if origin is None:
            origin = -1
        else:
            fault["pass_name"] = self.runs[origin].name
        self._standing[checker] = _StandingFault(fault, origin, in_passing)
        if not in_passing:
            self._faults.append(fault)


def _verdict_of(checks: Checks) -> tuple[CheckVerdict, str | None]:
    """Return what `checks` add up to, and the first diagnostic among them."""
    for diagnostic in checks.values():
        if diagnostic:
            return "failed", diagnostic
    if checks and None not in checks.values():
        return "ok", None
    return "unchecked", None
