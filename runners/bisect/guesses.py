"""Finds a change among commits that are not built, by running their Python on an end's build.

Such a run may be wrong, or not work at all. So it only says which commit to build next.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Generic, TypeVar

from zoowatch.runners.bisect.choice import Gap
from zoowatch.zoo.analysis.verdicts.rules import Seen

Question = TypeVar("Question", bound=Hashable)


class Guesses(Generic[Question]):
    """Guessing ends once real builds refute a guess, so a search loses two builds at most."""

    def __init__(self, guess: Callable[[Question, str, str], Seen]) -> None:
        """`guess` runs a revision's Python over the native build of another."""
        self._guess = cache(guess)
        self._found: dict[Question, Gap] = {}
        self.native: set[Question] = set()  # those whose change goes with the libraries
        self.have_misled = False

    def change_in(self, question: Question, gap: Gap) -> int | None:
        """The index of the revision that seems to bring the change."""
        earlier = self._found.get(question)
        if earlier and earlier.line is gap.line:
            self.have_misled |= not gap.low <= earlier.low < earlier.high <= gap.high
            return None if self.have_misled or gap.masked else earlier.high
        if self.have_misled or gap.masked or question in self.native:
            return None
        upwards = partial(self._first_unlike, question, gap, range(gap.low, gap.high + 1))
        downwards = partial(self._first_unlike, question, gap, range(gap.high, gap.low - 1, -1))
        index, above = upwards(Seen.BEFORE)
        if above is not Seen.AFTER:
            index, below = downwards(Seen.AFTER)
            if (above, below) == (Seen.BEFORE, Seen.AFTER):
                self.native.add(question)
            if below is not Seen.BEFORE:
                return None
            index += 1
        self._found[question] = Gap(gap.line, index - 1, index)
        return index

    def _first_unlike(
        self, question: Question, gap: Gap, indices: range, side: Seen
    ) -> tuple[int, Seen]:
        """Over the build of the first of `indices`, which is on `side`: where that side ends.

        Python that is too far from its libraries is masked, which ends it too.
        """
        revisions = gap.line.revisions

        def seen(index: int) -> Seen:
            return self._guess(question, revisions[index], revisions[indices[0]])

        if seen(indices[-1]) is side:
            return indices[-1], side
        last = len(indices) - 1
        first = indices[bisect_left(indices, True, 1, last, key=lambda i: seen(i) is not side)]
        return first, seen(first)
