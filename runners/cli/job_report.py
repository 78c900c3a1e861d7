"""What `show` prints."""

from typing import Any

from rich.text import Text

from zoowatch.runners.cli.terminal import (
    LOG_LINES,
    headline,
    indented,
    out,
    outcome_text,
    plain,
    table,
)
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.job import (
    fault_title,
    figures_of,
    imprecision_of,
    not_static,
    run_to_open,
)
from zoowatch.zoo.store.queries import Detail
from zoowatch.zoo.support.words import count

_VERDICT_STYLES = {"ok": "", "failed": "red", "unchecked": "dim"}


def print_jobs(results: list[Result]) -> None:
    """List `results` with one row each."""
    rows = table("model", "pipeline", "target", "build", "outcome", "where")
    for result in results:
        names = [plain(name) for name in (*result.case, abbreviate(result.build))]
        where = result.pass_name or result.stage or ""
        if result.inherited_from:
            where += " (inherited)"
        rows.add_row(*names, outcome_text(result.outcome), plain(where.strip()))
    out.print(rows)
    out.print(
        f"\n{count(len(results), 'job')}. To see one, name its MODEL, --build and --pipeline."
    )


def print_job(result: Result, detail: Detail | None) -> None:
    """Print all that is known of one job. Its outcome comes last, where it stays on the screen."""
    title = f"{result.model} on {result.build}, pipeline {result.pipeline}, target {result.target}"
    out.print(plain(title), style="bold")
    if result.inherited_from:
        out.print(
            f"Inherited from {result.inherited_from}: no change since then can reach this job."
        )
    if detail:
        _print_detail(result, detail)
    where = ""
    if result.stage:
        where += f" at {result.stage}"
    if result.pass_name:
        where += f" in {result.pass_name}"
    out.print(Text.assemble(("\nOutcome: ", "bold"), outcome_text(result.outcome), plain(where)))
    for message in filter(None, [imprecision_of(result), result.message]):
        out.print(indented(message, 2))


def _print_detail(result: Result, detail: Detail) -> None:
    _print_stages(detail.attempt)
    if figures := figures_of(detail):
        out.print()
        for name, text in figures.items():
            out.print(plain(f"{name}: {text}"))
    _print_passes(detail.passes, result)
    if detail.attempt["pruned"]:
        _print_text("Passes", "Removed by `zoowatch prune`.")
    output = detail.attempt["log"] or detail.attempt["printed"] or ""
    _print_text("Output", "\n".join(output.splitlines()[-LOG_LINES:]))
    _print_text("Diagnostic", detail.attempt["diagnostic"])
    for fault in result.faults:
        _print_text(fault_title(fault), fault["diagnostic"])
    _print_text("Not static", not_static(result))
    if detail.blame:
        _print_text("The wrong answer", detail.blame.note)
    if len(detail.attempts) > 1:
        lines = [
            f"{attempt['outcome']} on {attempt['host']}, {attempt['finished_at']:%F %T} UTC"
            for attempt in detail.attempts
        ]
        _print_text("Attempts", "\n".join(lines))


def _print_text(title: str, text: str | None) -> None:
    if text and text.strip():
        out.print(f"\n{plain(title)}:", style="bold")
        out.print(indented(text, 2))


def _milliseconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}"


def _print_stages(attempt: dict[str, Any]) -> None:
    if not attempt["stages"]:
        return
    stages = table("stage", "wall ms", "CPU ms", numeric=("wall ms", "CPU ms"))
    for stage in attempt["stages"]:
        stages.add_row(
            stage["name"], _milliseconds(stage["wall_ms"]), _milliseconds(stage["cpu_ms"])
        )
    out.print()
    out.print(stages)


def _print_passes(runs: list[PassRun], result: Result) -> None:
    if not runs:
        return
    passes = table("#", "pass", "self CPU ms", "type check", "IR", "", numeric=("#", "self CPU ms"))
    blamed = run_to_open(runs, result)
    for run in runs:
        unfinished = run.wall_ms is None
        passes.add_row(
            str(run.seq),
            "  " * run.depth + headline(run.name),
            _milliseconds(run.self_cpu_ms),
            Text(run.verdict, style=_VERDICT_STYLES[run.verdict]),
            (run.fingerprint or "")[:8],
            "did not finish" if unfinished else "",
            style="bold" if run is blamed else None,
        )
    out.print()
    out.print(passes)
