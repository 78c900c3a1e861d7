"""zoowatch reduce"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.words import count

if TYPE_CHECKING:
    from zoowatch.zoo.reports.results import ReduceResult


@options.with_session("address", "jobs")
def reduce(
    session: options.Session,
    model: options.Model,
    bad: Annotated[
        str | None, Option("--bad", metavar="SPEC", help="A build on which the model fails.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="DIR",
            help="A new folder for the bug report, or an earlier report to replace.",
        ),
    ] = None,
    good: Annotated[
        str | None,
        Option(
            "--good", metavar="SPEC", help="A build on which the smaller model must still work."
        ),
    ] = None,
    pipeline: options.Pipeline = None,
    target: options.Target = None,
    budget: Annotated[
        str, Option("--budget", metavar="TIME", help="How long to go on shrinking.")
    ] = "10m",
    as_json: options.Json = False,
) -> None:
    """Shrink a failing model, find the pass, and write a bug report.

    zoowatch removes nodes and passes for as long as the same failure remains. The folder gets
    report.md, the small model, and a script that reproduces the failure without zoowatch.
    A MODEL needs --bad and --out. A regression's id brings its builds, and the folder bundles/ID
    beside the store.
    """
    result = session.reduce(
        model, bad=bad, good=good, out=out, pipeline=pipeline, target=target, budget=budget
    )
    if as_json:
        terminal.print_json(result.as_json())
    else:
        _print(result)
    options.finish(result.problems, result.exit_status)


def _print(result: "ReduceResult") -> None:
    lines = []
    if result.nodes:
        lines.append(f"{result.nodes.before:,} → {count(result.nodes.after, 'node')}")
    if result.passes.before:
        left = count(len(result.passes.after), "pass", "passes")
        if result.passes.after:
            left += f": {', '.join(result.passes.after)}"
        lines.append(f"{len(result.passes.before)} → {left}")
    tested = f"{count(result.tested, 'candidate')} tested"
    if not result.finished:
        tested += "; the budget ran out"
    lines += [tested, *result.notes]
    terminal.out.print(terminal.plain(result.title), style="bold")
    terminal.out.print(terminal.indented("\n".join(lines), 2))
    terminal.out.print(terminal.plain(f"The bug report is in {result.out}. Start with report.md."))
