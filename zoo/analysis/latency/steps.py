"""Finds the levels of a noisy series: where it stepped, and how wide its band is."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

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
    """Splits where the means differ most, while that is beyond the noise and the threshold."""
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
        sums, size = np.cumsum(clean[first:end]), end - first
        left = np.arange(SHORTEST, size - SHORTEST + 1)
        if not len(left):
            return [(first, end)]
        gaps = np.abs((sums[-1] - sums[left - 1]) / (size - left) - sums[left - 1] / left)
        scores = gaps / deviation * np.sqrt(left * (size - left) / size)
        best = int(np.argmax(scores))
        if scores[best] < bar:
            return [(first, end)]
        return split(first, first + int(left[best])) + split(first + int(left[best]), end)

    def differ(one: Any, other: Any) -> bool:
        noise = bar * deviation * math.sqrt(1 / len(one) + 1 / len(other))
        return bool(abs(np.median(one) - np.median(other)) >= max(noise, math.log1p(threshold)))

    spans: list[tuple[int, int]] = []
    for first, end in split(0, len(logs)):
        if spans and not differ(logs[slice(*spans[-1])], logs[first:end]):
            first = spans.pop()[0]
        spans.append((first, end))
    centres = [math.exp(np.median(logs[first:end])) for first, end in spans]
    width = math.exp(2 * deviation)
    return [
        Level(a, b - 1, c, c / width, c * width) for (a, b), c in zip(spans, centres, strict=True)
    ]


@dataclass(frozen=True)
class LevelChange:
    old: str
    new: str
    kind: str
    ratio: float  # the median model's
    models: list[str]
    old_value: float  # the median model's too, in ms or MiB
    new_value: float


def steps_in(
    series: Sequence[Mapping[str, Any]], labels: Sequence[str], threshold: float
) -> list[LevelChange]:
    """Each of `series` has a `model`, `places` among `labels`, and each kind's values there."""
    found = defaultdict(list)
    for row in series:
        for kind in KINDS:
            points = [
                (at, value) for at, value in zip(row["places"], row[kind], strict=True) if value
            ]
            for a, b in pairwise(levels_of([value for _, value in points], threshold)):
                if abs(b.value - a.value) > FLOORS[kind]:
                    key = points[b.first][0], points[a.last][0], kind, b.value > a.value
                    found[key].append((row["model"], a.value, b.value))
    return [
        LevelChange(
            labels[old],
            labels[new],
            kind,
            statistics.median(after / before for _, before, after in own),
            sorted({model for model, _, _ in own}),
            statistics.median(before for _, before, _ in own),
            statistics.median(after for _, _, after in own),
        )
        for (new, old, kind, _), own in sorted(found.items())
    ]
