"""The page with every pass on every build, or with one pass's history."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import tag
from zoowatch.dashboard.widgets import series_chart
from zoowatch.dashboard.widgets.builds import (
    Window,
    brief,
    choose_line,
    choose_window,
    full,
    lines_in_scope,
)
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import (
    Cell,
    build_heads,
    number,
    numeric,
    outcome_cell,
    prose,
    table,
)
from zoowatch.zoo.analysis.latency.pass_costs import against_medians, costliest
from zoowatch.zoo.history import History
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.store import pass_trends
from zoowatch.zoo.store.rows import Row
from zoowatch.zoo.support.words import count, first_line, listing

MOST_PASSES = 20  # on one page of a table


@remembered()
def _pass_names(history: History, compiler: str) -> list[str]:
    builds = [build for build in history.builds.values() if build.compiler == compiler]
    return pass_trends.pass_names(history.store, builds)


def show(history: History) -> None:
    lines = lines_in_scope(history)
    with controls() as row:
        # One compiler's pass means nothing to another.
        clears = ["name"] if len({line.compiler for line in lines}) > 1 else []
        line = choose_line(row, lines, history.likeliest(lines), clears)
        options = {"": "All passes"}
        for pass_name in _pass_names(history, line.compiler):
            options[pass_name] = pass_name
        name = row.choice("Pass", "name", options) or None
        if name:
            window = choose_window(row, history, [40, 10, 20, 100], line)
            back = markup.dim(markup.link("All passes", address.here(name=None, builds=None)))
            row.title = markup.join(tag("h1", name), back)
        else:
            window = choose_window(row, history, [20, 10, 40], line)
            row.title = tag("h1", "Passes")
    failures = pass_trends.type_failures(history.store, window.builds, history.scope)
    times = pass_trends.pass_times(history.store, window.builds, history.scope, name)
    if name:
        _one_pass(history, window, name, [row for row in failures if row["name"] == name], times)
    else:
        _failure_map(window, failures, "No pass")
        _time_map(window, times)


def _heat_map(
    name: str, figure: str, window: Window, cells: Mapping[tuple[str, int], Cell], names: list[str]
) -> None:
    """Draw a row for each pass in `names`, from `cells` by pass and place. Others stay blank.

    `figure` says in the CSV what the cells hold.
    """
    kept = {key: address.given(key) for key in ("line", "until")}

    def row(pass_name: str) -> list[object]:
        page = Cell(pass_name, href=address.to("passes", name=pass_name, **kept))
        return [page, *(cells.get((pass_name, place)) for place in range(len(window.builds)))]

    heads: list[object] = ["Pass"]
    for head in build_heads(window.builds):
        heads.append(replace(head, value=f"{figure} on {head.value}"))
    table(name, heads, names, row, per_page=MOST_PASSES, layout="grid")


def _shade(colour: str, strength: float) -> str:
    """Return a tint of `colour`, which lets the theme's background through."""
    return f"{colour}{round(160 * min(strength, 1)):02x}"


def _failure_map(window: Window, failures: Sequence[Row], subject: str) -> None:
    if not failures:
        note = f"{subject} made the IR ill-formed on these builds, as far as it was checked."
        markup.heading("Type-check failures", note)
        return
    note = "The jobs in which the pass made the IR ill-formed, whether or not they then failed."
    if any(row["unknown"] for row in failures):
        note += " A ? is no fix: that build did not run some of those jobs as far as the pass."
    markup.heading("Type-check failures", note)
    most = max(row["jobs"] for row in failures)
    cells = {}
    for row in failures:
        cells[row["name"], row["place"]] = _failure_cell(row, most, window)
    seen = [row for row in failures if row["jobs"]]
    latest_first = sorted(seen, key=lambda row: (-row["place"], -row["jobs"]))
    names = list(dict.fromkeys(row["name"] for row in latest_first))
    _heat_map("type-checks", "Jobs that fail its type check", window, cells, names)


def _failure_cell(row: Row, most: int, window: Window) -> Cell:
    jobs, unknown = row["jobs"], row["unknown"]
    colour = _shade(palette.ORANGE, 0.3 + 0.7 * math.sqrt(jobs / most))
    tooltip = f"{count(jobs, 'job')} on {brief(window.builds[row['place']])}"
    if not unknown:
        return Cell(jobs, f"{jobs:,}", look="cell", colour=colour, tooltip=tooltip)
    return Cell(
        f"{jobs}, and {unknown} not known",
        f"{jobs:,}+?" if jobs else "?",
        look="cell",
        colour=colour if jobs else palette.PALE,
        tooltip=f"{tooltip}. It has no verdict for {unknown:,} more that fail on other builds.",
    )


def _time_note(window: Window, times: Sequence[Row]) -> str:
    if not times:
        return "No job passed on all of these builds, so there is nothing to compare."
    note = (
        f"Mean self CPU ms in the {count(times[0]['jobs'], 'job')} that passed on every build with "
        "figures, on one kind of hardware. These are single samples, so they prove no slowdown."
    )
    compared = times[0]["compared"]
    left_out = [brief(build) for place, build in enumerate(window.builds) if place not in compared]
    if left_out:
        note += f" Left out, as they ran too few such jobs on that hardware: {listing(left_out)}."
    return note


def _time_map(window: Window, times: Sequence[Row]) -> None:
    key = " Orange is above the pass's median, and blue below." if times else ""
    markup.heading("Compile time, the costliest first", _time_note(window, times) + key)
    cells = {}
    for row, ratio in against_medians(times):
        colour = palette.ORANGE if ratio > 1 else palette.SKY
        cells[row["name"], row["place"]] = Cell(
            row["ms"],
            _milliseconds(row["ms"]),
            look="cell",
            colour=_shade(colour, abs(math.log2(ratio))),
            tooltip=f"{ratio:.2f}× its median",
        )
    if times:
        _heat_map("passes", "Mean self CPU ms", window, cells, costliest(times))


def _milliseconds(ms: float) -> str:
    if ms >= 100:
        return f"{ms:,.0f}"
    if ms >= 1:
        return f"{ms:.1f}"
    return f"{ms:#.2g}" if ms >= 0.0001 else "0"


def _one_pass(
    history: History, window: Window, name: str, failures: Sequence[Row], times: Sequence[Row]
) -> None:
    _failure_map(window, failures, f"{name} never")
    if failures:
        build = window.builds[max(row["place"] for row in failures if row["jobs"])]

        def cells(row: Row) -> list[object]:
            names = {key: row[key] for key in ("model", "pipeline", "target")}
            job = address.to("job", build=build.label, **names, **{"pass": name})
            diagnostic = Cell(row["diagnostic"], first_line(row["diagnostic"]), look="long")
            outcome = outcome_cell(row["outcome"], job, warned=row["outcome"] == Outcome.PASS)
            return [prose(row["model"], job), row["pipeline"], outcome, diagnostic]

        markup.heading(f"The latest failures, on {full(build)}")
        jobs = pass_trends.type_failures_of(history.store, build, history.scope, name)
        table("failures", ["Model", "Pipeline", "Outcome", "Diagnostic"], jobs, cells, per_page=10)
    if not times:
        markup.heading("Compile time", "This pass ran in no job that passed on all these builds.")
    else:
        markup.heading("Compile time", _time_note(window, times))
        points = [row | {"value": row["ms"], "run": 0} for row in times]
        series_chart.show(points, window.builds, "self CPU ms")
        table(
            "times",
            ["Build", *numeric("Mean self CPU ms")],
            times[::-1],
            lambda row: [full(window.builds[row["place"]]), number(row["ms"], 2)],
            per_page=10,
        )
