"""Decides suspects on fresh samples, taking more while it is unsure.

Each round measures a job on both builds, and gives one log ratio. A t-test asks whether their mean
is beyond a margin, which covers what two processes of one build differ by. Its p-value is
multiplied by the number of looks, and judged by Benjamini and Hochberg's rule among all the
questions that screening put, so the jobs that raised no suspect count too.

A change that is significant, and at least the threshold, is `slower` or `faster`. One whose whole
95% interval is under the threshold is the `same`. If rounds or time run out, it is `unsure`.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from zoowatch.zoo.analysis.latency.screening import (
    FLOORS,
    PASS_RATIO,
    PASS_SHARE,
    Screening,
    Suspect,
    worth_asking,
)
from zoowatch.zoo.records.timings import (
    COMPILE,
    LOADED,
    MEMORY,
    OUTSIDE_PASSES,
    RUN,
    Sample,
    Share,
    TimingStatus,
    compared,
    loaded_growth,
)

FALSE_DISCOVERIES = 0.01
LOOKS = (2, 3, 4, 6, 9, 14, 24)  # rounds in all
_MARGIN = 0.02
_PASS_MARGIN = 0.1
_LEAST_DEVIATION = 0.004  # A few rounds can agree by chance.
_HOPELESS = math.log(100)
_AT_ONCE = 12
_MOST_SHARES = 5

SamplePair = tuple[Sample, Sample]
# Is told, for each pairing, how many more rounds to take and whether to time the run too. A job
# that fails meanwhile gets fewer.
Measure = Callable[[Mapping[str, tuple[int, bool]]], Mapping[str, Sequence[SamplePair]]]


@dataclass(frozen=True)
class Estimate:
    """The mean of some rounds' log ratios, with its standard error."""

    mean: float
    error: float
    rounds: int

    @classmethod
    def of(cls, logs: Sequence[float]) -> "Estimate":
        deviation = max(statistics.stdev(logs), _LEAST_DEVIATION)
        return cls(statistics.fmean(logs), deviation / math.sqrt(len(logs)), len(logs))

    def reach(self, confidence: float) -> float:
        """Return how far the truth may be from the mean on one side, with that `confidence`."""
        from scipy import special  # Slow to import, and a run that is all known needs none.

        return float(special.stdtrit(self.rounds - 1, confidence)) * self.error

    def p_beyond(self, margin: float) -> float:
        """Return the two-sided p-value for the truth being further from zero than `margin`."""
        from scipy import special

        return 2 * float(special.stdtr(self.rounds - 1, (margin - abs(self.mean)) / self.error))


@dataclass(frozen=True)
class Decision:
    suspect: Suspect
    status: TimingStatus
    estimate: Estimate
    detectable: float
    values: tuple[float, float]
    passes: list[Share]


class Trial:
    """Decides the suspects of one screening, and shares each job's rounds among them."""

    def __init__(
        self, screening: Screening, threshold: float, measure: Measure, has_time: Callable[[], bool]
    ) -> None:
        self._screening = screening
        self._threshold = math.log1p(threshold)
        self._measure = measure
        self._has_time = has_time
        self._rounds: dict[str, list[SamplePair]] = defaultdict(list)
        self._p_values: dict[object, float] = {}

    def decide(self, suspects: Sequence[Suspect], broad: set[str]) -> Iterator[Decision]:
        """Measure `suspects`, those about the whole zoo first, and yield each decision.

        `broad` has the kinds in which the whole zoo is known to be slower, and is added to.
        """
        about_the_zoo = [suspect for suspect in suspects if suspect.is_broad]
        for decision in self._decide_together(about_the_zoo):
            if decision.status == "slower":
                broad.add(decision.suspect.kind)
            yield decision
        wanted = set(worth_asking(self._screening.suspects, broad))
        rest = [suspect for suspect in suspects if not suspect.is_broad and suspect in wanted]
        for start in range(0, len(rest), _AT_ONCE):
            yield from self._decide_together(rest[start : start + _AT_ONCE])

    def _decide_together(self, undecided: list[Suspect]) -> Iterator[Decision]:
        """Take more rounds at each look, until all are decided or the time is up."""
        for rounds in LOOKS:
            if not undecided or not self._has_time():
                break
            self._top_up(undecided, rounds)
            decisions = {suspect: self._decide_one(suspect) for suspect in undecided}
            undecided = []
            given_up = []
            for suspect, decision in decisions.items():
                if decision and decision.status != "unsure":
                    yield decision
                elif len(self._logs(suspect)) >= rounds - 1:
                    undecided.append(suspect)
                elif decision:  # Its job has stopped passing, and will get no more rounds.
                    given_up.append(decision)
            yield from given_up
        for suspect in undecided:
            if decision := self._decide_one(suspect):
                yield decision

    def _top_up(self, suspects: Sequence[Suspect], rounds: int) -> None:
        """Measure the jobs that decide `suspects`, until each has that many `rounds`."""
        keys: set[str] = set()
        with_runs: set[str] = set()
        for suspect in suspects:
            keys.update(suspect.measured)
            if suspect.kind == RUN:
                with_runs.update(suspect.measured)
        if with_runs:
            with_runs.update(self._screening.controls)

        wanted = {}
        # Sorted, so that seeded samples give the same decisions in every process.
        for key in sorted(keys | with_runs):
            if key in with_runs:
                taken = sum(RUN in old.values for old, _ in self._rounds[key])
            else:
                taken = len(self._rounds[key])
            if taken < rounds:
                wanted[key] = rounds - taken, key in with_runs
        if wanted:
            for key, more in self._measure(wanted).items():
                self._rounds[key] += more

    def _all_rounds(self, suspect: Suspect) -> list[SamplePair]:
        pairs = []
        for key in suspect.measured:
            pairs += self._rounds[key]
        return pairs

    def _values(self, suspect: Suspect) -> list[tuple[tuple[float, float], ...]]:
        """Return, for each round, each job's value on the two builds."""
        by_job = []
        for key in suspect.measured:
            values = []
            for old, new in self._rounds[key]:
                old_value, new_value = compared(old, new, suspect.kind, suspect.pass_name)
                if old_value and new_value:
                    values.append((old_value, new_value))
            by_job.append(values)
        # A job that failed early must not cut the others' rounds short.
        most = max(map(len, by_job))
        lasting = [values for values in by_job if 2 * len(values) > most]
        return list(zip(*lasting, strict=False))

    def _logs(self, suspect: Suspect) -> list[float]:
        """Return each round's log ratio: the median job's, so that no outlier judges the zoo."""
        logs = []
        for jobs in self._values(suspect):
            logs.append(statistics.median(math.log(new / old) for old, new in jobs))
        return logs

    def _margin(self, suspect: Suspect) -> float:
        """Return the log ratio that the same code may show. For run times, the controls tell."""
        margin = _PASS_MARGIN if suspect.pass_name else _MARGIN
        if suspect.kind == RUN:
            for key in self._screening.controls:
                control = Suspect(RUN, key, None, measured=(key,), affected=(), ratio=1.0)
                if logs := self._logs(control):
                    margin = max(margin, abs(statistics.fmean(logs)))
        return margin

    def _decide_one(self, suspect: Suspect) -> Decision | None:
        """Judge `suspect` by the rounds so far. Return None if they are too few."""
        logs = self._logs(suspect)
        if len(logs) < LOOKS[0]:
            return None
        estimate = Estimate.of(logs)
        margin = self._margin(suspect)
        old_value = statistics.median(old for old, _ in chain.from_iterable(self._values(suspect)))
        new_value = old_value * math.exp(estimate.mean)
        size = abs(estimate.mean)
        least = self._least(suspect, min(old_value, new_value))
        self._p_values[suspect.key] = estimate.p_beyond(margin) * len(LOOKS)

        status: TimingStatus = "unsure"
        if size >= least and self._p_values[suspect.key] <= self._level():
            status = "slower" if estimate.mean > 0 else "faster"
        elif size + estimate.reach(0.975) < least:  # 90% at each of seven looks would be far less.
            status = "same"
        return Decision(
            suspect=suspect,
            status=status,
            estimate=estimate,
            detectable=self._detectable(estimate, status, margin, least),
            values=(old_value, new_value),
            passes=self._shares(suspect, estimate),
        )

    def _detectable(
        self, estimate: Estimate, status: TimingStatus, margin: float, least: float
    ) -> float:
        """Return the smallest ratio that would have been confirmed four times in five."""
        if status != "unsure":  # It stopped early, and could have gone on to the last look.
            error = estimate.error * math.sqrt(estimate.rounds / LOOKS[-1])
            estimate = Estimate(mean=0.0, error=error, rounds=LOOKS[-1])
        strictest = FALSE_DISCOVERIES / self._screening.family / len(LOOKS) / 2
        significant = margin + estimate.reach(1 - strictest)
        detectable = max(least, significant) + estimate.reach(0.8)
        return math.exp(min(detectable, _HOPELESS))

    def _least(self, suspect: Suspect, smaller: float) -> float:
        """Return the smallest log ratio that matters, given the `smaller` of the two values."""
        least = self._threshold
        floor = FLOORS[suspect.kind]
        if suspect.pass_name:
            total = statistics.median(old.values[COMPILE] for old, _ in self._all_rounds(suspect))
            least = math.log(PASS_RATIO)
            floor = max(floor, PASS_SHARE * total)
        return max(least, math.log1p(floor / smaller))

    def _level(self) -> float:
        """Return the largest p-value that Benjamini and Hochberg's rule accepts."""
        step = FALSE_DISCOVERIES / self._screening.family
        level = 0.0
        for rank, p_value in enumerate(sorted(self._p_values.values()), 1):
            if p_value <= rank * step:
                level = p_value
        return level

    def _shares(self, suspect: Suspect, estimate: Estimate) -> list[Share]:
        """Return what accounts for the change: the passes, or for memory the loaded compiler."""
        rounds = self._all_rounds(suspect)
        if suspect.kind == MEMORY:
            growth = statistics.median(loaded_growth(old, new) for old, new in rounds)
            if abs(growth) < FLOORS[MEMORY]:
                return []
            return [Share(name=LOADED, ms=growth)]
        if suspect.kind != COMPILE or suspect.pass_name:
            return []

        gains: dict[str, float] = defaultdict(float)
        for old, new in rounds:
            for name, ms in _parts_of_compile_time(old):
                gains[name] -= ms / len(rounds)
            for name, ms in _parts_of_compile_time(new):
                gains[name] += ms / len(rounds)
        total = sum(gains.values())
        direction = math.copysign(1, estimate.mean)
        ranked = sorted(gains, key=lambda name: -gains[name] * direction)
        shares = []
        for name in ranked[:_MOST_SHARES]:
            if gains[name] * total > 0.03 * total**2:  # Over 3% of the change, and the same way.
                shares.append(Share(name=name, ms=gains[name]))
        return shares


def _parts_of_compile_time(sample: Sample) -> list[tuple[str, float]]:
    outside = sample.values[COMPILE] - sum(sample.passes.values())
    return [*sample.passes.items(), (OUTSIDE_PASSES, outside)]
