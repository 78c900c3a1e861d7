"""Which builds, of any compilers, run which models, and how fast."""

from collections import defaultdict
from collections.abc import Sequence

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.markup import join, tag
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_build,
    full,
    given_build,
    lines_in_scope,
)
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.dashboard.widgets.tables import CSV_ONLY, Cell, number, numeric, outcome_cell, table
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.commands import on_builds
from zoowatch.zoo.reports.scoreboard import ScoreboardBuild, ScoreboardJob, stored_scoreboard
from zoowatch.zoo.support.words import count

COLUMNS = ("a", "b", "c", "d")  # the parameters that name its builds
FIGURES = {
    "run time": ("run_ms", "ms", 1),
    "compile time": ("compile_ms", "ms", 1),
    "peak memory": ("peak_memory", "MiB", 2**20),
}
Names = tuple[str, str]  # a model and a pipeline


def _newest_working(builds: Sequence[Build]) -> Build:
    """Returns the last of `builds` that is not broken, or the very last if all are."""
    for build in reversed(builds):
        if not build.problem:
            return build
    return builds[-1]


def _defaults(history: History) -> list[Build]:
    """Returns the newest build of each compiler, or the last three of a lone compiler."""
    in_scope = lines_in_scope(history)
    lines = [line for line in in_scope if history.has_jobs(line)] or in_scope
    likeliest = []
    for compiler in dict.fromkeys(line.compiler for line in lines):
        likeliest.append(history.likeliest([line for line in lines if line.compiler == compiler]))
    if len(likeliest) == 1:
        (line,) = likeliest
        return [line.builds[place] for place in line.sweeps[-3:]]
    return [_newest_working(line.builds) for line in likeliest]


def show(history: History) -> None:
    is_chosen = any(given_build(history, name) for name in COLUMNS)
    defaults = {} if is_chosen else dict(zip(COLUMNS, _defaults(history), strict=False))
    with controls(tag("h1", "Scoreboard")) as row:
        labels = {}
        for name in COLUMNS:
            default = defaults[name].label if name in defaults else ""
            labels[name] = choose_build(
                row, history, name.upper(), name, builds_in_scope(history), default
            )
    address.pin(**labels)
    builds = [history.builds[label] for label in dict.fromkeys(labels.values()) if label]
    board = stored_scoreboard(history.store, builds, history.scope)
    if not board.results:
        markup.show("No job on these builds matches the filters.")
        return

    def totals(total: ScoreboardBuild) -> list[object]:
        passes = Cell(total.passing, f"{total.passing:,} of {total.jobs:,}", look="number")
        return [full(history.builds[total.build]), passes, number(total.run_ratio, 2)]

    columns = ["Build", *numeric("Jobs that pass", "Run time, × the fastest")]
    table("totals", columns, board.builds, totals)
    note = ""
    if board.hardware:
        note += (
            f"Each figure is a single sample from a sweep on {board.hardware}, and so is rough. "
        )
    if board.common:
        jobs = count(board.common, "job")
        note += (
            f"The ratio is the geometric mean over the {jobs} that all builds with a ratio run. "
        )
    markup.show(markup.dim(note))
    specs = [abbreviate(build.label) for build in builds]
    timing = ["scoreboard", *specs, *commands.filter_flags("pipeline", "target")]
    careful = "For careful times, this command runs the builds in turns on one node:"
    commands.show(on_builds(history, specs, timing), note=careful)
    with controls(markup.headed("Models")) as row:
        figure = row.choice("Figure", "figure", list(FIGURES), "run time")
    _models(board.results, builds, figure)


def _models(jobs: Sequence[ScoreboardJob], builds: Sequence[Build], figure: str) -> None:
    """Shows `figure` for each model and pipeline of `jobs`, on each of `builds`.

    The rows that most builds have come first, and among those, the ones on which builds disagree.
    """
    key, unit, size = FIGURES[figure]
    rows: dict[Names, list[ScoreboardJob]] = defaultdict(list)
    for job in jobs:
        rows[job.model, job.pipeline].append(job)
    # One compiler's targets mean nothing to another, so each build has columns of its own.
    columns = []
    for build in builds:
        for target in sorted({job.target for job in jobs if job.build == build.label}):
            columns.append((build.label, target))

    def rank(names: Names) -> tuple[int, bool, bool, Names]:
        outcomes = {job.outcome for job in rows[names]}
        return -len(rows[names]), len(outcomes) == 1, outcomes == {Outcome.PASS}, names

    def cell(job: ScoreboardJob | None, best: float) -> Cell | None:
        if job is None:
            return None
        page = address.to(
            "job", model=job.model, build=job.build, pipeline=job.pipeline, target=job.target
        )
        value = getattr(job, key)
        if not value:
            return outcome_cell(job.outcome, page)
        in_units = value / size
        text = f"{in_units:,.0f}" if in_units >= 100 else f"{in_units:.3g}"
        shown = join(f"{text} {unit} ", tag("span", f"{value / best:.2f}×", class_="dim"))
        if value == best:
            shown = tag("b", shown)
        return Cell(in_units, shown, href=page, look="cell")

    def cells(names: Names) -> list[object]:
        model, pipeline = names
        by_column = {(job.build, job.target): job for job in rows[names]}
        values = [getattr(job, key) for job in by_column.values()]
        best = min((value for value in values if value), default=1.0)
        title = join(model, " ", tag("span", pipeline, class_="dim"))
        row: list[object] = [Cell(model, title), Cell(pipeline, look=CSV_ONLY)]
        for column in columns:
            row.append(cell(by_column.get(column), best))
        return row

    heads = [Cell("Model"), Cell("Pipeline", look=CSV_ONLY)]
    for label, target in columns:
        shown = join(abbreviate(label), markup.dim(target))
        heads.append(Cell(f"{label} {target}", shown, look="cell"))
    table("scoreboard", heads, sorted(rows, key=rank), cells, layout="grid")
