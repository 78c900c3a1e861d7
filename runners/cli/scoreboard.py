"""zoowatch scoreboard"""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Option

from zoowatch.runners.cli import options
from zoowatch.runners.cli.terminal import (
    headline,
    indented,
    out,
    outcome_text,
    plain,
    print_json,
    table,
)
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count

if TYPE_CHECKING:
    from zoowatch.zoo.reports.scoreboard import ScoreboardJob, ScoreboardResult

_BUILDS = "Builds of any compilers. Default: the newest of each compiler in the store."
_MODELS = (
    "Models, written as for `run`. Default: the config's models, and all models that have run on "
    "these builds. Repeatable."
)
_FIGURES = ("compile ms", "run ms", "× fastest", "memory MiB", "output error", "score")


@options.with_session("address", "jobs")
def scoreboard(
    session: options.Session,
    builds: Annotated[list[str] | None, Argument(metavar="SPEC", help=_BUILDS)] = None,
    models: Annotated[list[str] | None, Option("--model", metavar="MODEL", help=_MODELS)] = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    threads: Annotated[
        int, Option("--threads", metavar="N", min=1, help="How many threads each model may use.")
    ] = 1,
    rounds: Annotated[
        int, Option("--rounds", metavar="N", min=1, help="How often each job is timed.")
    ] = 3,
    as_json: options.Json = False,
) -> None:
    """Show which compilers run your models, and how fast."""
    chosen = options.selection(pipelines, targets, tags)
    result = session.scoreboard(builds, models=models, threads=threads, rounds=rounds, **chosen)
    if as_json:
        print_json(result.as_json())
    else:
        _print_jobs(result.results)
        _print_totals(result)
    options.finish(result.problems, result.exit_status)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _figures(job: "ScoreboardJob", fastest_ms: float) -> list[str]:
    """Return the cells of `job` for the columns in _FIGURES."""
    ratio = None if job.run_ms is None else job.run_ms / fastest_ms
    memory = None if job.peak_memory is None else job.peak_memory / 2**20
    cells = [_number(value) for value in (job.compile_ms, job.run_ms, ratio, memory, job.max_error)]
    cells.append("" if job.score is None else f"{job.score:.6g}")
    return cells


def _mark(job: "ScoreboardJob", footnotes: dict[str, int]) -> str:
    """Return the mark of the footnote on `job`, if it needs one, and add that to `footnotes`."""
    text = headline(job.message)
    if not text and job.frozen:
        text = "Its dynamic shapes were frozen."
    if not text:
        return ""
    number = footnotes.setdefault(text, len(footnotes) + 1)
    return f" [{number}]"


def _print_jobs(jobs: list["ScoreboardJob"]) -> None:
    has_pipelines = any(job.pipeline != "default" for job in jobs)
    has_targets = len({(job.build, job.target) for job in jobs}) > len({job.build for job in jobs})
    has_scores = any(job.score is not None for job in jobs)
    columns = _FIGURES if has_scores else _FIGURES[:-1]
    rows = table("model", "build", "outcome", *columns, numeric=columns)
    footnotes: dict[str, int] = {}
    for (model, pipeline), group in groupby(jobs, lambda job: (job.model, job.pipeline)):
        rivals = list(group)
        name = f"{model} ({pipeline})" if has_pipelines else model
        fastest_ms = min((job.run_ms for job in rivals if job.run_ms), default=1.0)
        for job in rivals:
            build = abbreviate(job.build)
            if has_targets:
                build += f" on {job.target}"
            outcome = Text.assemble(outcome_text(job.outcome), _mark(job, footnotes))
            figures = _figures(job, fastest_ms)[: len(columns)]
            rows.add_row(plain(name), plain(build), outcome, *figures)
            name = ""  # Only a model's first row shows it.
    out.print()
    out.print(rows)
    for text, number in footnotes.items():
        out.print(indented(f"[{number}] {text}", 2), style="dim")


def _print_totals(result: "ScoreboardResult") -> None:
    totals = table("build", "passes", "× fastest", numeric=("passes", "× fastest"))
    for total in result.builds:
        totals.add_row(plain(abbreviate(total.build)), total.tally, _number(total.run_ratio))
    out.print()
    out.print(totals)
    if result.hardware:
        rounds = count(result.rounds, "round")
        threads = count(result.threads, "thread")
        text = f"\nTimes are medians of {rounds}, with {threads}, on {plain(result.hardware)}."
        out.print(text, style="dim")
    if result.common:
        models = count(result.common, "model")
        text = (
            f"× fastest is the geometric mean over the {models} that all builds with a ratio run."
        )
        out.print(text, style="dim")
