"""The page that follows one model over builds."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.markup import tag
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_line,
    choose_window,
    full,
    lines_in_scope,
)
from zoowatch.dashboard.widgets.controls import Controls, controls
from zoowatch.dashboard.widgets.outcome_grid import job_cell, show_grid
from zoowatch.dashboard.widgets.series_chart import FIGURES, show_figure
from zoowatch.dashboard.widgets.tables import Cell, number, numeric, table
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.latency.steps import LevelChange
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.timings import RUN, sizes
from zoowatch.zoo.reports.matrix import matrix_along
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Row, Scope
from zoowatch.zoo.support.words import first_line, place

MOST_IN_THE_GRID = 200  # builds


def show(history: History) -> None:
    with controls() as row:
        chosen = _choose_job(row, history)
        if chosen is None:
            markup.show("No job matches the filters.")
            return
        line, names = chosen
        window = choose_window(row, history, [50, 200, 1000], line)
        row.title = tag("h1", names["model"])
    address.pin(model=names["model"])
    builds = window.builds
    rows = trends.measures(history.store, builds, Scope(**names))
    if not rows:
        markup.show("This model has no job on these builds.")
        return
    recent = builds[-MOST_IN_THE_GRID:]
    outcomes = matrix_along(history, line, recent, Scope(model=names["model"]))
    show_grid("outcomes", line.name, recent, outcomes)
    places = {build.label: place for place, build in enumerate(builds)}
    all_steps = History(history.store, Scope(**names), history.config).steps(line)
    steps = [step for step in all_steps if step.new in places]
    markup.heading(
        f"Time and memory with {names['pipeline']}",
        "Only jobs that passed are shown. Bands show the noise, and dashed lines mark steps. "
        "Lines break where the hardware or the job changed.",
    )
    for column, kind in zip(st.columns(len(FIGURES)), FIGURES, strict=True):
        with column:
            marks = []
            for step in steps:
                if step.kind == kind:
                    marks.append({"place": places[step.new], "text": f"{step.ratio:.2f}×"})
            show_figure(kind, rows, builds, marks)
    if steps:
        _steps(history, steps)
    _results(history, line, builds, names, rows)


def _steps(history: History, steps: Sequence[LevelChange]) -> None:
    def cells(step: LevelChange) -> list[object]:
        return [
            step.kind,
            Cell(step.old, full(history.builds[step.old])),
            Cell(step.new, full(history.builds[step.new])),
            Cell(step.ratio, f"{step.ratio:.2f}×", look="number"),
            Cell(sizes(step.kind, step.old_value, step.new_value), look="tight"),
        ]

    markup.heading("Steps", "Lasting changes of time or memory. Each is a lead, and no regression.")
    columns = ["Figure", "From", "To", *numeric("Ratio"), "Levels"]
    table("steps", columns, steps[::-1], cells, per_page=10)


def _results(
    history: History, line: Line, builds: Sequence[Build], names: dict[str, str], rows: list[Row]
) -> None:
    """Lists the `rows` of the job with those `names`, the newest of `builds` first."""
    (outcomes,) = matrix_along(history, line, builds, Scope(**names))

    def cells(row: Row) -> list[object]:
        build = builds[row["place"]]
        job = address.to("job", build=build.label, **names)
        warned = row["outcome"] == Outcome.PASS and bool(row["faults"])
        row_cells: list[object] = [
            Cell(build.label, full(build), job, look="tight"),
            job_cell(outcomes, row["place"], job),
        ]
        for kind, (key, _) in FIGURES.items():
            row_cells.append(number(row[key], 3 if kind == RUN else 0))
        row_cells.append(Cell(_note(row, warned), look="long"))
        return row_cells

    figures = numeric(*(title for _, title in FIGURES.values()))
    columns = ["Build", Cell("Outcome", look="cell"), *figures, "Note"]
    table("history", columns, rows[::-1], cells, per_page=20)


def _choose_job(row: Controls, history: History) -> tuple[Line, dict[str, str]] | None:
    """Let the user choose a job, and return its line and its model, pipeline and target.

    Each box offers what the ones before it leave, and a new choice clears those after it.
    """
    store = history.store
    lines = lines_in_scope(history)
    known = trends.job_names(store, builds_in_scope(history), history.scope)
    if not known:
        return None
    asked = {key: address.given(key) for key in ("pipeline", "target")}
    models = list(dict.fromkeys(job["model"] for job in known))
    model = address.given("model") or ""
    if model not in models:
        scope = replace(history.scope, **asked)
        line = _likeliest(history, lines, scope)
        on_line = trends.job_names(store, line.builds, scope) or known
        model = on_line[0]["model"]

    clears = []
    if len(lines) > 1:
        clears += ["line", "until"]
    # The pipeline and the target stay chosen, if every model has that job.
    having_the_job = set()
    for job in known:
        if all(value in (None, job[key]) for key, value in asked.items()):
            having_the_job.add(job["model"])
    if len(having_the_job) < len(models):
        clears += list(asked)
    names = {"model": row.choice("Model", "model", models, model, clears)}

    ran_on = trends.builds_with(store, Scope(**names))
    lines = [line for line in lines if ran_on & line.places.keys()]
    line = choose_line(row, lines, _likeliest(history, lines, Scope(**names, **asked)), list(asked))
    for key, later in [("pipeline", ["target"]), ("target", [])]:
        jobs = trends.job_names(store, line.builds, Scope(**names))
        options = list(dict.fromkeys(job[key] for job in jobs))
        if not options:
            return None
        default = "default" if "default" in options else options[0]
        names[key] = row.choice(key.capitalize(), key, options, default, later)
    return line, names


def _likeliest(history: History, lines: Sequence[Line], scope: Scope) -> Line:
    """Pick one of `lines`, preferring those with a job in `scope`, and then the address's own."""
    ran_on = trends.builds_with(history.store, scope)
    having = [line for line in lines if ran_on & line.places.keys()]
    named = [line for line in having if line.name == address.given("line")]
    return history.likeliest(named or having or lines)


def _note(row: Row, warned: bool) -> str:
    if warned:
        fault = row["faults"][0]
        return f"The type check failed{place(fault['pass_name'], fault['stage'])}"
    where = place(row["pass_name"], row["stage"]).strip()
    note = "inherited" if row["inherited_from"] else first_line(row["message"], 80)
    if where and note:
        return f"{where}: {note}"
    return where or note
