"""Which builds, of any compilers, run which models, and how fast."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import join, tag
from zoowatch.dashboard.widgets import commands
from zoowatch.dashboard.widgets.builds import (
    builds_in_scope,
    choose_build,
    full,
    given_build,
    lines_in_scope,
)
from zoowatch.dashboard.widgets.controls import controls, matches
from zoowatch.dashboard.widgets.tables import (
    CSV_ONLY,
    Cell,
    number,
    numeric,
    outcome_cell,
    prose,
    table,
)
from zoowatch.zoo.history import History
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.specs import abbreviate, plain_name
from zoowatch.zoo.reports.commands import on_builds
from zoowatch.zoo.reports.scoreboard import ScoreboardBuild
from zoowatch.zoo.reports.stored_scoreboard import StoredJob, StoredScoreboard, stored_scoreboard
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
    for compiler in dict.fromkeys(plain_name(line.compiler) for line in lines):
        its_lines = [line for line in lines if plain_name(line.compiler) == compiler]
        chosen = [line for line in its_lines if line.name == address.given("line")]
        likeliest.append(history.likeliest(chosen or its_lines))
    if len(likeliest) == 1:
        (line,) = likeliest
        return [line.builds[place] for place in line.sweeps[-3:]]
    return [_newest_working(line.builds) for line in likeliest]


@remembered()
def _board(history: History, labels: tuple[str, ...]) -> StoredScoreboard:
    return stored_scoreboard(history, [history.builds[label] for label in labels])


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
    board = _board(history, tuple(build.label for build in builds))
    if board.unfinished:
        sentences = " ".join(map(str, board.unfinished))
        markup.banner(palette.ORANGE, tag("b", "? Not the whole zoo. "), sentences)
    if not board.results:
        markup.show("No job on these builds matches the filters.")
        return
    _totals(history, board)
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
        wanted = row.typed("Model name contains", "name")
        figure = row.choice("Figure", "figure", list(FIGURES), "run time")
    _models(board, figure, wanted)


def _totals(history: History, board: StoredScoreboard) -> None:
    has_notes = any(board.notes.values())

    def cells(total: ScoreboardBuild) -> list[object]:
        row: list[object] = [
            full(history.builds[total.build]),
            Cell(total.passing, total.tally, look="number"),
            Cell(total.jobs, look=CSV_ONLY),
            Cell(total.untested, look=CSV_ONLY),
            number(total.run_ratio, 2),
        ]
        if has_notes:
            row.append(prose(" ".join(board.notes[total.build])))
        return row

    heads: list[object] = ["Build", *numeric("Jobs that pass")]
    heads += [Cell("Jobs", look=CSV_ONLY), Cell("Untested jobs", look=CSV_ONLY)]
    heads += numeric("Run time, × the fastest")
    if has_notes:
        heads.append("Note")
    table("totals", heads, board.builds, cells)


def _models(board: StoredScoreboard, figure: str, wanted: str) -> None:
    """Shows `figure` on each build, for each pipeline of the models whose names match `wanted`.

    The rows that most builds have come first, and among those, the ones on which builds disagree.
    """
    key, unit, size = FIGURES[figure]
    rows: dict[Names, list[StoredJob]] = defaultdict(list)
    # One compiler's targets mean nothing to another, so each build has columns of its own.
    targets: dict[str, set[str]] = defaultdict(set)
    for job in board.results:
        rows[job.model, job.pipeline].append(job)
        targets[job.build].add(job.target)
    columns = []
    for label in targets:
        columns += [(label, target) for target in sorted(targets[label])]
    found = [names for names in rows if matches(wanted, names[0])]
    if not found:
        markup.show("No model on these builds has such a name.")
        return

    def rank(names: Names) -> tuple[int, bool, bool, Names]:
        outcomes = {job.outcome for job in rows[names]} - {Outcome.UNTESTED}
        builds = {job.build for job in rows[names]}
        return -len(builds), len(outcomes) <= 1, outcomes <= {Outcome.PASS}, names

    def job_cells(job: StoredJob | None, best: float | None) -> list[Cell | None]:
        if job is None:
            return [Cell(None, look=CSV_ONLY), None]
        page = address.to(
            "job", model=job.model, build=job.build, pipeline=job.pipeline, target=job.target
        )
        if value := getattr(job, key):
            ratio = value / best if best and job.hardware == board.hardware else None
            shown = _figure_cell(job, value / size, unit, ratio, page)
        else:
            cell = outcome_cell(job.outcome, page)
            shown = replace(cell, value=None)
        return [Cell(job.outcome, look=CSV_ONLY), shown]

    def cells(names: Names) -> list[object]:
        model, pipeline = names
        by_column = {(job.build, job.target): job for job in rows[names]}
        values = [getattr(job, key) for job in rows[names] if job.hardware == board.hardware]
        best = min(filter(None, values), default=None)
        title = join(model, " ", tag("span", pipeline, class_="dim"))
        row: list[object] = [Cell(model, title), Cell(pipeline, look=CSV_ONLY)]
        for column in columns:
            row += job_cells(by_column.get(column), best)
        return row

    heads = [Cell("Model"), Cell("Pipeline", look=CSV_ONLY)]
    for label, target in columns:
        shown = join(abbreviate(label), markup.dim(target))
        heads.append(Cell(f"Outcome on {label} {target}", look=CSV_ONLY))
        heads.append(
            Cell(f"{figure.capitalize()} ({unit}) on {label} {target}", shown, look="cell")
        )
    table("scoreboard", heads, sorted(found, key=rank), cells, layout="grid")


def _figure_cell(job: StoredJob, value: float, unit: str, ratio: float | None, page: str) -> Cell:
    """Makes the cell of a job that works. It has no `ratio` if it was timed on other hardware."""
    text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    beside = "other hardware" if ratio is None else f"{ratio:.2f}×"
    shown = join(f"{text} {unit} ", tag("span", beside, class_="dim"))
    if ratio == 1:
        shown = tag("b", shown)
    colour = None
    if job.outcome != Outcome.PASS:
        shown = join(f"{palette.label(job.outcome)}, ", shown)
        colour = palette.COLOUR[Outcome(job.outcome)]
    return Cell(value, shown, href=page, look="cell", colour=colour, tooltip=job.hardware)
