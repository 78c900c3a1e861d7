"""Decides suspects on fresh samples, taking more while it is unsure.

Each round measures a job on both builds, and gives one log ratio. A t-test asks whether their mean
is beyond a margin, which covers what two processes of one build differ by. Its p-value is
multiplied by the number of looks, and judged by Benjamini and Hochberg's rule among all the
questions that screening put, so the jobs that raised no suspect count too.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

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
    compared,
    loaded_growth,
)

FALSE_DISCOVERIES = 0.01
LOOKS = (2, 3, 4, 6, 9, 14, 24)  # rounds in all
_MARGIN, _PASS_MARGIN = 0.02, 0.1
_LEAST_DEVIATION = 0.004  # A few rounds can agree by chance.
_HOPELESS = math.log(100)
_AT_ONCE = 12
_MOST_SHARES = 5

SamplePair = tuple[Sample, Sample]
# Takes so many more rounds of each pairing, and whether its run time is wanted. A job that
# fails meanwhile gets fewer.
Measure = Callable[[Mapping[str, tuple[int, bool]]], Mapping[str, Sequence[SamplePair]]]
Status = Literal["slower", "faster", "same", "unsure"]


@dataclass(frozen=True)
class Estimate:
    """Of a log ratio."""

    mean: float
    error: float
    rounds: int

    @classmethod
    def of(cls, logs: Sequence[float]) -> "Estimate":
        deviation = max(statistics.stdev(logs), _LEAST_DEVIATION)
        return cls(statistics.fmean(logs), deviation / math.sqrt(len(logs)), len(logs))

    def reach(self, confidence: float) -> float:
        """How far the truth may be from the mean, on one side."""
        from scipy import special  # Slow to import, and a run that is all known needs none.

        return float(special.stdtrit(self.rounds - 1, confidence)) * self.error

    def p_beyond(self, margin: float) -> float:
        from scipy import special

        return 2 * float(special.stdtr(self.rounds - 1, (margin - abs(self.mean)) / self.error))


@dataclass(frozen=True)
class Decision:
    suspect: Suspect
    status: Status
    estimate: Estimate
    detectable: float
    values: tuple[float, float]
    passes: list[Share]


class Trial:
    def __init__(
        self, screening: Screening, threshold: float, measure: Measure, has_time: Callable[[], bool]
    ) -> None:
        self._screening = screening
        self._threshold = math.log1p(threshold)
        self._measure = measure
        self._has_time = has_time
        self._rounds: dict[str, list[SamplePair]] = defaultdict(list)
        self._p: dict[object, float] = {}

    def decide(self, suspects: Sequence[Suspect], broad: set[str]) -> Iterator[Decision]:
        """`broad` has the kinds in which the whole zoo is known to be slower, and is added to."""
        for decision in self._decide_together([each for each in suspects if each.is_broad]):
            broad |= {decision.suspect.kind} if decision.status == "slower" else set()
            yield decision
        wanted = set(worth_asking(self._screening.suspects, broad))
        rest = [each for each in suspects if not each.is_broad and each in wanted]
        for start in range(0, len(rest), _AT_ONCE):
            yield from self._decide_together(rest[start : start + _AT_ONCE])

    def _decide_together(self, undecided: list[Suspect]) -> Iterator[Decision]:
        for rounds in LOOKS:
            if not undecided or not self._has_time():
                break
            self._top_up(undecided, rounds)
            decisions = {each: self._decide_one(each) for each in undecided}
            yield from (r for r in decisions.values() if r and r.status != "unsure")
            undecided = [each for each, r in decisions.items() if not r or r.status == "unsure"]
            # One whose job has stopped passing will get no more.
            stuck = [each for each in undecided if len(self._logs(each)) < rounds - 1]
            yield from filter(None, map(decisions.get, stuck))
            undecided = [each for each in undecided if each not in stuck]
        yield from filter(None, (self._decide_one(each) for each in undecided))

    def _top_up(self, suspects: Sequence[Suspect], rounds: int) -> None:
        running = {key for each in suspects if each.kind == RUN for key in each.measured}
        running |= set(self._screening.controls if running else ())
        wanted = {}
        # Sorted, so that seeded samples give the same decisions in every process.
        for key in sorted(running.union(*(each.measured for each in suspects))):
            has = sum(key not in running or RUN in old.values for old, _ in self._rounds[key])
            if has < rounds:
                wanted[key] = rounds - has, key in running
        for key, more in self._measure(wanted).items() if wanted else ():
            self._rounds[key] += more

    def _values(self, suspect: Suspect) -> list[list[tuple[float, float]]]:
        """For each round, each job's value on the two builds."""
        jobs = []
        for rounds in map(self._rounds.__getitem__, suspect.measured):
            found = (compared(*pair, suspect.kind, suspect.pass_name) for pair in rounds)
            jobs.append([(old, new) for old, new in found if old and new])
        most = max(map(len, jobs))
        return [list(each) for each in zip(*(j for j in jobs if 2 * len(j) > most), strict=False)]

    def _logs(self, suspect: Suspect) -> list[float]:
        """The median job's, so that the whole zoo is not judged by an outlier."""
        rounds = self._values(suspect)
        return [statistics.median(math.log(new / old) for old, new in each) for each in rounds]

    def _margin(self, suspect: Suspect) -> float:
        margins = [_PASS_MARGIN if suspect.pass_name else _MARGIN]
        for key in self._screening.controls if suspect.kind == RUN else ():
            logs = self._logs(Suspect(RUN, key, None, (key,), (), 1.0))
            margins += [abs(statistics.fmean(logs))] if logs else []
        return max(margins)

    def _decide_one(self, suspect: Suspect) -> Decision | None:
        logs = self._logs(suspect)
        if len(logs) < LOOKS[0]:
            return None
        estimate, margin = Estimate.of(logs), self._margin(suspect)
        old = statistics.median(old for each in self._values(suspect) for old, _ in each)
        values = old, old * math.exp(estimate.mean)
        size, least = abs(estimate.mean), self._least(suspect, min(values))
        self._p[suspect.key] = estimate.p_beyond(margin) * len(LOOKS)
        status: Status = "unsure"
        if size >= least and self._p[suspect.key] <= self._level():
            status = "slower" if estimate.mean > 0 else "faster"
        elif size + estimate.reach(0.975) < least:  # 90% at each of seven looks would be far less.
            status = "same"
        # What it could have seen, had it gone on to the last look.
        last = Estimate(0.0, estimate.error * math.sqrt(estimate.rounds / LOOKS[-1]), LOOKS[-1])
        at = estimate if status == "unsure" else last
        strictest = FALSE_DISCOVERIES / self._screening.family / len(LOOKS) / 2
        detectable = max(least + at.reach(0.8), margin + at.reach(1 - strictest) + at.reach(0.8))
        return Decision(
            suspect,
            status,
            estimate,
            math.exp(min(detectable, _HOPELESS)),
            values,
            self._shares(suspect, estimate),
        )

    def _least(self, suspect: Suspect, smaller: float) -> float:
        """The smallest log ratio that matters."""
        least, floor = self._threshold, FLOORS[suspect.kind]
        if suspect.pass_name:
            rounds = (each for key in suspect.measured for each in self._rounds[key])
            total = statistics.median(old.values[COMPILE] for old, _ in rounds)
            least, floor = math.log(PASS_RATIO), max(floor, PASS_SHARE * total)
        return max(least, math.log1p(floor / smaller))

    def _level(self) -> float:
        """The largest p-value that Benjamini and Hochberg's rule accepts."""
        step = FALSE_DISCOVERIES / self._screening.family
        ranked = enumerate(sorted(self._p.values()), 1)
        return max((p for rank, p in ranked if p <= rank * step), default=0.0)

    def _shares(self, suspect: Suspect, estimate: Estimate) -> list[Share]:
        rounds = [each for key in suspect.measured for each in self._rounds[key]]
        if suspect.kind == MEMORY:
            growth = statistics.median(loaded_growth(*pair) for pair in rounds)
            return [Share(name=LOADED, ms=growth)] if abs(growth) >= FLOORS[MEMORY] else []
        if suspect.kind != COMPILE or suspect.pass_name:
            return []
        gains: dict[str, float] = defaultdict(float)
        for pair in rounds:
            for sign, sample in zip((-1, 1), pair, strict=True):
                rest = sample.values[COMPILE] - sum(sample.passes.values())
                for name, ms in [*sample.passes.items(), (OUTSIDE_PASSES, rest)]:
                    gains[name] += sign * ms / len(rounds)
        total = sum(gains.values())
        ranked = sorted(gains.items(), key=lambda item: -item[1] * math.copysign(1, estimate.mean))
        return [
            Share(name=n, ms=ms) for n, ms in ranked[:_MOST_SHARES] if ms * total > 0.03 * total**2
        ]
