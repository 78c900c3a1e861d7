"""The grid of jobs and builds, in which each cell opens its job."""

from collections.abc import Sequence
from dataclasses import replace

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import dim, join, link, outcome_badge, tag
from zoowatch.dashboard.widgets.builds import brief, full
from zoowatch.dashboard.widgets.tables import (
    CSV_ONLY,
    MOST_BUILDS_IN_WORDS,
    WARNING,
    Cell,
    build_heads,
    outcome_cell,
    table,
)
from zoowatch.zoo.analysis.gravity import name_of
from zoowatch.zoo.analysis.verdicts.failures import TYPE_CHECK
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.timings import KINDS
from zoowatch.zoo.reports.matrix import MatrixRow

_DIRECTIONS = {"regression": "Worse", "fix": "Fixed", "changed": "Changed"}


def show_grid(
    name: str, line: str, builds: Sequence[Build], rows: Sequence[MatrixRow], note: str = ""
) -> None:
    """Draws the `rows` of `builds` below `note`. A model's name opens it on the `line` so named."""
    narrow = len(builds) > MOST_BUILDS_IN_WORDS
    markup.show(dim(f"{note} A cell opens its job. ", join(*_legend(rows, narrow), between=" ")))
    has_targets = len({row.case[2] for row in rows}) > 1

    def cells(row: MatrixRow) -> list[object]:
        model, pipeline, target = row.case
        names = {"model": model, "pipeline": pipeline, "target": target}
        way = f"{pipeline} · {target}" if has_targets else pipeline
        title = join(link(model, address.to("model", line=line, **names)), " ")
        row_cells: list[object] = [
            Cell(model, join(title, tag("span", way, class_="dim"))),
            Cell(pipeline, look=CSV_ONLY),
            Cell(target, look=CSV_ONLY),
            Cell(_last_change(row, builds), look=CSV_ONLY),
        ]
        for place, build in enumerate(builds):
            # With two builds, they may be of different lines, where Job would not pair them.
            other = builds[1 - place].label if len(builds) == 2 else None
            job = address.to("job", build=build.label, against=other, **names)
            row_cells.append(job_cell(row, place, job, narrow))
        return row_cells

    heads: list[object] = ["Model"]
    heads += [Cell(title, look=CSV_ONLY) for title in ("Pipeline", "Target", "Last change")]
    has_compilers = len({build.compiler for build in builds}) > 1
    for build, head in zip(builds, build_heads(builds), strict=True):
        heads.append(replace(head, shown=full(build)) if has_compilers else head)
    table(name, heads, rows, cells, per_page=100, layout="grid")


def job_cell(row: MatrixRow, place: int, href: str, narrow: bool = False) -> Cell | None:
    """Makes the cell of that build. A job that passes with something wrong is not plain green."""
    outcome = row.outcomes.get(place)
    if outcome is None:
        return None
    flaw = row.flaws.get(place)
    if flaw in (None, TYPE_CHECK):
        return outcome_cell(outcome, href, narrow, warned=place in row.warned)
    symbol, words = flawed_pass(flaw)
    shown = symbol if narrow else f"{symbol} {words}"
    return Cell(words, shown, href=href, look="cell", colour=palette.YELLOW, tooltip=words)


def flawed_pass(kind: str) -> tuple[str, str]:
    """Returns the symbol and the words for a job that passes with a failure of that `kind`."""
    symbol, _ = palette.look_of(kind)
    name = name_of(kind).lower()
    return symbol, f"pass, more {name}" if kind in KINDS else f"pass, {name}"


def _last_change(row: MatrixRow, builds: Sequence[Build]) -> str | None:
    turn = row.last_turn
    if turn is None:
        return None
    return f"{_DIRECTIONS[turn.direction]} on {brief(builds[turn.place])}: {name_of(turn.kind)}"


def _legend(rows: Sequence[MatrixRow], narrow: bool) -> list[markup.Html]:
    legend = []
    outcomes: set[str] = set()
    flaws: set[str] = set()
    for row in rows if narrow else ():
        outcomes.update(row.outcomes.values())
        flaws.update(row.flaws.values())
    legend += [outcome_badge(outcome) for outcome in Outcome if outcome in outcomes]
    if any(row.warned for row in rows):
        legend.append(markup.badge(f"{WARNING} passes, with a failed type check", palette.YELLOW))
    for kind in sorted(flaws - {TYPE_CHECK}):
        legend.append(markup.badge(" ".join(flawed_pass(kind)), palette.YELLOW))
    return legend
