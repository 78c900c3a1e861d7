"""From one sample of each job on two builds to what is worth measuring properly.

On a shared machine one compile varies by a tenth, so a job's total shows only a large change. But
the machine slows all of a job's passes alike, and a pass that grew against the others stands out.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from zoowatch.zoo.records.timings import COMPILE, KINDS, MEMORY, RUN, WHOLE_ZOO, Sample, Topic
from zoowatch.zoo.support.hashing import digest

Pairs = Mapping[str, tuple[Sample, Sample]]  # by pairing

# Smaller differences are no one's concern, whatever their ratio.
FLOORS = {COMPILE: 2.0, RUN: 0.01, MEMORY: 16.0}
PASS_RATIO = 1.25
PASS_SHARE = 0.02  # of the compile time of the jobs that have it
_LEAST_FOR_A_ZOO = 5
_SAMPLED = 7
_TIMED_FOR_A_PASS = 3
_CONTROLS = 2
_BESIDE_A_BROAD_ONE = 3
_DEVIATIONS = 3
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
    """`thorough` also asks about the typical job when nothing shows, as drift can hide it.

    `awaited` has the ratio of each open slowdown by kind and pairing, to look for its fix.
    """
    alike = {
        key: (a, b) for key, (a, b) in pairs.items() if a.hardware and a.hardware == b.hardware
    }
    same_code = [key for key, (a, b) in pairs.items() if a.code and a.code == b.code]
    suspects, visible, family = [], {}, 0
    for kind in KINDS:
        measurable = {k: pair for k, pair in pairs.items() if all(s.values.get(kind) for s in pair)}
        logs = {key: _log_ratio(kind, *pair) for key, pair in measurable.items() if key in alike}
        noise = [logs[key] for key in same_code if key in logs] if kind == RUN else []
        if kind == RUN:  # The same code cannot have become slower.
            cleared = set(same_code)
            measurable = {
                key: pair
                for key, pair in measurable.items()
                if key not in cleared and max(s.values[RUN] for s in pair) > FLOORS[RUN]
            }
            logs = {key: value for key, value in logs.items() if key in measurable}
        is_zoo = len(measurable) >= _LEAST_FOR_A_ZOO
        centre = statistics.median(logs.values()) if is_zoo and logs else 0.0
        spread = _spread(noise if len(noise) >= _LEAST_FOR_A_ZOO else list(logs.values()))
        bar = min(max(math.log1p(threshold), _DEVIATIONS * spread), math.log(2))
        bar = bar if is_zoo and thorough else max(bar, math.log(_PLAIN if kind != MEMORY else 1.1))
        visible[kind], family = math.exp(bar), family + len(measurable) + is_zoo
        if is_zoo and (thorough or abs(centre) > math.log(_PLAIN)):
            suspects.append(_whole_zoo(kind, measurable, logs, centre))
        hungry = (
            _hungrier({key: measurable[key] for key in logs}, threshold) if kind == MEMORY else ()
        )
        for key, (old, new) in measurable.items():
            value, slower_by = logs.get(key, 0.0), (awaited or {}).get((kind, key))
            stands_out = value - centre > bar and value > 0
            stands_out &= new.values[kind] - old.values[kind] > FLOORS[kind] or kind == COMPILE
            stands_out |= key in hungry
            recovers = slower_by and value < math.log(_PLAIN / slower_by) / 2
            in_a_pass = kind == COMPILE and key in alike and _grew_in_a_pass(old, new, threshold)
            leaps = kind == COMPILE and value < min(centre, 0) - math.log(3)
            if stands_out or recovers or leaps or in_a_pass or (thorough and not is_zoo):
                suspects.append(Suspect(kind, key, None, (key,), (key,), math.exp(value)))
    by_pass, names = _slower_passes(alike)
    suspects += by_pass
    suspects.sort(key=lambda each: (not each.is_broad, -abs(math.log(each.ratio)), each.subject))
    controls = sorted(same_code, key=lambda key: pairs[key][0].values.get(COMPILE, 0))[:_CONTROLS]
    return Screening(suspects, family + names, visible, tuple(controls), len(pairs) - len(alike))


def sweep_values(suspect: Suspect, pairs: Pairs) -> tuple[float, float]:
    """Its median job's old value, and that times its ratio, as a confirmed timing has them."""
    name = suspect.pass_name
    old = statistics.median(
        before.passes[name] if name else _judged(suspect.kind, before, after)[0]
        for before, after in map(pairs.__getitem__, suspect.affected)
    )
    return old, old * suspect.ratio


def _judged(kind: str, old: Sample, new: Sample) -> tuple[float, float]:
    ratio = new.values[kind] / old.values[kind]
    # A compiler that waits, as for a disk or a lock, uses no more CPU.
    if kind == COMPILE and old.compile_wall and new.compile_wall > 2 * ratio * old.compile_wall:
        return old.compile_wall, new.compile_wall
    return old.values[kind], new.values[kind]


def _log_ratio(kind: str, old: Sample, new: Sample) -> float:
    before, after = _judged(kind, old, new)
    return math.log(after / before)


def _hungrier(pairs: Pairs, threshold: float) -> set[str]:
    """Those that gained more MiB than the rest. A larger compiler adds the same to every job, and
    so gives the small ones a ratio that would hide a large one's own growth.
    """
    gains = {key: new.values[MEMORY] - old.values[MEMORY] for key, (old, new) in pairs.items()}
    usual = statistics.median(gains.values()) if len(gains) >= _LEAST_FOR_A_ZOO else 0.0
    if abs(usual) < FLOORS[MEMORY]:
        return set()
    noise = max(FLOORS[MEMORY], _DEVIATIONS * _spread(list(gains.values())))
    return {
        key
        for key, gain in gains.items()
        if gain - usual > max(noise, threshold * pairs[key][0].values[MEMORY])
    }


def _spread(values: list[float]) -> float:
    """Their standard deviation, were there no outliers."""
    if len(values) < _LEAST_FOR_A_ZOO:
        return 0.0
    centre = statistics.median(values)
    return 1.4826 * statistics.median(abs(value - centre) for value in values)


def _whole_zoo(kind: str, pairs: Pairs, logs: Mapping[str, float], centre: float) -> Suspect:
    """Decided by a few jobs of ordinary cost, drawn without regard to how they changed."""
    costs = {key: old.values.get(COMPILE, 0.0) for key, (old, _) in pairs.items()}
    limit = 3 * statistics.median(costs.values())
    drawn = sorted(pairs, key=lambda key: (costs[key] > limit, key))[:_SAMPLED]
    rest = sorted(pairs.keys() - drawn)
    leaning = [key for key in rest if logs.get(key, centre) * centre >= centre**2 / 2]
    subject = f"{WHOLE_ZOO} {digest(drawn)[:8]}"
    return Suspect(kind, subject, None, tuple(drawn), (*drawn, *leaning), math.exp(centre))


def _pace(old: Sample, new: Sample) -> float:
    """How much slower the machine was for the new sample: the ratio of its typical pass."""
    ratios = [
        new.passes[name] / ms
        for name, ms in old.passes.items()
        if ms > 0.05 and new.passes.get(name)
    ]
    return max(statistics.median(ratios), _FASTEST_PACE) if len(ratios) >= _LEAST_FOR_A_ZOO else 1.0


def _grew_in_a_pass(old: Sample, new: Sample, threshold: float) -> bool:
    # Half, as a sweep's total can be twice a paired one, and only suspects are ever measured.
    pace, least = _pace(old, new), max(threshold / 2 * old.values[COMPILE], FLOORS[COMPILE])
    gains = ((ms / pace, old.passes.get(name, 0.0)) for name, ms in new.passes.items())
    return any(now - was > least and now > 1.5 * was for now, was in gains)


def _slower_passes(pairs: Pairs) -> tuple[list[Suspect], int]:
    """Those that grew across the zoo. A new pass has no past, and counts in the totals alone."""
    times: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for key, (old, new) in pairs.items():
        pace = _pace(old, new)
        for name in old.passes.keys() & new.passes.keys():
            times[name][key] = old.passes[name], new.passes[name] / pace
    suspects = []
    for name, by_job in times.items():
        was, now = map(sum, zip(*by_job.values(), strict=True))
        total = sum(pairs[key][0].values.get(COMPILE, 0.0) for key in by_job)
        if was and now > 1.5 * was and now - was > max(PASS_SHARE * total, FLOORS[COMPILE]):
            grown = sorted((a - b, key) for key, (a, b) in by_job.items() if b > PASS_RATIO * a)
            keys = tuple(key for _, key in grown)
            suspects.append(
                Suspect(COMPILE, WHOLE_ZOO, name, keys[:_TIMED_FOR_A_PASS], keys, now / was)
            )
    return suspects, len(times)


def worth_asking(suspects: Sequence[Suspect], broad: set[str]) -> list[Suspect]:
    """Where the whole zoo is slower, its passes are named and only its worst jobs add anything."""
    wanted, worst = [], dict.fromkeys(KINDS, 0)
    for each in suspects:
        covered = each.kind in broad and not each.is_broad and each.ratio > 1 / _PLAIN
        if not covered or (not each.pass_name and worst[each.kind] < _BESIDE_A_BROAD_ONE):
            worst[each.kind] += covered
            wanted.append(each)
    return wanted
