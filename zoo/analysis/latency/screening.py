"""Picks what is worth measuring properly, from one sample of each job on two builds.

On a shared machine one compile varies by a tenth, so a job's total shows only a large change. But
the machine slows all of a job's passes alike, and a pass that grew against the others stands out.
So a single job that is a little slower in all its passes alike is missed.

A suspect is the typical job, one job, or one pass summed over the zoo. It fails nothing until
trial.py confirms it. Samples from different hardware are never compared.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from zoowatch.zoo.records.timings import COMPILE, KINDS, MEMORY, RUN, WHOLE_ZOO, Sample, Topic
from zoowatch.zoo.support.hashing import digest

Pairs = Mapping[str, tuple[Sample, Sample]]  # by pairing

# Smaller differences are no one's concern, whatever their ratio. In ms, ms and MiB.
FLOORS = {COMPILE: 2.0, RUN: 0.01, MEMORY: 16.0}
PASS_RATIO = 1.25  # the threshold of a single pass
PASS_SHARE = 0.02  # of the compile time of the jobs that have it
_LEAST_FOR_A_ZOO = 5
_SAMPLED = 7
_TIMED_FOR_A_PASS = 3
_CONTROLS = 2
_BESIDE_A_BROAD_ONE = 3
_DEVIATIONS = 3
_GROWN = 1.5  # against the other passes, for a pass to be suspect
_FASTEST_PACE = 0.8  # Beyond this it is no machine's doing: most passes have become faster.
_PLAIN = 1.3  # A ratio that needs no other evidence.


@dataclass(frozen=True)
class Suspect(Topic):
    measured: tuple[str, ...]  # the pairings that decide it
    affected: tuple[str, ...]
    ratio: float  # in the first samples


@dataclass(frozen=True)
class Screening:
    suspects: list[Suspect]  # the whole zoo first, then the most extreme
    family: int  # how many questions were put, over which false discoveries are controlled
    visible: dict[str, float]  # by kind: the ratio from which one job's total raises a suspect
    controls: tuple[str, ...]  # jobs with identical code, whose run times show the noise
    other_hardware: int


def screen(
    pairs: Pairs,
    threshold: float,
    thorough: bool = True,
    awaited: Mapping[tuple[str, str], float] | None = None,
) -> Screening:
    """Find the changes in `pairs` that may exceed `threshold`, and so deserve measuring.

    `thorough` also asks about the typical job when nothing shows, as drift can hide it.
    `awaited` has the ratio of each open slowdown by kind and pairing, to look for its fix.
    """
    same_hardware = {}
    same_code = []
    for key, (old, new) in pairs.items():
        if old.hardware and old.hardware == new.hardware:
            same_hardware[key] = old, new
        if old.code and old.code == new.code:
            same_code.append(key)

    suspects = []
    visible = {}
    family = 0
    for kind in KINDS:
        totals = _Totals(kind, pairs, same_hardware, same_code, threshold, thorough)
        visible[kind] = math.exp(totals.bar)
        family += len(totals.measurable) + totals.is_zoo
        suspects += totals.suspects(awaited or {})
    slower_passes, compared_passes = _slower_passes(same_hardware)

    controls = sorted(same_code, key=lambda key: pairs[key][0].values.get(COMPILE, 0))
    return Screening(
        suspects=sorted(suspects + slower_passes, key=_urgency),
        family=family + compared_passes,
        visible=visible,
        controls=tuple(controls[:_CONTROLS]),
        other_hardware=len(pairs) - len(same_hardware),
    )


def _urgency(suspect: Suspect) -> tuple[bool, float, str]:
    return not suspect.is_broad, -abs(math.log(suspect.ratio)), suspect.subject


class _Totals:
    """How the jobs' totals of one kind changed, and which of those changes are suspect."""

    def __init__(
        self,
        kind: str,
        pairs: Pairs,
        same_hardware: Pairs,
        same_code: Sequence[str],
        threshold: float,
        thorough: bool,
    ) -> None:
        self._kind = kind
        self._threshold = threshold
        self._thorough = thorough
        self.measurable: dict[str, tuple[Sample, Sample]] = {}
        self._logs: dict[str, float] = {}  # the log ratios of those on the same hardware
        noise = []
        unchanged = set(same_code)
        for key, (old, new) in pairs.items():
            if not old.values.get(kind) or not new.values.get(kind):
                continue
            if kind == RUN and key in unchanged:  # The same code cannot have become slower.
                if key in same_hardware:
                    noise.append(_log_ratio(kind, old, new))
            elif kind != RUN or max(old.values[RUN], new.values[RUN]) > FLOORS[RUN]:
                self.measurable[key] = old, new
                if key in same_hardware:
                    self._logs[key] = _log_ratio(kind, old, new)

        self.is_zoo = len(self.measurable) >= _LEAST_FOR_A_ZOO
        self._centre = 0.0
        if self.is_zoo and self._logs:
            self._centre = statistics.median(self._logs.values())
        self.bar = self._bar(noise)

    def _bar(self, noise: list[float]) -> float:
        """Return how far above the centre a job's log ratio must be to stand out."""
        if len(noise) < _LEAST_FOR_A_ZOO:
            noise = list(self._logs.values())
        bar = max(math.log1p(self._threshold), _DEVIATIONS * _spread(noise))
        bar = min(bar, math.log(2))
        if self.is_zoo and self._thorough:
            return bar
        plain = 1.1 if self._kind == MEMORY else _PLAIN
        return max(bar, math.log(plain))

    def suspects(self, awaited: Mapping[tuple[str, str], float]) -> list[Suspect]:
        suspects = []
        if self.is_zoo and (self._thorough or abs(self._centre) > math.log(_PLAIN)):
            suspects.append(_whole_zoo(self._kind, self.measurable, self._logs, self._centre))
        hungry = set()
        if self._kind == MEMORY:
            hungry = _hungrier({key: self.measurable[key] for key in self._logs}, self._threshold)
        for key in self.measurable:
            if key in hungry or self._is_suspect(key, awaited.get((self._kind, key))):
                ratio = math.exp(self._logs.get(key, 0.0))
                suspects.append(
                    Suspect(self._kind, key, None, measured=(key,), affected=(key,), ratio=ratio)
                )
        return suspects

    def _is_suspect(self, key: str, slower_by: float | None) -> bool:
        """Decide on the job `key`. `slower_by` is the ratio of its open slowdown, if it has one."""
        if self._thorough and not self.is_zoo:  # So few jobs can all be measured.
            return True
        kind = self._kind
        old, new = self.measurable[key]
        log_ratio = self._logs.get(key, 0.0)
        stands_out = log_ratio - self._centre > self.bar and log_ratio > 0
        if stands_out and (kind == COMPILE or new.values[kind] - old.values[kind] > FLOORS[kind]):
            return True
        if slower_by and log_ratio < math.log(_PLAIN / slower_by) / 2:  # It may have recovered.
            return True
        if kind != COMPILE:
            return False
        is_far_faster = log_ratio < min(self._centre, 0) - math.log(3)
        return is_far_faster or (key in self._logs and _grew_in_a_pass(old, new, self._threshold))


def sweep_values(suspect: Suspect, pairs: Pairs) -> tuple[float, float]:
    """Return the old and new value of `suspect`'s median job, as a confirmed timing has them."""
    old_values = []
    for key in suspect.affected:
        old, new = pairs[key]
        if suspect.pass_name:
            old_values.append(old.passes[suspect.pass_name])
        else:
            old_values.append(_judged(suspect.kind, old, new)[0])
    median = statistics.median(old_values)
    return median, median * suspect.ratio


def _judged(kind: str, old: Sample, new: Sample) -> tuple[float, float]:
    """Return the old and the new value of `kind`, on the clock that shows the change."""
    ratio = new.values[kind] / old.values[kind]
    # A compiler that waits, as for a disk or a lock, uses no more CPU.
    if kind == COMPILE and old.compile_wall and new.compile_wall > 2 * ratio * old.compile_wall:
        return old.compile_wall, new.compile_wall
    return old.values[kind], new.values[kind]


def _log_ratio(kind: str, old: Sample, new: Sample) -> float:
    before, after = _judged(kind, old, new)
    return math.log(after / before)


def _hungrier(pairs: Pairs, threshold: float) -> set[str]:
    """Return the pairings that gained more MiB than the rest.

    A larger compiler adds the same to every job, and so gives the small ones a ratio that would
    hide a large one's own growth.
    """
    gains = {key: new.values[MEMORY] - old.values[MEMORY] for key, (old, new) in pairs.items()}
    if len(gains) < _LEAST_FOR_A_ZOO:
        return set()
    usual = statistics.median(gains.values())
    if abs(usual) < FLOORS[MEMORY]:
        return set()
    noise = max(FLOORS[MEMORY], _DEVIATIONS * _spread(list(gains.values())))
    hungrier = set()
    for key, (old, _) in pairs.items():
        if gains[key] - usual > max(noise, threshold * old.values[MEMORY]):
            hungrier.add(key)
    return hungrier


def _spread(values: list[float]) -> float:
    """Estimate the standard deviation that `values` would have without their outliers."""
    if len(values) < _LEAST_FOR_A_ZOO:
        return 0.0
    centre = statistics.median(values)
    return 1.4826 * statistics.median(abs(value - centre) for value in values)


def _whole_zoo(kind: str, pairs: Pairs, logs: Mapping[str, float], centre: float) -> Suspect:
    """Make the suspect that the typical job has changed by the log ratio `centre`.

    It is decided by a few jobs of ordinary cost, drawn without regard to how they changed.
    """
    costs = {key: old.values.get(COMPILE, 0.0) for key, (old, _) in pairs.items()}
    limit = 3 * statistics.median(costs.values())
    drawn = sorted(pairs, key=lambda key: (costs[key] > limit, key))[:_SAMPLED]
    affected = list(drawn)
    for key in sorted(pairs.keys() - drawn):
        if logs.get(key, centre) * centre >= centre**2 / 2:  # At least half as far, the same way.
            affected.append(key)
    return Suspect(
        kind=kind,
        subject=f"{WHOLE_ZOO} {digest(drawn)[:8]}",
        pass_name=None,
        measured=tuple(drawn),
        affected=tuple(affected),
        ratio=math.exp(centre),
    )


def _pace(old: Sample, new: Sample) -> float:
    """Estimate how much slower the machine was for `new`, as the ratio of its typical pass."""
    ratios = []
    for name, old_ms in old.passes.items():
        if old_ms > 0.05 and new.passes.get(name):
            ratios.append(new.passes[name] / old_ms)
    if len(ratios) < _LEAST_FOR_A_ZOO:
        return 1.0
    return max(statistics.median(ratios), _FASTEST_PACE)


def _grew_in_a_pass(old: Sample, new: Sample, threshold: float) -> bool:
    """Say whether one pass alone grew enough to take the job's total beyond `threshold`."""
    # Half, as a sweep's total can be twice a paired one, and only suspects are ever measured.
    least = max(threshold / 2 * old.values[COMPILE], FLOORS[COMPILE])
    if max(new.passes.values(), default=0) <= _FASTEST_PACE * least:  # So it is for most jobs.
        return False
    pace = _pace(old, new)
    for name, ms in new.passes.items():
        before = old.passes.get(name, 0.0)
        after = ms / pace
        if after - before > least and after > _GROWN * before:
            return True
    return False


def _slower_passes(pairs: Pairs) -> tuple[list[Suspect], int]:
    """Return a suspect for each pass that grew across the zoo, and how many passes were compared.

    A new pass has no past, and counts in the totals alone.
    """
    paces = {key: _pace(old, new) for key, (old, new) in pairs.items()}
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for key, (old, new) in pairs.items():
        pace, job_ms = paces[key], old.values.get(COMPILE, 0.0)
        for name in old.passes.keys() & new.passes.keys():
            figures = sums[name]
            figures[0] += old.passes[name]
            figures[1] += new.passes[name] / pace
            figures[2] += job_ms
    suspects = []
    for name, (before, after, total) in sums.items():
        least = max(PASS_SHARE * total, FLOORS[COMPILE])
        if before and after > _GROWN * before and after - before > least:
            by_job = {}
            for key, (old, new) in pairs.items():
                if name in old.passes and name in new.passes:
                    by_job[key] = old.passes[name], new.passes[name] / paces[key]
            affected = _most_grown_first(by_job)
            suspect = Suspect(
                kind=COMPILE,
                subject=WHOLE_ZOO,
                pass_name=name,
                measured=affected[:_TIMED_FOR_A_PASS],
                affected=affected,
                ratio=after / before,
            )
            suspects.append(suspect)
    return suspects, len(sums)


def _most_grown_first(times: Mapping[str, tuple[float, float]]) -> tuple[str, ...]:
    """Return the pairings in which a pass grew, given its old and new `times` in each."""
    gains = {}
    for key, (old_ms, new_ms) in times.items():
        if new_ms > PASS_RATIO * old_ms:
            gains[key] = new_ms - old_ms
    return tuple(sorted(gains, key=lambda key: (-gains[key], key)))


def worth_asking(suspects: Sequence[Suspect], broad: set[str]) -> list[Suspect]:
    """Drop the `suspects` that add nothing, given that the whole zoo is slower in `broad` kinds.

    That verdict already names its passes, so only the worst few jobs are still measured.
    """
    wanted = []
    worst_jobs = dict.fromkeys(KINDS, 0)
    for suspect in suspects:
        is_covered = suspect.kind in broad and not suspect.is_broad and suspect.ratio > 1 / _PLAIN
        if not is_covered:
            wanted.append(suspect)
        elif not suspect.pass_name and worst_jobs[suspect.kind] < _BESIDE_A_BROAD_ONE:
            worst_jobs[suspect.kind] += 1
            wanted.append(suspect)
    return wanted
