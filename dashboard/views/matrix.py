"""Models × builds."""

import streamlit as st

from dashboard import address, markup
from dashboard.builds import brief, choose_window, full
from dashboard.markup import join, outcome_badge, tag
from dashboard.tables import Cell, outcome_cell, prose, table
from zoo.history import History
from zoo.outcomes import Outcome
from zoo.store import trends
from zoo.store.rows import Row
from zoo.words import count

MOST_BUILDS_IN_WORDS = 6  # With more, cells have room only for a symbol.
SHOWN = ("all", "changed", "not passing")


def show(history: History) -> None:
    markup.title("Models × builds")
    with st.container(horizontal=True):
        window = choose_window(history, [20, 6, 50])
        shown = address.choice("Show", "show", SHOWN, "all", width=150)
        wanted = address.typed("Model name contains", "name").lower()
    builds = window.builds
    rows = [
        row
        for row in trends.outcome_matrix(history.store, builds, history.scope)
        if wanted in row["model"].lower()
        and (shown != "changed" or row["changes"])
        and (shown != "not passing" or set(row["outcomes"].values()) != {Outcome.PASS})
    ]
    if not rows:
        markup.show("No job matches.")
        return
    narrow = len(builds) > MOST_BUILDS_IN_WORDS
    seen = {outcome for row in rows for outcome in row["outcomes"].values()}
    legend = join(*(outcome_badge(each) for each in Outcome if each in seen), between=" ")
    changing = sum(row["changes"] for row in rows)
    order = f", the {changing:,} with a change first" if changing else ""
    note = f"{count(len(rows), 'row')}{order}. A cell opens its job."
    markup.show(markup.dim(note, " ", legend if narrow else ""))

    def cells(row: Row) -> list[object]:
        names = {name: row[name] for name in ("model", "pipeline", "target")}
        return [
            prose(row["model"], address.to("model", line=window.line.name, **names)),
            row["pipeline"],
            row["target"],
            *(
                outcome_cell(outcome, address.to("job", build=build.label, **names), narrow)
                if (outcome := row["outcomes"].get(place))
                else None
                for place, build in enumerate(builds)
            ),
        ]

    look = "upright" if narrow else "cell"
    heads = [Cell(b.label, tag("span", brief(b)), look=look, tooltip=full(b)) for b in builds]
    table("matrix", ["Model", "Pipeline", "Target", *heads], rows, cells, per_page=100)
