"""Crosses the dimensions of a family of graphs, so that a few models have many pairs of values."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from .scripts import Script

Dimension = Mapping[str, Any]  # its values, by the labels that they get in a model's name
_Choice = Tuple[int, str]  # a dimension's number, and a label


class Family(NamedTuple):
    name: str
    build: Callable[..., Script]  # takes a value of each dimension
    dimensions: Sequence[Dimension]
    size: int  # the most models that it gets

    def scripts(self) -> Iterator[tuple[str, Script]]:
        """Yields each model's name and script."""
        for labels in combinations(self.dimensions, self.size):
            values = [dimension[label] for dimension, label in zip(self.dimensions, labels)]
            yield "-".join([self.name, *labels]), self.build(*values)


def combinations(dimensions: Sequence[Dimension], count: int) -> list[tuple[str, ...]]:
    """Returns up to `count` different combinations, each with a label of every dimension.

    Each label is the one that has met those before it in its combination least often.
    """
    meetings: Counter[tuple[_Choice, _Choice]] = Counter()  # One also meets itself.
    rows = []
    for _ in range(count):
        row: list[_Choice] = []
        for number, dimension in enumerate(dimensions):
            uses = {}
            for label in dimension:
                choice = (number, label)
                with_others = [meetings[other, choice] for other in row]
                uses[choice] = (sum(with_others), meetings[choice, choice])
            chosen = min(uses, key=uses.__getitem__)
            row.append(chosen)
            meetings.update((other, chosen) for other in row)
        rows.append(tuple(label for _, label in row))
    return list(dict.fromkeys(rows))
