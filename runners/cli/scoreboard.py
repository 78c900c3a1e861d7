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
    found = session.scoreboard(builds, models=models, threads=threads, rounds=rounds, **chosen)
    if as_json:
        print_json(found.as_json())
    else:
        _print_jobs(found.results)
        _print_totals(found)
    options.finish(found.problems, found.exit_status)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _print_jobs(jobs: list["ScoreboardJob"]) -> None:
    from zoowatch.zoo.records.specs import abbreviate

    has_pipelines = any(job.pipeline != "default" for job in jobs)
    has_targets = len({(job.build, job.target) for job in jobs}) > len({job.build for job in jobs})
    figures = _FIGURES if any(job.score is not None for job in jobs) else _FIGURES[:-1]
    rows = table("model", "build", "outcome", *figures, numeric=figures)
    notes: dict[str, int] = {}
    for (model, pipeline), group in groupby(jobs, lambda job: (job.model, job.pipeline)):
        own, name = list(group), f"{model} ({pipeline})" if has_pipelines else model
        fastest = min((job.run_ms for job in own if job.run_ms), default=1.0)
        for job in own:
            said = headline(job.message) or (
                "Its dynamic shapes were frozen." if job.frozen else ""
            )
            mark = f" [{notes.setdefault(said, len(notes) + 1)}]" if said else ""
            values = job.compile_ms, job.run_ms, job.run_ms and job.run_ms / fastest
            values_too = job.peak_memory and job.peak_memory / 2**20, job.max_error
            texts = [
                *map(_number, (*values, *values_too)),
                "" if job.score is None else f"{job.score:.6g}",
            ]
            rows.add_row(
                plain(name) if job is own[0] else "",
                plain(abbreviate(job.build) + (f" on {job.target}" if has_targets else "")),
                Text.assemble(outcome_text(job.outcome), mark),
                *texts[: len(figures)],
            )
    out.print()
    out.print(rows)
    for said, number in notes.items():
        out.print(indented(f"[{number}] {said}", 2), style="dim")


def _print_totals(found: "ScoreboardResult") -> None:
    from zoowatch.zoo.records.specs import abbreviate

    totals = table("build", "passes", "× fastest", numeric=("passes", "× fastest"))
    for each in found.builds:
        passes = f"{each.passing:,} of {each.jobs:,}"
        totals.add_row(plain(abbreviate(each.build)), passes, _number(each.run_ratio))
    out.print()
    out.print(totals)
    if found.hardware:
        rounds, threads = count(found.rounds, "round"), count(found.threads, "thread")
        text = f"\nTimes are medians of {rounds}, with {threads}, on {plain(found.hardware)}."
        out.print(text, style="dim")
    if found.common:
        models = count(found.common, "model")
        text = (
            f"× fastest is the geometric mean over the {models} that all builds with a ratio run."
        )
        out.print(text, style="dim")
