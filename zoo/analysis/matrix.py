"""Models × builds."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from zoo.analysis.diff import latest
from zoo.outcomes import Outcome
from zoo.results import Result


class Row(NamedTuple):
    model: str
    pipeline: str
    target: str
    cells: dict[str, Result]  # by build

    @property
    def outcomes(self) -> set[Outcome]:
        return {result.outcome for result in self.cells.values()}


def matrix(results: Iterable[Result]) -> list[Row]:
    """Rows whose outcome changes come first, then those that do not pass."""
    cells: dict[tuple[str, str, str], dict[str, Result]] = defaultdict(dict)
    for result in latest(results):
        cells[result.case][result.build] = result
    rows = [Row(*case, by_build) for case, by_build in sorted(cells.items())]
    return sorted(rows, key=lambda row: (len(row.outcomes) == 1, row.outcomes == {Outcome.PASS}))
