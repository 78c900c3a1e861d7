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
        """Take the first that holds. None is tested twice."""
        fresh = self._unseen(candidates)
        while batch := list(islice(fresh, self._width)):
            if not self._has_time():
                self.finished = False
                return False
            self.tested += len(batch)
            found = self._first_that_holds(batch)
            if found is not None:
                # Those after it may hold too, and come up again.
                self._seen -= set(batch[batch.index(found) + 1 :])
                self.best = found
                self._on_better(found)
                return True
        return False

    def shrink_items(
        self,
        items_of: Callable[[State], Sequence[Item]],
        with_items: Callable[[State, Sequence[Item]], State | None],
    ) -> None:
        """`with_items` may drop more, or give None for what cannot be made."""

        def attempt(selections: Iterable[Sequence[Item]]) -> bool:
            made = (with_items(self.best, each) for each in selections)
            return self.attempt(each for each in made if each is not None)

        while attempt(_windows(items_of(self.best))):
            pass
        size, removed_one = max(len(items_of(self.best)) // 2, 1), False
        while size and self.finished:
            end = len(items_of(self.best))
            while end > 0:
                items = items_of(self.best)
                ends = range(min(end, len(items)), 0, -size)
                if not attempt([*items[: max(e - size, 0)], *items[e:]] for e in ends):
                    break
                kept = items_of(self.best)
                removed_one = size == 1
                # Go on from where it changed. What lies behind is tried again in the last pass.
                end = next((i for i, each in enumerate(kept) if each != items[i]), len(kept))
            size, removed_one = (1 if removed_one else size // 2), False

    def _unseen(self, candidates: Iterable[State]) -> Iterator[State]:
        for candidate in candidates:
            if candidate not in self._seen:
                self._seen.add(candidate)
                yield candidate


def _windows(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Halves, the middle too. A test costs about as much as it is large."""
    size = (len(items) + 1) // 2
    for start in (0, len(items) - size, size // 2) if len(items) > 1 else ():
        yield items[start : start + size]
