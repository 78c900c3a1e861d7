"""Progress, and what went untested and why."""

from datetime import UTC, datetime

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.widgets.builds import builds_in_scope, full, lines_in_scope
from zoowatch.dashboard.widgets.tables import CSV_ONLY, Cell, number, table
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Row
from zoowatch.zoo.store.runs import Run, stored_runs
from zoowatch.zoo.support.words import count, duration, first_line, listing

MOST_RUNS = 500
MOST_LOGS = 3
STATES = {
    "complete": ("✓ complete", palette.GREEN),
    "incomplete": ("? incomplete", palette.ORANGE),
    "running": ("… running", palette.SKY),
    "stopped": ("✖ stopped", palette.ORANGE),
}


def run_sentence(run: Run) -> str:
    when = run.finished_at or run.seen_at
    ago = duration((datetime.now(UTC).replace(tzinfo=None) - when).total_seconds())
    progress = f"{run.done:,} of {count(run.planned, 'job')}"
    return {
        "complete": f"Last run: complete, {ago} ago",
        "incomplete": f"Last run: left {count(run.left, 'job')} untested, {ago} ago",
        "running": f"A run is under way, at {progress}",
        "stopped": f"Last run: stopped after {progress}, {ago} ago",
    }[run.state]


def show(history: History) -> None:
    note = "The filters narrow only the untested jobs below." if address.filters() else ""
    markup.show(markup.tag("h1", "Runs"), markup.dim(note))
    figures = [
        Cell("Took (s)", "Took", look="number"),
        Cell("Jobs run", "Run", look="number"),
        Cell("Jobs planned", look=CSV_ONLY),
        Cell("Jobs known", "Known", look="number"),
        Cell("Jobs untested", "Untested", look="number"),
    ]
    columns = ["State", "Started (UTC)", "Command", *figures]
    table("runs", columns, stored_runs(history.store, MOST_RUNS), _cells, per_page=10)

    builds = builds_in_scope(history)
    _untested(history, builds)
    _unfinished_heads(history)
    _broken_builds(builds)


def _untested(history: History, builds: list[Build]) -> None:
    gaps = trends.untested_jobs(history.store, builds, history.scope)
    if not gaps:
        markup.heading("Untested", "Nothing: every planned job has a result.")
        return
    markup.heading(
        "Untested",
        "A download, a build or a node failed, or the run has not reached these jobs. "
        "Running the command that planned them tries them again.",
    )

    def cells(row: Row) -> list[object]:
        build = builds[row["place"]]
        jobs = address.to("matrix", outcome=Outcome.UNTESTED, build=build.label)
        return [
            Cell(build.label, full(build), href=jobs, look="tight"),
            number(row["jobs"]),
            Cell(row["why"], first_line(row["why"], 400), look="long"),
            Cell(", ".join(row["models"]), listing(row["models"], 4), look="long"),
        ]

    columns = ["Build", Cell("Jobs", look="number"), "Why", "Models"]
    table("untested", columns, gaps, cells, per_page=20)


def _unfinished_heads(history: History) -> None:
    """Names each line's newest build if it lacks results, even of jobs that nobody planned."""
    heads = {line.builds[-1].label: line.builds[-1] for line in lines_in_scope(history)}
    for head in heads.values():
        progress = history.progress(head)
        if not progress.is_whole:
            markup.banner(palette.ORANGE, progress)


def _broken_builds(builds: list[Build]) -> None:
    broken = [build for build in builds if build.problem and build.log]
    for build in broken[-MOST_LOGS:]:
        markup.heading(f"{full(build)} is broken", build.problem)
        markup.code("\n".join(str(build.log).splitlines()[-15:]))


def _cells(run: Run) -> list[object]:
    seconds = ((run.finished_at or run.seen_at) - run.started_at).total_seconds()
    return [
        Cell(run.state, markup.badge(*STATES[run.state])),
        Cell(f"{run.started_at:%F %R}", look="tight"),
        Cell(
            run.command,
            first_line(run.command or "(left out of the export)", 160),
            look="long",
            tooltip=run.host,
        ),
        Cell(round(seconds), duration(seconds), look="number"),
        Cell(run.done, f"{run.done:,} of {run.planned:,}", look="number"),
        Cell(run.planned, look=CSV_ONLY),
        number(run.known),
        number(run.untested if run.state == "running" else run.left),
    ]
