"""Finds the levels of a noisy series: where it stepped, and how wide its band is.

Its points are single samples, so a step is only a lead. A bisect confirms it.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from zoowatch.zoo.analysis.latency.screening import FLOORS
from zoowatch.zoo.records.timings import KINDS

SHORTEST = 3  # points on one level
_LEAST_DEVIATION = 0.005


@dataclass(frozen=True)
class Level:
    first: int
    last: int
    value: float
    low: float  # and `high`: two deviations of the noise
    high: float


def levels_of(values: Sequence[float], threshold: float = 0.05) -> list[Level]:
    """Split `values` where the means differ most, while that exceeds the noise and `threshold`."""
    import numpy as np  # Not for the many commands that only import this.

    logs = np.log(values)
    if len(logs) < SHORTEST:
        return []
    # From neighbours' differences, which a step hardly touches.
    jumps = np.abs(np.diff(logs))
    deviation = max(float(np.quantile(jumps, 0.7)) / 1.466, _LEAST_DEVIATION)
    # A lone spike is a busy machine, and no step.
    padded = np.pad(logs, 1, mode="reflect")
    around = np.median([padded[:-2], logs, padded[2:]], axis=0)
    clean = np.clip(logs, around - 3 * deviation, around + 3 * deviation)
    bar = math.sqrt(2 * math.log(len(logs))) + 1.5 + 8 / len(logs)

    def split(first: int, end: int) -> list[tuple[int, int]]:
        sums = np.cumsum(clean[first:end])
        size = end - first
        left = np.arange(SHORTEST, size - SHORTEST + 1)  # each possible size of the left part
        if not len(left):
            return [(first, end)]
        left_means = sums[left - 1] / left
        right_means = (sums[-1] - sums[left - 1]) / (size - left)
        gaps = np.abs(right_means - left_means)
        scores = gaps / deviation * np.sqrt(left * (size - left) / size)
        best = int(np.argmax(scores))
        if scores[best] < bar:
            return [(first, end)]
        cut = first + int(left[best])
        return split(first, cut) + split(cut, end)

    def differ(one: Any, other: Any) -> bool:
        noise = bar * deviation * math.sqrt(1 / len(one) + 1 / len(other))
        return bool(abs(np.median(one) - np.median(other)) >= max(noise, math.log1p(threshold)))

    spans: list[tuple[int, int]] = []
    for first, end in split(0, len(logs)):
        if spans and not differ(logs[slice(*spans[-1])], logs[first:end]):
            first = spans.pop()[0]
        spans.append((first, end))
    width = math.exp(2 * deviation)
    levels = []
    for first, end in spans:
        value = math.exp(np.median(logs[first:end]))
        levels.append(Level(first, end - 1, value, low=value / width, high=value * width))
    return levels


@dataclass(frozen=True)
class LevelChange:
    old: str
    new: str
    kind: str
    ratio: float  # the median model's
    models: list[str]
    old_value: float  # the median model's too, in ms or MiB
    new_value: float


class _Step(NamedTuple):
    model: str
    before: float
    after: float


def steps_in(
    series: Sequence[Mapping[str, Any]], labels: Sequence[str], threshold: float
) -> list[LevelChange]:
    """Find the steps beyond `threshold`, and join those that models took between the same builds.

    Each of `series` has a `model`, `places` among `labels`, and each kind's values there.
    """
    steps_by_place = defaultdict(list)
    for row in series:
        for kind in KINDS:
            places, values = [], []
            for place, value in zip(row["places"], row[kind], strict=True):
                if value:
                    places.append(place)
                    values.append(value)
            for before, after in pairwise(levels_of(values, threshold)):
                if abs(after.value - before.value) > FLOORS[kind]:
                    key = places[after.first], places[before.last], kind, after.value > before.value
                    steps_by_place[key].append(_Step(row["model"], before.value, after.value))

    changes = []
    for (new, old, kind, _), steps in sorted(steps_by_place.items()):
        change = LevelChange(
            old=labels[old],
            new=labels[new],
            kind=kind,
            ratio=statistics.median(step.after / step.before for step in steps),
            models=sorted({step.model for step in steps}),
            old_value=statistics.median(step.before for step in steps),
            new_value=statistics.median(step.after for step in steps),
        )
        changes.append(change)
    return changes
