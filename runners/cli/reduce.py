"""zoowatch reduce"""

from pathlib import Path
from typing import Annotated

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.words import count


@options.with_session("address", "jobs")
def reduce(
    session: options.Session,
    model: options.Model,
    bad: Annotated[str, Option("--bad", metavar="SPEC", help="A build on which the model fails.")],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="DIR",
            help="A new folder for the bug report, or an earlier report to replace.",
        ),
    ],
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
    """
    found = session.reduce(
        model, bad=bad, good=good, out=out, pipeline=pipeline, target=target, budget=budget
    )
    if as_json:
        terminal.print_json(found.as_json())
    else:
        passes, nodes, lines = found.passes, found.nodes, []
        if nodes:
            lines.append(f"{nodes.before:,} → {count(nodes.after, 'node')}")
        if passes.before:
            left = f"{count(len(passes.after), 'pass', 'passes')}: {', '.join(passes.after)}"
            lines.append(f"{len(passes.before)} → {left.removesuffix(': ')}")
        ending = "" if found.finished else "; the budget ran out"
        lines += [f"{count(found.tested, 'candidate')} tested{ending}", *found.notes]
        terminal.out.print(terminal.plain(found.title), style="bold")
        terminal.out.print(terminal.indented("\n".join(lines), 2))
        terminal.out.print(
            terminal.plain(f"The bug report is in {found.out}. Start with report.md.")
        )
    options.finish(found.problems, found.exit_status)
