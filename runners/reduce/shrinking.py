"""Shrinks a sequence while a predicate holds, trying several candidates at once.

Invariant: only what the predicate accepted is ever returned or reported. With no limit of time, no
single item can then be removed. Cost: about 3·log2(n) tests where k neighbouring items are needed,
and 2·k·log2(n) where they are scattered.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

State = TypeVar("State", bound=Hashable)
Item = TypeVar("Item")


class Shrinker(Generic[State]):
    def __init__(
        self,
        start: State,
        first_that_holds: Callable[[Sequence[State]], State | None],
        width: int = 1,
        has_time: Callable[[], bool] = lambda: True,
        on_better: Callable[[State], None] = lambda state: None,
    ) -> None:
        self.best = start
        self.tested = 0
        self.finished = True  # False once time ran out with something left to try
        self._first_that_holds = first_that_holds
        self._width = width
        self._has_time = has_time
        self._on_better = on_better
        self._seen = {start}

    def attempt(self, candidates: Iterable[State]) -> bool:
        """Make the first of `candidates` that holds the best state. None is tested twice."""
        fresh = self._unseen(candidates)
        while batch := list(islice(fresh, self._width)):
            if not self._has_time():
                self.finished = False
                return False
            self.tested += len(batch)
            better = self._first_that_holds(batch)
            if better is not None:
                # Those after it may hold too, and come up again.
                self._seen -= set(batch[batch.index(better) + 1 :])
                self.best = better
                self._on_better(better)
                return True
        return False

    def shrink_items(
        self,
        items_of: Callable[[State], Sequence[Item]],
        with_items: Callable[[State, Sequence[Item]], State | None],
    ) -> None:
        """Remove as many of the best state's items as possible: halves, and then shorter runs.

        `with_items` makes a state with only the given items. It may drop more of them, or return
        None if there is no such state.
        """

        def attempt(selections: Iterable[Sequence[Item]]) -> bool:
            states = (with_items(self.best, selection) for selection in selections)
            return self.attempt(state for state in states if state is not None)

        def remove_runs(size: int) -> bool:
            """Try to remove runs of `size` items, from the end. Return whether any went."""
            has_removed = False
            end = len(items_of(self.best))
            while end > 0:
                items = items_of(self.best)
                if not attempt(_without_a_run(items, size, end)):
                    break
                has_removed = True
                # Go on from where it changed. What lies behind is tried again in the last pass.
                end = _common_start(items_of(self.best), items)
            return has_removed

        while attempt(_windows(items_of(self.best))):
            pass
        size = max(len(items_of(self.best)) // 2, 1)
        while size and self.finished:
            has_removed = remove_runs(size)
            if size > 1 or not has_removed:  # Single items are tried until none goes.
                size //= 2

    def _unseen(self, candidates: Iterable[State]) -> Iterator[State]:
        for candidate in candidates:
            if candidate not in self._seen:
                self._seen.add(candidate)
                yield candidate


def _windows(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Yield the first, last and middle half of `items`. A test costs as much as it is large."""
    if len(items) < 2:
        return
    size = (len(items) + 1) // 2
    for start in (0, len(items) - size, size // 2):
        yield items[start : start + size]


def _without_a_run(items: Sequence[Item], size: int, end: int) -> Iterator[Sequence[Item]]:
    """Yield `items` without each run of `size` in turn, going back from the position `end`."""
    for stop in range(min(end, len(items)), 0, -size):
        start = max(stop - size, 0)
        yield [*items[:start], *items[stop:]]


def _common_start(kept: Sequence[Item], items: Sequence[Item]) -> int:
    """Count the leading items of `kept` that are also the leading ones of `items`."""
    for index, item in enumerate(kept):
        if item != items[index]:
            return index
    return len(kept)
