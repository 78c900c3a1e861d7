"""A job's pass runs on one or two builds, side by side: near the change, all, or by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.markup import join, tag
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import Cell, number, table
from zoowatch.dashboard.widgets.timeline import verdict_of
from zoowatch.zoo.analysis.ir.divergence import Pair, near, side_by_side
from zoowatch.zoo.analysis.ir.timeline import Total, totals_by_name
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import PassRun

PER_PAGE = 200
_INDENT = "  "


@dataclass(frozen=True)
class Column:
    title: str
    runs: list[PassRun]
    blamed: PassRun | None
    outcome: Outcome


def show_passes(columns: Sequence[Column], difference: tuple[PassRun, PassRun] | None) -> None:
    """Shows one or two `columns`. `difference` has the first runs after which their IR differs."""
    other_runs = columns[1].runs if len(columns) > 1 else []
    rows = side_by_side(columns[0].runs, other_runs)
    if not rows:
        return
    marked = [column.blamed for column in columns if column.blamed]
    if difference:
        marked += difference
    notable = near(rows, marked)

    options = {"all": f"All {len(rows):,}", "names": "By name, the costliest first"}
    if 0 < len(notable) < len(rows):
        options = {"near": "Near the change", **options}
        default = "near"
    elif len(rows) <= PER_PAGE:
        default = "all"
    else:
        default = "names"
    with controls(markup.headed("Passes")) as row:
        shown = row.choice("Show", "show", options, default)
    if shown == "names":
        _by_name(columns)
    elif shown == "near":
        _runs(columns, _with_parents(rows, notable), difference)
    else:
        _runs(columns, rows, difference)


def _with_parents(rows: Sequence[Pair], chosen: Sequence[Pair]) -> list[Pair]:
    """Returns the `chosen` rows and those that they run inside, so that each is seen in place."""
    chosen_ids = {id(pair) for pair in chosen}
    parents: set[tuple[int, int | None]] = set()  # each a side, and a run's `seq` there
    kept = []
    for pair in reversed(rows):
        runs = {side: run for side, run in enumerate(pair) if run}
        is_parent = any((side, run.seq) in parents for side, run in runs.items())
        if id(pair) in chosen_ids or is_parent:
            for side, run in runs.items():
                parents.add((side, run.parent))
            kept.append(pair)
    kept.reverse()
    return kept


def _run_cells(run: PassRun | None, column: Column) -> list[object]:
    if run is None:
        return [None, None, None]
    verdict, colour = verdict_of(run)
    name = run.name
    highlight = None
    if run is column.blamed:
        name = tag("b", run.name)
        # The pass behind a wrong answer passes its check, but must not look green.
        highlight = palette.COLOUR[column.outcome] if colour == palette.GREEN else colour
    indent = _INDENT * (run.depth - column.runs[0].depth)
    return [
        Cell(run.name, join(indent, name), look="nested", colour=highlight, tooltip=run.name),
        number(run.self_cpu_ms, 2),
        Cell(verdict[2:], markup.badge(verdict, colour), tooltip=run.diagnostic),
    ]


def _ir_cell(pair: Pair, difference: tuple[PassRun, PassRun] | None) -> Cell:
    """Says whether the IR is the same after both runs of `pair`, if that is known."""
    if difference and pair[0] is difference[0]:
        return Cell("first difference", colour=palette.YELLOW, look="tight")
    fingerprints = [run.fingerprint for run in pair if run and run.fingerprint]
    if len(fingerprints) < 2:
        return Cell("")
    if fingerprints[0] == fingerprints[1]:
        return Cell("same")
    return Cell("differs")


def _runs(
    columns: Sequence[Column], rows: Sequence[Pair], difference: tuple[PassRun, PassRun] | None
) -> None:
    is_comparison = len(columns) > 1

    def cells(pair: Pair) -> list[object]:
        row = []
        for run, column in zip(pair, columns, strict=False):
            row += _run_cells(run, column)
        if is_comparison:
            row.append(_ir_cell(pair, difference))
        return row

    heads: list[object] = []
    for column in columns:
        heads += [
            Cell(f"Pass on {column.title}", column.title, look="nested"),
            Cell(f"Self CPU ms on {column.title}", "Self ms", look="number"),
            Cell(f"Type check on {column.title}", "Type check"),
        ]
    if is_comparison:
        heads.append("IR")
    table("passes", heads, rows, cells, per_page=PER_PAGE, layout="columns")


def _by_name(columns: Sequence[Column]) -> None:
    """Shows each pass's totals. Those that failed in the first column lead, then the costliest."""
    column_totals = [totals_by_name(column.runs) for column in columns]
    totals: dict[str, list[Total]] = {}
    for by_name in column_totals:
        for name in by_name:
            totals[name] = [other.get(name, Total()) for other in column_totals]

    def rank(name: str) -> tuple[bool, float]:
        return not totals[name][0].failed, -max(total.self_cpu_ms for total in totals[name])

    def cells(name: str) -> list[object]:
        colour = palette.ORANGE if totals[name][0].failed else None
        row: list[object] = [Cell(name, look="nested", colour=colour)]
        for total in totals[name]:
            row += [number(total.self_cpu_ms, 2), number(total.runs)]
        return row

    heads: list[object] = ["Pass"]
    for column in columns:
        for title in ("Self CPU ms", "Runs"):
            shown = join(title, markup.dim(column.title))
            heads.append(Cell(f"{title} on {column.title}", shown, look="number"))
    table("passes", heads, sorted(totals, key=rank), cells, per_page=30, layout="columns")
