"""One model over builds."""

import streamlit as st

from dashboard import address, charts, markup
from dashboard.builds import brief, choose_window, full
from dashboard.markup import tag
from dashboard.tables import Cell, number, outcome_cell, table
from zoo.history import History
from zoo.outcomes import Outcome
from zoo.store import trends
from zoo.store.rows import Row, Scope
from zoo.words import first_line, place

FIGURES = {"compile_ms": "Compile CPU ms", "run_ms": "Run ms", "memory_mib": "Peak MiB"}


def show(history: History) -> None:
    known = trends.job_names(history.store)
    title = st.container()
    with st.container(horizontal=True):
        names: dict[str, str] = {}
        for key, width in [("model", 320), ("pipeline", 170), ("target", 170)]:
            options = list(dict.fromkeys(row[key] for row in known))
            if not options:
                address.stale("This store has no jobs.")
            names[key] = (
                address.choice(
                    key.capitalize(),
                    key,
                    options,
                    "default" if "default" in options else options[0],
                    width=width,
                )
                or ""
            )
            known = [row for row in known if row[key] == names[key]]
        scope = Scope(**names)
        ran_on = trends.builds_with(history.store, scope)
        lines = [line for line in history.lines if ran_on & line.places.keys()]
        window = choose_window(history, [50, 200, 1000], lines)
    address.pin(model=names["model"])
    with title:
        markup.title(names["model"])
    builds = window.builds
    rows = trends.measures(history.store, builds, scope)
    if not rows:
        markup.show("It has no job on these builds.")
        return

    def job(row: Row) -> str:
        return address.to("job", build=builds[row["place"]].label, **names)

    strip = [
        Cell(**vars(cell) | {"tooltip": f"{brief(builds[row['place']])}: {row['outcome']}"})
        for row in rows[-50:]
        for cell in [outcome_cell(row["outcome"], job(row), brief=len(rows) > 8)]
    ]
    heads = [tag("th", brief(builds[r["place"]]), class_="cell") for r in rows if len(rows) <= 8]
    markup.heading("Outcome", "Oldest first. A cell opens its job.")
    markup.show(
        tag(
            "div",
            tag("table", tag("tr", *heads), tag("tr", *(c.html("td") for c in strip))),
            class_="scroll",
        )
    )

    markup.heading(
        "Time and memory",
        "Of the jobs that passed. Bands are the noise, and dashed lines are steps. "
        "Lines break where the hardware or the job changed.",
    )
    for column, (figure, label) in zip(st.columns(3), FIGURES.items(), strict=True):
        points = [
            {
                "place": r["place"],
                "value": r[figure],
                "hardware": r["hardware"],
                "run": f"{r['hardware']} {r['pairing']}",
            }
            for r in rows
            if r["outcome"] == Outcome.PASS and r[figure] is not None
        ]
        with column:
            if points:
                charts.series(points, builds, label)
            else:
                passed = any(r["outcome"] == Outcome.PASS for r in rows)
                markup.show(markup.dim(f"{label}: {'not measured' if passed else 'none passed'}."))

    def cells(row: Row) -> list[object]:
        where = place(row["pass_name"], row["stage"]).strip()
        note = "inherited" if row["inherited_from"] else first_line(row["message"], 80)
        text = ": ".join(filter(None, [where, note]))
        return [
            Cell(builds[row["place"]].label, full(builds[row["place"]]), job(row), "tight"),
            outcome_cell(row["outcome"], job(row)),
            *(number(row[figure], 3 if figure == "run_ms" else 0) for figure in FIGURES),
            Cell(text, look="long"),
        ]

    columns = [
        "Build",
        Cell("Outcome", look="cell"),
        *(Cell(each, look="number") for each in FIGURES.values()),
        "Note",
    ]
    table("history", columns, rows[::-1], cells, per_page=20)
