"""Finds a change among commits that are not built, by running their Python on an end's build.

Such a run may be wrong, or not work at all. So it only says which commit to build next.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cache
from typing import Generic, TypeVar

from zoowatch.runners.bisect.choice import Gap
from zoowatch.zoo.analysis.verdicts.changes import Seen

Question = TypeVar("Question", bound=Hashable)


class Guesses(Generic[Question]):
    """Guessing ends once real builds refute a guess, so a search loses two builds at most."""

    def __init__(self, guess: Callable[[Question, str, str], Seen]) -> None:
        """`guess` runs a revision's Python over the native build of another."""
        self._guess = cache(guess)
        self._guessed: dict[Question, Gap] = {}  # where each change seemed to be
        self.native: set[Question] = set()  # those whose change goes with the libraries
        self.have_misled = False

    def change_in(self, question: Question, gap: Gap) -> int | None:
        """Returns the index of the revision in `gap` that seems to bring the change, if any."""
        earlier = self._guessed.get(question)
        if earlier and earlier.line is gap.line:
            if earlier.low < gap.low or earlier.high > gap.high:
                self.have_misled = True
            if self.have_misled or gap.masked:
                return None
            return earlier.high
        if self.have_misled or gap.masked or question in self.native:
            return None

        upwards = range(gap.low, gap.high + 1)
        index, on_older_build = self._first_unlike(question, gap, upwards, Seen.BEFORE)
        if on_older_build is not Seen.AFTER:
            downwards = upwards[::-1]
            index, on_newer_build = self._first_unlike(question, gap, downwards, Seen.AFTER)
            if on_older_build is Seen.BEFORE and on_newer_build is Seen.AFTER:
                self.native.add(question)  # Each build keeps its side under the other's Python.
            if on_newer_build is not Seen.BEFORE:
                return None
            index += 1
        self._guessed[question] = Gap(gap.line, index - 1, index)
        return index

    def _first_unlike(
        self, question: Question, gap: Gap, indices: range, side: Seen
    ) -> tuple[int, Seen]:
        """Returns the first of `indices` whose Python is not on `side`, and what it shows instead.

        Each runs on the build of the first, which is on `side`. Python that is too far from its
        libraries is masked, which counts as another side. If none differs, this returns the last.
        """
        revisions = gap.line.revisions

        def seen(index: int) -> Seen:
            return self._guess(question, revisions[index], revisions[indices[0]])

        if seen(indices[-1]) is side:
            return indices[-1], side
        position = bisect_left(
            indices, True, lo=1, hi=len(indices) - 1, key=lambda index: seen(index) is not side
        )
        return indices[position], seen(indices[position])
