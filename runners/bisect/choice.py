"""Which revisions to test next. A native build costs minutes, and a test on one seconds."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, Protocol

from zoowatch.zoo.analysis.verdicts.rules import Seen

# Once both edges of a masked stretch are known, its inside may still hold a testable revision.
# We look there until this many revisions, or native states, have proved masked.
MOST_MASKED = 48
MOST_MASKED_NATIVES = 8
_SUSPECTS_SHARE = 0.6  # Over half, so that a lone suspect is tried first.
_AGAINST_GUESSES = 0.1  # what is left of a commit's chance, if guesses have cleared it
_TEST_SECONDS = 10.0  # what a test costs beside its build
_MOST_WEIGHED = 200  # native states of one gap, as each is compared with others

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


class Builds(Protocol):
    def native(self, revision: str, /) -> str | None: ...

    def unbuilt(self, revision: str, /) -> str | None:
        """The native build that testing it would cost."""

    def seconds(self, revision: str, after: str | None, /) -> float:
        """How long that build would take `after` another's, or else next."""

    def width(self) -> int:
        """How many native builds can be made at once."""


class Hints(NamedTuple):
    """Where a gap's change seems to be. They may be wrong."""

    chances: Mapping[str, float] = {}  # of suspects, over the gap's whole line
    guessed: int | None = None
    is_native: bool = False  # whether it goes with the native build, and not with the Python


def next_revisions(
    gaps: Iterable[Gap], builds: Builds, hints: Callable[[Gap, bool], Hints]
) -> list[str]:
    """Empty when no gap can be narrowed. Nothing is built while a free test can narrow one.

    `hints` is also told whether guessing could spare a build.
    """
    unbuilt, native = cache(builds.unbuilt), builds.native
    free, costly = [], {}
    for gap in dict.fromkeys(gaps):
        edges, inside = gap.stretches()
        patient = len(gap.masked) < MOST_MASKED
        options = [
            pick
            for part in (edges + inside if patient else edges)
            if (pick := _best_free(part, unbuilt))
        ]
        if options:
            free.append(max(options)[1])
        masked_natives = {native(gap.line.revisions[index]) for index in gap.masked}
        looks_inside = patient and len(masked_natives) < MOST_MASKED_NATIVES
        if parts := edges or (inside if looks_inside else []):
            costly[max(parts, key=lambda part: part.size)] = gap
    if free or not costly:
        return list(dict.fromkeys(free))
    picks = []
    for part, nodes in _nodes_for(list(costly), builds.width()).items():
        runs = _runs_in(part, unbuilt)
        hint = hints(costly[part], len(runs) > 1)
        if hint.guessed is not None:  # Its own build, and if need be its parent's.
            indices = [i for i in (hint.guessed, hint.guessed - 1) if part.low < i < part.high]
        else:
            chances = _chances(part, hint.chances)
            for index in (i for run in runs for i in run[1:]) if hint.is_native else ():
                chances[index] *= _AGAINST_GUESSES
            is_cut = nodes > 1
            indices = (
                _cuts(part, chances, nodes) if is_cut else [_best(part, runs, chances, builds)]
            )
        picks += [part.line.revisions[i] for i in indices[:nodes]]
    return list({unbuilt(pick): pick for pick in reversed(picks)}.values())[::-1]


def _best_free(part: Gap, unbuilt: Unbuilt) -> tuple[int, str] | None:
    """The free revision nearest the middle, with the size of the smaller half."""
    revisions = part.line.revisions
    halves = ((min(i - part.low, part.high - i), i) for i in range(part.low + 1, part.high))
    nearest = sorted(halves, reverse=True)
    return next(((half, revisions[i]) for half, i in nearest if not unbuilt(revisions[i])), None)


def _nodes_for(parts: list[Gap], width: int) -> dict[Gap, int]:
    """One for each of the largest parts. Spare nodes help with those."""
    nodes = dict.fromkeys(sorted(parts, key=lambda part: -part.size)[:width], 1)
    for _ in range(width - len(nodes)):
        nodes[max(nodes, key=lambda part: part.size / (nodes[part] + 1))] += 1
    return nodes


def _runs_in(part: Gap, unbuilt: Unbuilt) -> list[list[int]]:
    """Building one commit of a run makes all of it free."""
    inside = range(part.low + 1, part.high)
    return [list(run) for _, run in groupby(inside, lambda i: unbuilt(part.line.revisions[i]))]


def _chances(part: Gap, suspects: Mapping[str, float]) -> dict[int, float]:
    """That each revision brings the change, up to a common factor.

    The suspects of the whole line never get more than their share. That bounds what wrong ones
    cost: -log2(1 - share) builds.
    """
    revisions, total = part.line.revisions, sum(suspects.values())
    share = min(total, _SUSPECTS_SHARE)
    even, scale = (1 - share) / (len(revisions) - 1), share / total if total else 0.0
    indices = range(part.low + 1, part.high + 1)
    return {i: even + scale * suspects.get(revisions[i], 0.0) for i in indices}


def _cuts(part: Gap, chances: Mapping[int, float], count: int) -> list[int]:
    """Into pieces that are equally likely."""
    sums = list(accumulate(chances.values()))
    marks = (sums[-1] * (i + 1) / (count + 1) * (1 - 1e-9) for i in range(count))
    return [min(part.low + 1 + bisect_left(sums, mark), part.high - 1) for mark in marks]


def _best(part: Gap, runs: list[list[int]], chances: Mapping[int, float], builds: Builds) -> int:
    """The build that leaves the least time to expect, its own included."""
    revisions = part.line.revisions
    # A change inside a run needs that run alone. One at its start needs the run before too.
    starts = [chances[run[0]] for run in runs] + [chances[part.high]]
    insides = [sum(chances[i] for i in run[1:]) for run in runs]
    whole = sum(chances.values())

    def seconds(number: int, after: int | None = None) -> float:
        earlier = None if after is None else revisions[runs[after][0]]
        return _TEST_SECONDS + builds.seconds(revisions[runs[number][0]], earlier)

    def later(side: range, after: int) -> float:
        """The time for these runs, once those around them are built, times their chance."""
        if not side:
            return 0.0
        chance = sum(starts[side.start : side.stop + 1]) + sum(insides[side.start : side.stop])
        count = 0.0
        for n in range(side.start, side.stop + 1):
            inside = insides[n] if n in side else 0.0
            needed = starts[n] * ((n in side) + (n - 1 in side)) + inside
            count += max(needed, (starts[n] + inside) * math.log2(chance / (starts[n] + inside)))
        # The first step is to its middle. The others are about as long as one from there.
        quarter, middle, last_quarter = (side[len(side) * i // 4] for i in (1, 2, 3))
        usual = (seconds(quarter, middle) + seconds(last_quarter, middle)) / 2
        return chance * seconds(middle, after) + (count - chance) * usual

    def expected(n: int) -> float:
        return whole * seconds(n) + later(range(n), n) + later(range(n + 1, len(runs)), n)

    stride = math.ceil(len(runs) / _MOST_WEIGHED)
    likeliest = max(range(len(runs)), key=lambda n: starts[n] + insides[n])
    best = runs[min([likeliest, *range(0, len(runs), stride)], key=expected)]
    return min(best, key=lambda i: (-chances[i], abs(2 * i - part.low - part.high)))


def steps_left(gaps: Iterable[Gap]) -> int:
    return sum(math.ceil(math.log2(gap.size - len(gap.masked))) for gap in set(gaps))
