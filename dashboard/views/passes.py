"""Passes × builds, and one pass's history."""

from collections.abc import Sequence

import streamlit as st

from dashboard import address, charts, markup
from dashboard.builds import Window, choose_window, full
from dashboard.tables import Cell, number, outcome_cell, prose, table
from zoo.analysis.pass_costs import against_medians, costliest
from zoo.history import History
from zoo.store import pass_trends
from zoo.store.rows import Row
from zoo.words import count, first_line

MOST_PASSES = 20


def show(history: History) -> None:
    title, boxes = st.container(), st.container(horizontal=True)
    with boxes:
        names = pass_trends.pass_names(history.store)
        name = address.choice("Pass", "name", names, width=300, empty="All passes")
        window = choose_window(history, [40, 10, 20, 100] if name else [20, 10, 40])
    failures = pass_trends.type_failures(history.store, window.builds, history.scope)
    times = pass_trends.pass_times(history.store, window.builds, history.scope, name)
    with title:
        markup.title(name or "Passes")
    if name:
        _one_pass(history, window, name, [row for row in failures if row["name"] == name], times)
    else:
        _failure_map(window, failures)
        _time_map(window, times)
        _all_passes(window, failures, times)


def _failure_map(window: Window, failures: Sequence[Row]) -> None:
    markup.heading(
        "Type-check failures",
        "Jobs in which the pass made the IR ill-formed, whether or not the job then failed."
        if failures
        else "No pass made the IR ill-formed on these builds, as far as it was checked.",
    )
    if failures:
        names = costliest(failures, "jobs", MOST_PASSES)
        counts = {(row["name"], row["place"]): row["jobs"] for row in failures}
        cells = [
            {
                "name": name,
                "place": at,
                "value": jobs,
                "text": str(jobs or ""),
                "about": count(jobs, "job"),
            }
            for name in names
            for at in range(len(window.builds))
            for jobs in [counts.get((name, at), 0)]
        ]
        charts.heat_map(cells, window.builds, names, charts.count_colours())


def _time_note(times: Sequence[Row]) -> str:
    if not times:
        return "No job passed on all of these builds, so there is nothing to compare."
    return (
        f"Mean self CPU ms in the {count(times[0]['jobs'], 'job')} that passed on every build with "
        "figures, on one kind of hardware. Single samples: a lead, and no verdict."
    )


def _time_map(window: Window, times: Sequence[Row]) -> None:
    markup.heading("Compile time of the costliest", _time_note(times))
    if times:
        names = costliest(times, "ms", MOST_PASSES)
        cells = [
            row
            | {
                "value": ratio,
                "text": f"{row['ms']:.3g}" if row["ms"] < 1000 else f"{row['ms']:,.0f}",
                "about": f"{row['ms']:,.2f} ms",
            }
            for row, ratio in against_medians(times)
            if row["name"] in names
        ]
        charts.heat_map(cells, window.builds, names, charts.ratio_colours())


def _all_passes(window: Window, failures: Sequence[Row], times: Sequence[Row]) -> None:
    failed = costliest(failures, "jobs", len(failures))
    names = list(dict.fromkeys([*failed, *costliest(times, "ms", len(times))]))
    latest = {row["name"]: row for row in times}
    kept = {each: address.given(each) for each in ("line", "builds", "until")}

    def cells(name: str) -> list[object]:
        page = address.to("passes", name=name, **kept)
        row = latest.get(name)
        return [
            prose(name, page),
            number(sum(each["jobs"] for each in failures if each["name"] == name)),
            number(row["ms"] if row else None, 2),
            row and full(window.builds[row["place"]]),
        ]

    if names:
        markup.heading("Every pass")
        figures = [Cell(each, look="number") for each in ("Type-check failures", "Latest ms")]
        table("passes", ["Pass", *figures, "On"], names, cells, per_page=20)


def _one_pass(
    history: History, window: Window, name: str, failures: Sequence[Row], times: Sequence[Row]
) -> None:
    _failure_map(window, failures)
    if failures:
        build = window.builds[failures[-1]["place"]]

        def cells(row: Row) -> list[object]:
            names = {key: row[key] for key in ("model", "pipeline", "target")}
            job = address.to("job", build=build.label, **names)
            diagnostic = Cell(row["diagnostic"], first_line(row["diagnostic"]), look="long")
            outcome = outcome_cell(row["outcome"], job)
            return [prose(row["model"], job), row["pipeline"], outcome, diagnostic]

        markup.heading(f"The latest of them, on {full(build)}")
        jobs = pass_trends.type_failures_of(history.store, build, history.scope, name)
        table("failures", ["Model", "Pipeline", "Outcome", "Diagnostic"], jobs, cells, per_page=10)
    markup.heading(
        "Compile time",
        _time_note(times) if times else "It ran in no job that passed on all builds.",
    )
    if times:
        points = [row | {"value": row["ms"], "run": 0} for row in times]
        charts.series(points, window.builds, "self CPU ms")
        table(
            "times",
            ["Build", Cell("Self CPU ms", look="number")],
            times[::-1],
            lambda row: [full(window.builds[row["place"]]), number(row["ms"], 2)],
            per_page=10,
        )
