"""Which revisions to test next. A native build costs minutes, and a test on one seconds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from zoo.analysis.verdicts import Seen

# Once both edges of a masked stretch are known, its inside may still hold a testable revision.
# We look there until this many revisions, or native states, have proved masked.
MOST_MASKED = 48
MOST_MASKED_NATIVES = 8

# Names the native build that a revision still needs; None if it needs none.
Unbuilt = Callable[[str], str | None]


@dataclass(frozen=True, eq=False)
class SearchPath:
    """Revisions, oldest first. The first is taken to be before the change, and the last after."""

    revisions: Sequence[str]

    @cached_property
    def index(self) -> dict[str, int]:
        return {revision: index for index, revision in enumerate(self.revisions)}


@dataclass(frozen=True)
class Gap:
    """The change lies after `low` and not after `high`. All between is masked or untested."""

    line: SearchPath
    low: int
    high: int
    masked: tuple[int, ...] = ()

    @classmethod
    def on(cls, line: SearchPath, seen: Mapping[str, Seen]) -> "Gap":
        """Where a fault came, went and came again, this is the coming that still stands."""
        last = len(line.revisions) - 1
        known = {line.index[r]: side for r, side in seen.items() if 0 < line.index.get(r, 0) < last}
        low = max((i for i, side in known.items() if side is Seen.BEFORE), default=0)
        high = min((i for i, side in known.items() if side is Seen.AFTER and i > low), default=last)
        return cls(line, low, high, tuple(sorted(i for i in known if low < i < high)))

    def holds(self, revision: str) -> bool:
        return self.low < self.line.index.get(revision, -1) < self.high

    def stretches(self) -> tuple[list["Gap"], list["Gap"]]:
        """Its untested parts: those at its edges, and those between masked revisions."""
        marks = pairwise([self.low, *self.masked, self.high])
        parts = [Gap(self.line, low, high) for low, high in marks if high - low > 1]
        edges = [part for part in parts if part.low == self.low or part.high == self.high]
        return edges, [part for part in parts if part not in edges]

    @property
    def size(self) -> int:
        return self.high - self.low


def next_revisions(
    gaps: Iterable[Gap], unbuilt: Unbuilt, native: Callable[[str], object], width: int
) -> list[str]:
    """Empty when no gap can be narrowed. Nothing is built while a free test can narrow one."""
    free, costly = [], []
    for gap in dict.fromkeys(gaps):
        edges, inside = gap.stretches()
        patient = len(gap.masked) < MOST_MASKED
        options = [pick for part in edges + inside * patient if (pick := _best_free(part, unbuilt))]
        if options:
            free.append(max(options)[1])
        masked_natives = {native(gap.line.revisions[index]) for index in gap.masked}
        looks_inside = patient and len(masked_natives) < MOST_MASKED_NATIVES
        if parts := edges or (inside if looks_inside else []):
            costly.append(max(parts, key=lambda part: part.size))
    return list(dict.fromkeys(free)) or _builds(costly, unbuilt, width)


def _best_free(part: Gap, unbuilt: Unbuilt) -> tuple[int, str] | None:
    """The free revision nearest the middle, with the size of the smaller half."""
    revisions = part.line.revisions
    halves = ((min(i - part.low, part.high - i), i) for i in range(part.low + 1, part.high))
    nearest = sorted(halves, reverse=True)
    return next(((half, revisions[i]) for half, i in nearest if not unbuilt(revisions[i])), None)


def _builds(parts: list[Gap], unbuilt: Unbuilt, width: int) -> list[str]:
    """One build for each of the largest parts. Spare nodes cut those into equal pieces."""
    parts = sorted(dict.fromkeys(parts), key=lambda part: -part.size)[:width]
    shares = dict.fromkeys(parts, 1)
    for _ in range(width - len(parts) if parts else 0):
        shares[max(parts, key=lambda part: part.size / (shares[part] + 1))] += 1
    picks = []
    for part, share in shares.items():
        cuts = [part.low + round(part.size * (i + 1) / (share + 1)) for i in range(share)]
        inner = [cut for cut in cuts if part.low < cut < part.high]
        picks += [
            part.line.revisions[i] for i in (inner if share > 1 else [_best_build(part, unbuilt)])
        ]
    return list({unbuilt(pick): pick for pick in picks}.values())


def _best_build(part: Gap, unbuilt: Unbuilt) -> int:
    """The native state that leaves the fewest builds to expect, with all commits equally likely.

    Building one makes all its commits free, so a change among them needs no further build.
    """
    inside = range(part.low + 1, part.high)
    runs = [list(run) for _, run in groupby(inside, lambda i: unbuilt(part.line.revisions[i]))]

    def builds_left(number: int) -> float:
        before, after = runs[number][0] - part.low, part.high - runs[number][-1]
        return before * math.log2(1 + number) + after * math.log2(len(runs) - number)

    best = runs[min(range(len(runs)), key=builds_left)]
    return min(best, key=lambda i: abs(2 * i - part.low - part.high))


def steps_left(gaps: Iterable[Gap]) -> int:
    return sum(math.ceil(math.log2(gap.size - len(gap.masked))) for gap in set(gaps))
