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
from zoowatch.zoo.reports.scoreboard import ScoreboardBuild, ScoreboardJob, stored_scoreboard
from zoowatch.zoo.support.words import count

COLUMNS = ("a", "b", "c", "d")  # the parameters that name its builds
FIGURES = {
    "run time": ("run_ms", "ms", 1),
    "compile time": ("compile_ms", "ms", 1),
    "peak memory": ("peak_memory", "MiB", 2**20),
}
Names = tuple[str, str]  # a model and a pipeline


def _defaults(history: History) -> list[Build]:
    """The newest of each compiler; of a lone compiler, its last three."""
    lines = [line for line in lines_in_scope(history) if history.has_jobs(line)] or lines_in_scope(
        history
    )
    compilers = dict.fromkeys(line.compiler for line in lines)
    own = [history.likeliest([e for e in lines if e.compiler == name]) for name in compilers]
    if len(own) == 1:
        return [own[0].builds[at] for at in own[0].sweeps[-3:]]
    return [next((b for b in line.builds[::-1] if not b.problem), line.builds[-1]) for line in own]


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
    found = stored_scoreboard(history.store, builds, history.scope)
    if not found.results:
        markup.show("No job on these builds matches the filters.")
        return

    def totals(each: ScoreboardBuild) -> list[object]:
        passes = Cell(each.passing, f"{each.passing:,} of {each.jobs:,}", look="number")
        return [full(history.builds[each.build]), passes, number(each.run_ratio, 2)]

    columns = ["Build", *numeric("Jobs that pass", "Run time, × the fastest")]
    table("totals", columns, found.builds, totals)
    timed = f"Each figure is a single sample from a sweep on {found.hardware}, and so is rough. "
    jobs = count(found.common, "job")
    common = f"The ratio is the geometric mean over the {jobs} that all builds with a ratio run. "
    notes = [timed if found.hardware else "", common if found.common else ""]
    markup.show(
        markup.dim(*notes, "For careful times, this command runs the builds in turns on one node:")
    )
    specs = [abbreviate(build.label) for build in builds]
    commands.show(["scoreboard", *specs, *commands.filter_flags("pipeline", "target")])
    with controls(markup.headed("Models")) as row:
        figure = row.choice("Figure", "figure", list(FIGURES), "run time")
    _models(found.results, builds, figure)


def _models(jobs: Sequence[ScoreboardJob], builds: Sequence[Build], figure: str) -> None:
    """Those that most builds have come first, and of them those on which the builds disagree."""
    key, unit, size = FIGURES[figure]
    rows: dict[Names, list[ScoreboardJob]] = defaultdict(list)
    for job in jobs:
        rows[job.model, job.pipeline].append(job)
    # One compiler's targets mean nothing to another, so each build has columns of its own.
    columns = [
        (b, t) for b in builds for t in sorted({j.target for j in jobs if j.build == b.label})
    ]

    def rank(names: Names) -> tuple[int, bool, bool, Names]:
        outcomes = {job.outcome for job in rows[names]}
        return -len(rows[names]), len(outcomes) == 1, outcomes == {Outcome.PASS}, names

    def cell(job: ScoreboardJob | None, best: float) -> Cell | None:
        if job is None:
            return None
        page = address.to(
            "job", model=job.model, build=job.build, pipeline=job.pipeline, target=job.target
        )
        if not (value := getattr(job, key)):
            return outcome_cell(job.outcome, page)
        text = f"{value / size:,.0f}" if value / size >= 100 else f"{value / size:.3g}"
        shown = join(f"{text} {unit} ", tag("span", f"{value / best:.2f}×", class_="dim"))
        return Cell(value / size, tag("b", shown) if value == best else shown, page, "cell")

    def cells(names: Names) -> list[object]:
        own = {(job.build, job.target): job for job in rows[names]}
        best = min(filter(None, (getattr(job, key) for job in own.values())), default=1.0)
        title = Cell(names[0], join(names[0], " ", tag("span", names[1], class_="dim")))
        found = (cell(own.get((build.label, target)), best) for build, target in columns)
        return [title, Cell(names[1], look=CSV_ONLY), *found]

    heads = [
        Cell(f"{b.label} {target}", join(abbreviate(b.label), markup.dim(target)), look="cell")
        for b, target in columns
    ]
    names = ["Model", Cell("Pipeline", look=CSV_ONLY)]
    table("scoreboard", [*names, *heads], sorted(rows, key=rank), cells, layout="grid")
