"""Chooses which revisions to test next.

A native build takes minutes, and a test on one takes seconds. So nothing is built while a *free*
revision, one whose native build exists, can narrow a gap.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, Protocol

from zoowatch.zoo.analysis.verdicts.changes import Seen

# Once both edges of a masked stretch are known, its inside may still hold a testable revision.
# We look there until this many revisions, or native states, have proved masked.
MOST_MASKED = 48
MOST_MASKED_NATIVES = 8
_SUSPECTS_SHARE = 0.6  # the most that all suspects together get of the chance
_FAVOURITE_SHARE = 1 / 3  # A suspect as likely as this is tried at once, wherever it lies.
_AGAINST_GUESSES = 0.1  # what is left of a commit's chance, if guesses have cleared it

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
        """Returns the part of `line` that can still hold the change, given what was `seen`.

        Where a fault came, went and came again, that is the part in which it came last. A
        stretch in which no test lands is missed, as in any bisection.
        """
        last = len(line.revisions) - 1
        sides = {}
        for revision, side in seen.items():
            index = line.index.get(revision, 0)
            if 0 < index < last:
                sides[index] = side
        low, high = 0, last
        for index in sorted(sides):
            if sides[index] is Seen.BEFORE:
                low, high = index, last
            elif sides[index] is Seen.AFTER:
                high = min(high, index)
        masked = sorted(index for index in sides if low < index < high)
        return cls(line, low, high, tuple(masked))

    @property
    def size(self) -> int:
        return self.high - self.low

    @property
    def inner(self) -> range:
        """The indices between its two ends."""
        return range(self.low + 1, self.high)

    def holds(self, revision: str) -> bool:
        return self.line.index.get(revision, -1) in self.inner

    def stretches(self) -> tuple[list["Gap"], list["Gap"]]:
        """Returns its untested parts: those at its edges, and those between masked revisions."""
        edges, inside = [], []
        for low, high in pairwise([self.low, *self.masked, self.high]):
            part = Gap(self.line, low, high)
            if not part.inner:
                continue
            if low == self.low or high == self.high:
                edges.append(part)
            else:
                inside.append(part)
        return edges, inside


class Builds(Protocol):
    def native(self, revision: str, /) -> str | None:
        """Names the native state of `revision`. Revisions with equal states share a build."""

    def unbuilt(self, revision: str, /) -> str | None:
        """Names the native build that must be made before `revision` can be tested, if any."""

    def width(self) -> int:
        """Returns how many native builds can be made at once."""


class Hints(NamedTuple):
    """Where a gap's change seems to be. They may be wrong."""

    chances: Mapping[str, float] = {}  # of suspects, over the gap's whole line
    guessed: int | None = None  # the index of the revision that guesses point to
    is_native: bool = False  # whether it goes with the native build, and not with the Python


def next_revisions(
    gaps: Iterable[Gap], builds: Builds, hints: Callable[[Gap, bool], Hints]
) -> list[str]:
    """Returns the revisions to test in the next round, or none if no gap can be narrowed.

    `hints` is called with a gap, and with whether guessing could spare a build there.
    """
    unbuilt = cache(builds.unbuilt)
    free = []
    gap_of: dict[Gap, Gap] = {}  # by the part of it in which to build
    for gap in dict.fromkeys(gaps):
        if revision := _best_free_revision(gap, unbuilt):
            free.append(revision)
        elif part := _part_to_build_in(gap, builds):
            gap_of[part] = gap
    if free or not gap_of:
        return list(dict.fromkeys(free))

    picks: dict[str | None, str] = {}  # one revision for each native build
    for part, nodes in _share_nodes(list(gap_of), builds.width()).items():
        runs = _runs_in(part, unbuilt)
        hint = hints(gap_of[part], len(runs) > 1)
        for index in _indices_to_build(part, runs, hint, nodes):
            revision = part.line.revisions[index]
            picks.setdefault(unbuilt(revision), revision)
    return list(picks.values())


def steps_left(gaps: Iterable[Gap]) -> int:
    """Estimates how many more tests the `gaps` need in all."""
    return sum(math.ceil(math.log2(gap.size - len(gap.masked))) for gap in set(gaps))


def _best_free_revision(gap: Gap, unbuilt: Unbuilt) -> str | None:
    """Returns the free revision that is sure to rule out the most of `gap`, if it has any."""
    parts, inside = gap.stretches()
    if len(gap.masked) < MOST_MASKED:
        parts += inside
    options = []
    for part in parts:
        halves = [(min(index - part.low, part.high - index), index) for index in part.inner]
        # From the middle outwards, as it takes git a moment to say whether a commit is free.
        for smaller_half, index in sorted(halves, reverse=True):
            revision = gap.line.revisions[index]
            if not unbuilt(revision):
                options.append((smaller_half, revision))
                break
    if not options:
        return None
    _, revision = max(options)
    return revision


def _part_to_build_in(gap: Gap, builds: Builds) -> Gap | None:
    """Returns the largest untested part of `gap` that is worth a build. Its edges come first."""
    parts, inside = gap.stretches()
    if not parts and len(gap.masked) < MOST_MASKED:
        masked_natives = {builds.native(gap.line.revisions[index]) for index in gap.masked}
        if len(masked_natives) < MOST_MASKED_NATIVES:
            parts = inside
    return max(parts, key=lambda part: part.size, default=None)


def _share_nodes(parts: list[Gap], width: int) -> dict[Gap, int]:
    """Shares out `width` nodes: one to each of the largest `parts`, and the rest by their size."""
    largest = sorted(parts, key=lambda part: part.size, reverse=True)[:width]
    nodes = dict.fromkeys(largest, 1)
    for _ in range(width - len(nodes)):
        neediest = max(nodes, key=lambda part: part.size / (nodes[part] + 1))
        nodes[neediest] += 1
    return nodes


def _runs_in(part: Gap, unbuilt: Unbuilt) -> list[list[int]]:
    """Splits the inside of `part` into runs of indices that need the same native build."""
    revisions = part.line.revisions
    runs = groupby(part.inner, key=lambda index: unbuilt(revisions[index]))
    return [list(run) for _, run in runs]


def _indices_to_build(part: Gap, runs: list[list[int]], hint: Hints, nodes: int) -> list[int]:
    """Returns where to cut `part`, in at most as many places as there are `nodes`."""
    if hint.guessed is not None:
        # The revision that was guessed needs its own build, and perhaps its parent's.
        pair = (hint.guessed, hint.guessed - 1)
        return [index for index in pair if index in part.inner][:nodes]
    chances = _chances(part, hint.chances)
    if hint.is_native:
        for run in runs:
            for index in run[1:]:  # Only the first of a run changes the native build.
                chances[index] *= _AGAINST_GUESSES
    if nodes > 1:
        return _even_cuts(part, chances, nodes)
    favourite = max(chances, key=chances.__getitem__)
    if hint.chances and chances[favourite] > _FAVOURITE_SHARE * sum(chances.values()):
        return [min(favourite, part.high - 1)]  # itself, or its parent once it has been tested
    run = _most_telling(runs, chances)
    middle = (part.low + part.high) / 2
    return [min(run, key=lambda index: (-chances[index], abs(index - middle)))]


def _chances(part: Gap, suspects: Mapping[str, float]) -> dict[int, float]:
    """Returns the chance that each revision of `part` brings the change, up to a common factor.

    The `suspects` of the whole line never get more than their share. That bounds what wrong ones
    cost: -log2(1 - share) builds.
    """
    revisions = part.line.revisions
    total = sum(suspects.values())
    share = min(total, _SUSPECTS_SHARE)
    even_chance = (1 - share) / (len(revisions) - 1)
    scale = share / total if total else 0.0
    chances = {}
    for index in [*part.inner, part.high]:
        chances[index] = even_chance + scale * suspects.get(revisions[index], 0.0)
    return chances


def _most_telling(runs: list[list[int]], chances: Mapping[int, float]) -> list[int]:
    """Returns the run whose build is expected to tell the most about where the change is.

    One build makes a whole run free. So it shows whether the change has come by the run's first
    revision, comes within the run, or comes after it. The best run makes the three most alike in
    chance, which is to say that their entropy is highest. How long a build takes is not weighed.
    """
    whole = sum(chances.values())
    running_shares = accumulate(chance / whole for chance in chances.values())
    share_up_to = dict(zip(chances, running_shares, strict=True))

    def entropy(run: list[int]) -> float:
        by_first, by_last = share_up_to[run[0]], share_up_to[run[-1]]
        shares = (by_first, by_last - by_first, 1 - by_last)
        return -sum(share * math.log2(share) for share in shares if share > 0)

    return max(runs, key=entropy)


def _even_cuts(part: Gap, chances: Mapping[int, float], count: int) -> list[int]:
    """Returns `count` indices that cut `part` into pieces of about equal chance."""
    sums = list(accumulate(chances.values()))
    cuts = []
    for number in range(1, count + 1):
        # A little less, so that rounding cannot carry an exact cut on to the next revision.
        mark = sums[-1] * number / (count + 1) * (1 - 1e-9)
        index = part.low + 1 + bisect_left(sums, mark)
        cuts.append(min(index, part.high - 1))
    return cuts
