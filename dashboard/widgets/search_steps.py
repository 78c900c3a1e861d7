"""The revisions that a search tested, as a table."""

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.widgets.builds import with_link
from zoowatch.dashboard.widgets.tables import Cell, number, table
from zoowatch.zoo.history import History
from zoowatch.zoo.records.searches import Search, SearchStep
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count


def show(search: Search, history: History, table_name: str) -> None:
    markup.heading(
        f"The search for the {'fix' if search.fix else 'culprit'}",
        f"{count(search.tested, 'revision')} tested, with "
        f"{count(search.native_builds, 'native build')} in {search.native_seconds:,.0f} s. "
        "Good, Bad and Masked count the jobs that were tested on each revision.",
    )

    def cells(repeated: tuple[SearchStep, int]) -> list[object]:
        step, times = repeated
        build = history.builds.get(step.build)
        return [
            Cell(step.build, with_link(build) if build else abbreviate(step.build), look="long"),
            f"{step.purpose} × {times}" if times > 1 else step.purpose,
            _tally(step.good, "✓", palette.GREEN),
            _tally(step.bad, "✖", palette.VERMILION),
            _tally(step.masked, "?", palette.PALE),
            "yes" if step.built else "",
            number(step.seconds),
        ]

    sides = [Cell(side, look="cell") for side in ("Good", "Bad", "Masked")]
    columns = ["Revision", "Purpose", *sides, "Built", Cell("Seconds", look="number")]
    table(table_name, columns, search.condensed_steps(), cells)


def _tally(jobs: int, symbol: str, colour: str) -> Cell:
    if not jobs:
        return Cell(jobs, "", look="cell")
    return Cell(jobs, f"{symbol} {jobs:,}", None, "cell", colour)
