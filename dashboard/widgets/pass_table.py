"""A job's pass runs on one or two builds, side by side: near the change, all, or by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.markup import join, tag
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import Cell, number, numeric, table
from zoowatch.dashboard.widgets.timeline import verdict_of
from zoowatch.zoo.analysis.ir.divergence import Pair, near, side_by_side
from zoowatch.zoo.analysis.ir.timeline import Total, totals_by_name
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun

PER_PAGE = 200


@dataclass(frozen=True)
class Column:
    title: str
    runs: list[PassRun]
    blamed: PassRun | None
    outcome: Outcome


def show_passes(columns: Sequence[Column], difference: tuple[PassRun, PassRun] | None) -> None:
    rows = side_by_side(columns[0].runs, columns[1].runs if columns[1:] else [])
    if not rows:
        return
    marked = [run for run in [*(each.blamed for each in columns), *(difference or ())] if run]
    notable = near(rows, marked)
    options = {"near": "Near the change"} if 0 < len(notable) < len(rows) else {}
    options |= {"all": f"All {len(rows):,}", "names": "By name, the costliest first"}
    default = "near" if "near" in options else "all" if len(rows) <= PER_PAGE else "names"
    with controls(markup.headed("Passes")) as row:
        shown = row.choice("Show", "show", options, default)
    if shown == "names":
        _by_name(columns)
    else:
        _runs(columns, _with_parents(rows, notable) if shown == "near" else rows, difference)


def _with_parents(rows: Sequence[Pair], chosen: Sequence[Pair]) -> list[Pair]:
    """So that a run deep inside others is seen in its place."""
    wanted, parents = set(map(id, chosen)), set[tuple[int, int | None]]()
    found = []
    for pair in reversed(rows):
        own = [(side, run) for side, run in enumerate(pair) if run]
        if id(pair) in wanted or any((side, run.seq) in parents for side, run in own):
            parents.update((side, run.parent) for side, run in own)
            found.append(pair)
    return found[::-1]


def _runs(
    columns: Sequence[Column], rows: Sequence[Pair], difference: tuple[PassRun, PassRun] | None
) -> None:
    def cells(pair: Pair) -> list[object]:
        found: list[object] = []
        for run, column in zip(pair, columns, strict=False):
            if run is None:
                found += [None] * 3
                continue
            (text, colour), is_blamed = verdict_of(run), run is column.blamed
            indent = "  " * (run.depth - column.runs[0].depth)
            name = join(indent, tag("b", run.name) if is_blamed else run.name)
            # The pass behind a wrong answer passes its check.
            guilt = palette.COLOUR[column.outcome] if colour == palette.GREEN else colour
            found += [
                Cell(
                    run.name,
                    name,
                    look="nested",
                    colour=guilt if is_blamed else None,
                    tooltip=run.name,
                ),
                number(run.self_cpu_ms, 2),
                Cell(text[2:], markup.badge(text, colour), tooltip=run.diagnostic),
            ]
        marks = [run.fingerprint for run in pair if run and run.fingerprint]
        same = "" if len(marks) < 2 else "same" if marks[0] == marks[1] else "differs"
        first = bool(difference and pair[0] is difference[0])
        verdict = Cell("first difference", colour=palette.YELLOW, look="tight") if first else same
        return [*found, verdict] if columns[1:] else found

    heads = [
        head
        for each in columns
        for head in (Cell(each.title, look="nested"), *numeric("Self ms"), "Type check")
    ]
    table("passes", [*heads, "IR"] if columns[1:] else heads, rows, cells, PER_PAGE, "columns")


def _by_name(columns: Sequence[Column]) -> None:
    totals = [totals_by_name(each.runs) for each in columns]
    names = {name: [own.get(name, Total()) for own in totals] for own in totals for name in own}

    def rank(name: str) -> tuple[bool, float]:
        return not names[name][0].failed, -max(each.self_cpu_ms for each in names[name])

    def cells(name: str) -> list[object]:
        figures = ((number(each.self_cpu_ms, 2), number(each.runs)) for each in names[name])
        colour = palette.ORANGE if names[name][0].failed else None
        return [Cell(name, look="nested", colour=colour), *(c for own in figures for c in own)]

    heads = (
        Cell(f"{title} on {each.title}", join(title, markup.dim(each.title)), look="number")
        for each in columns
        for title in ("Self ms", "Runs")
    )
    table("passes", ["Pass", *heads], sorted(names, key=rank), cells, 30, "columns")
