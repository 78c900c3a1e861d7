"""Rebuilds a job's pass runs from its events, and finds the pass that made the IR ill-formed."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from zoowatch.zoo.analysis.verdicts.signatures import gist, short_name
from zoowatch.zoo.records.results import CheckVerdict, Fault, PassRun
from zoowatch_probe.protocol import PassBegan, PassEnded


class PassRules(NamedTuple):
    """How to read a build's pass runs. The last two are as in its adapter's manifest."""

    usual: Collection[str] = ()  # diagnostics that it gives a known-good model, which runs well
    inference_passes: tuple[str, ...] = ()
    container_passes: tuple[str, ...] = ()


@dataclass
class _StandingFault:
    fault: Fault
    origin: int  # the pass run that made it
    in_passing: bool = False  # seen only in what that pass handed to a helper


@dataclass
class _OpenRun:
    seq: int
    clock: tuple[float, float]
    inherited: dict[str, _StandingFault]  # the faults in its input
    children_cpu: float = 0.0


def _ms(seconds: float) -> float:
    """To the microsecond. The store packs such decimals into a third of the room."""
    return round(seconds * 1e6) / 1000


class PassLog:
    def __init__(self, rules: PassRules) -> None:
        self.runs: list[PassRun] = []
        self._abandoned: list[int] = []
        self._rules, self._usual = rules, set(map(gist, rules.usual))
        self._stage: str | None = None
        self._open: list[_OpenRun] = []
        self._standing: dict[str, _StandingFault] = {}  # by checker
        self._faults: list[Fault] = []

    def begin(self, event: PassBegan, stage: str | None, zero: float) -> None:
        self._stage = stage
        parent = self._open[-1].seq if self._open else None
        for checker, diagnostic in event.checks.items():
            if not diagnostic:
                self._standing.pop(checker, None)
            elif checker not in self._standing:
                self._note(checker, diagnostic, parent, in_passing=parent is not None)
        inherited = {c: self._standing[c] for c, failed in event.checks.items() if failed}
        seq, start = len(self.runs), _ms(event.clock[0] - zero)
        self.runs.append(PassRun(seq, parent, len(self._open), event.name, stage, start))
        self._open.append(_OpenRun(seq, event.clock, inherited))

    def end(self, event: PassEnded) -> None:
        ended = self._open.pop()
        wall, cpu = event.clock[0] - ended.clock[0], event.clock[1] - ended.clock[1]
        if self._open:
            self._open[-1].children_cpu += cpu
        checks = event.checks
        # What was made inside this pass and is not in its output was its own affair.
        for checker, standing in list(self._standing.items()):
            if not checks.get(checker) and (checker in checks or standing.origin >= ended.seq):
                del self._standing[checker]
        for checker, diagnostic in checks.items():
            inside = self._standing.get(checker)
            if diagnostic and checker in ended.inherited:
                self._standing[checker] = ended.inherited[checker]
            elif diagnostic and (inside is None or inside.in_passing):
                self._note(checker, diagnostic, ended.seq)
        diagnostic = next(filter(None, checks.values()), None)
        verdict: CheckVerdict = "ok" if checks and None not in checks.values() else "unchecked"
        self.runs[ended.seq] = PassRun(
            *self.runs[ended.seq][:6],  # as it began
            _ms(wall),
            _ms(max(cpu - ended.children_cpu, 0.0)),
            "failed" if diagnostic else verdict,
            diagnostic,
            event.fingerprint,
            event.changed,
        )

    def swallow(self, message: str | None = None) -> None:
        """The innermost open pass raised, and its caller went on."""
        seq = self._open.pop().seq
        self._abandoned.append(seq)
        self.runs[seq] = self.runs[seq]._replace(diagnostic=message)

    def swallowed(self) -> PassRun | None:
        """The first pass that failed inside one that ended well; not one that a script caught.

        One that failed on the model's own graph tells more than one that failed while loading it.
        """
        for seq in sorted(self._abandoned, key=lambda seq: self.runs[seq].stage == "import"):
            parent = self.runs[seq].parent
            while parent is not None:
                if self.runs[parent].wall_ms is not None:
                    return self.runs[seq]
                parent = self.runs[parent].parent
        return None

    def current(self, skipping_inference: bool = False) -> str | None:
        names = [self.runs[each.seq].name for each in self._open]
        if skipping_inference and names and names[-1].endswith(self._rules.inference_passes):
            callers = (n for n in reversed(names[:-1]) if n not in self._rules.container_passes)
            return next(callers, names[-1])
        return names[-1] if names else None

    def ended_before(self, failing: str | None) -> dict[str, int]:
        """How often each pass ran to its end before the failing one began."""
        before = takewhile(
            lambda run: (
                run.name != failing or (run.wall_ms is not None and run.verdict != "failed")
            ),
            self.runs,
        )
        return dict(Counter(short_name(r.name) or "" for r in before if r.wall_ms is not None))

    def to_blame(self) -> Fault | None:
        """The earliest fault that was still in the IR when the job ended."""
        standing = self._standing | (self._open[-1].inherited if self._open else {})
        unusual = [each for each in standing.values() if not each.fault["usual"]]
        return min(unusual, key=lambda each: each.origin).fault if unusual else None

    def faults(self) -> list[Fault]:
        blamed = self.to_blame()
        found = [*self._faults, *([blamed] if blamed else [])]
        return list({(f["pass_name"], f["checker"]): f for f in found}.values())

    def _note(
        self, checker: str, diagnostic: str, origin: int | None, in_passing: bool = False
    ) -> None:
        name = None if origin is None else self.runs[origin].name
        usual = gist(diagnostic) in self._usual
        fault = Fault(
            pass_name=name, stage=self._stage, checker=checker, diagnostic=diagnostic, usual=usual
        )
        self._standing[checker] = _StandingFault(
            fault, -1 if origin is None else origin, in_passing
        )
        if not in_passing:
            self._faults.append(fault)
