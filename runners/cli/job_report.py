"""What `show` prints."""

import statistics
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
from zoowatch.zoo.analysis.verdicts.failures import COUNTED
from zoowatch.zoo.analysis.verdicts.static_shapes import left_unknown, lines_on
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.records.specs import abbreviate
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
    if result.message:
        out.print(indented(result.message, 2))


def _print_detail(result: Result, detail: Detail) -> None:
    _print_stages(detail.attempt)
    _print_passes(detail.passes, result)
    if detail.attempt["pruned"]:
        _print_text("Passes", "Removed by `zoowatch prune`.")
    output = detail.attempt["log"] or detail.attempt["printed"] or ""
    _print_text("Output", "\n".join(output.splitlines()[-LOG_LINES:]))
    _print_text("Diagnostic", detail.attempt["diagnostic"])
    for fault in result.faults:
        where = f"after {fault['pass_name']}" if fault["pass_name"] else f"at {fault['stage']}"
        title = f"The {fault['checker']} check failed {where}"
        if fault["usual"]:
            title += " (as for a known-good model on this build)"
        _print_text(title, fault["diagnostic"])
    _print_text("Not static", "\n".join(lines_on(left_unknown(result))))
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
    if attempt["peak_memory"] is not None:
        out.print(f"\nPeak memory: {attempt['peak_memory'] / 2**20:,.0f} MiB")
    if samples := attempt["latencies_ms"]:
        out.print(
            f"Run latency: {statistics.median(samples):,.3f} ms, the median of {len(samples)}"
        )
    if attempt["max_error"] is not None:
        out.print(f"Largest error: {attempt['max_error']:.3g}")
    if attempt["drift"]:
        out.print(f"The error is {attempt['drift']:.2g}× the most that rounding explains")
    if attempt["score"] is not None:
        out.print(f"Score: {attempt['score']:.6g}")
    if tokens := attempt["tokens"]:
        out.print(
            f"Next tokens: {tokens['same']} as the reference's, {tokens['near_ties']} near ties, "
            f"{tokens['other']} others"
        )
    if attempt["conversion"]:
        out.print(f"Converted first: {attempt['conversion']}")
    for layer in attempt["layers"] or []:
        out.print(f"  {layer['ms']:10,.3f} ms in {plain(layer['name'])}")
    for kind in COUNTED:
        if attempt.get(kind):
            counts = [f"{name} × {number}" for name, number in sorted(attempt[kind].items())]
            out.print(f"{kind.capitalize()}: {plain(', '.join(counts))}")


def _print_passes(runs: list[PassRun], result: Result) -> None:
    if not runs:
        return
    passes = table("#", "pass", "self CPU ms", "type check", "IR", "", numeric=("#", "self CPU ms"))
    for run in runs:
        unfinished = run.wall_ms is None
        blamed = run.name == result.pass_name and (unfinished or run.verdict == "failed")
        passes.add_row(
            str(run.seq),
            "  " * run.depth + headline(run.name),
            _milliseconds(run.self_cpu_ms),
            Text(run.verdict, style=_VERDICT_STYLES[run.verdict]),
            (run.fingerprint or "")[:8],
            "did not finish" if unfinished else "",
            style="bold" if blamed else None,
        )
    out.print()
    out.print(passes)
