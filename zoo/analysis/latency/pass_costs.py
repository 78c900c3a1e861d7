"""Ranking passes by their times on several builds."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

Row = TypeVar("Row", bound=Mapping[str, Any])


def costliest(rows: Sequence[Row]) -> list[str]:
    """Return the passes' names in `rows`, the slowest first.

    Each counts by its worst build, so that a pass which was slow once is not averaged away.
    """
    ordered = sorted(rows, key=lambda row: -row["ms"])
    return list(dict.fromkeys(row["name"] for row in ordered))


def against_medians(rows: Sequence[Row]) -> Iterator[tuple[Row, float]]:
    """Yield each row with its `ms` as a multiple of that pass's median."""
    times = defaultdict(list)
    for row in rows:
        times[row["name"]].append(row["ms"])
    medians = {name: statistics.median(values) for name, values in times.items()}
    for row in rows:
        median = medians[row["name"]]
        if row["ms"] and median:
            yield row, row["ms"] / median
        else:
            yield row, 1.0
