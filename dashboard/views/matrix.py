"""The page with every model's outcome on every build."""

from collections.abc import Callable, Sequence

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import join, link, outcome_badge, tag
from zoowatch.dashboard.widgets.builds import Window, choose_window
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import (
    CSV_ONLY,
    MOST_BUILDS_IN_WORDS,
    WARNING,
    Cell,
    build_heads,
    outcome_cell,
    table,
)
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Row
from zoowatch.zoo.support.words import count


def _fails_on(row: Row, place: int) -> bool:
    return row["outcomes"].get(place, Outcome.PASS) != Outcome.PASS or place in row["warned"]


# Each filter is given a row and the place of the newest build, and says whether to show the row.
SHOWN: dict[str, Callable[[Row, int], bool]] = {
    "all": lambda row, last: True,
    "changed": lambda row, last: row["changes"],
    "not passing": lambda row, last: any(_fails_on(row, place) for place in row["outcomes"]),
    "failing on the latest": _fails_on,
}


def show(history: History) -> None:
    with controls(tag("h1", "Models × builds")) as boxes:
        window = choose_window(boxes, history, [20, 6, 50])
        is_shown = SHOWN[boxes.choice("Show", "show", list(SHOWN), "all")]
        wanted = boxes.typed("Model name contains", "name").lower()
    last = len(window.builds) - 1
    rows = []
    for row in trends.outcome_matrix(history.store, window.builds, history.scope):
        if wanted in row["model"].lower() and is_shown(row, last):
            rows.append(row)
    if not rows:
        markup.show(f"No job matches on {window.line.name}.")
        return
    changing = sum(row["changes"] for row in rows)
    order = f", the {changing:,} with a change first" if changing else ""
    grid("matrix", window, rows, f"{count(len(rows), 'row')}{order}.")


def grid(name: str, window: Window, rows: Sequence[Row], note: str = "") -> None:
    """Draw the `rows` that `outcome_matrix` gave for the builds of `window`, below `note`."""
    builds = window.builds
    narrow = len(builds) > MOST_BUILDS_IN_WORDS
    legend = []
    if narrow:
        seen = set()
        for row in rows:
            seen.update(row["outcomes"].values())
        legend = [outcome_badge(outcome) for outcome in Outcome if outcome in seen]
    if any(row["warned"] for row in rows):
        legend.append(markup.badge(f"{WARNING} passes, with a failed type check", palette.YELLOW))
    markup.show(markup.dim(f"{note} A cell opens its job. ", join(*legend, between=" ")))
    has_targets = len({row["target"] for row in rows}) > 1

    def cells(row: Row) -> list[object]:
        names = {key: row[key] for key in ("model", "pipeline", "target")}
        model = link(row["model"], address.to("model", line=window.line.name, **names))
        way = f"{row['pipeline']} · {row['target']}" if has_targets else row["pipeline"]
        row_cells: list[object] = [
            Cell(row["model"], join(model, " ", tag("span", way, class_="dim"))),
            Cell(row["pipeline"], look=CSV_ONLY),
            Cell(row["target"], look=CSV_ONLY),
        ]
        for place, build in enumerate(builds):
            if outcome := row["outcomes"].get(place):
                job = address.to("job", build=build.label, **names)
                row_cells.append(outcome_cell(outcome, job, narrow, warned=place in row["warned"]))
            else:
                row_cells.append(None)
        return row_cells

    heads = ["Model", Cell("Pipeline", look=CSV_ONLY), Cell("Target", look=CSV_ONLY)]
    table(name, [*heads, *build_heads(builds)], rows, cells, per_page=100, layout="grid")
