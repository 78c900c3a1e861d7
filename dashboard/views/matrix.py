"""Models × builds."""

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


# Each gets a row, and the place of the newest build.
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
    rows = [
        row
        for row in trends.outcome_matrix(history.store, window.builds, history.scope)
        if wanted in row["model"].lower() and is_shown(row, len(window.builds) - 1)
    ]
    if not rows:
        markup.show(f"No job matches on {window.line.name}.")
        return
    changing = sum(row["changes"] for row in rows)
    order = f", the {changing:,} with a change first" if changing else ""
    grid("matrix", window, rows, f"{count(len(rows), 'row')}{order}.")


def grid(name: str, window: Window, rows: Sequence[Row], note: str = "") -> None:
    """`rows` are those of `outcome_matrix`."""
    builds, narrow = window.builds, len(window.builds) > MOST_BUILDS_IN_WORDS
    seen = {outcome for row in rows for outcome in row["outcomes"].values()}
    legend = [outcome_badge(each) for each in Outcome if each in seen and narrow]
    if any(row["warned"] for row in rows):
        legend.append(markup.badge(f"{WARNING} passes, with a failed type check", palette.YELLOW))
    markup.show(markup.dim(f"{note} A cell opens its job. ", join(*legend, between=" ")))
    has_targets = len({row["target"] for row in rows}) > 1

    def cells(row: Row) -> list[object]:
        names = {key: row[key] for key in ("model", "pipeline", "target")}
        model = link(row["model"], address.to("model", line=window.line.name, **names))
        way = f"{row['pipeline']} · {row['target']}" if has_targets else row["pipeline"]
        jobs = (address.to("job", build=build.label, **names) for build in builds)
        return [
            Cell(row["model"], join(model, " ", tag("span", way, class_="dim"))),
            *(Cell(row[key], look=CSV_ONLY) for key in ("pipeline", "target")),
            *(
                outcome_cell(outcome, job, narrow, place in row["warned"])
                if (outcome := row["outcomes"].get(place))
                else None
                for place, job in enumerate(jobs)
            ),
        ]

    names = ["Model", *(Cell(each, look=CSV_ONLY) for each in ("Pipeline", "Target"))]
    table(name, [*names, *build_heads(builds)], rows, cells, per_page=100, layout="grid")
