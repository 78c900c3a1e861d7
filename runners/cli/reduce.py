"""zoowatch reduce"""

from pathlib import Path
from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit


def reduce(
    model: options.ModelArgument,
    bad: Annotated[str, typer.Option("--bad", metavar="SPEC", help="A build on which it fails.")],
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="A new folder, for the bundle.")
    ],
    good: Annotated[
        str | None,
        typer.Option("--good", metavar="SPEC", help="One on which it must go on working."),
    ] = None,
    pipeline: options.PipelineOption = None,
    target: options.TargetOption = None,
    budget: Annotated[str, typer.Option("--budget", metavar="TIME", help="For shrinking.")] = "10m",
    address: options.AddressOption = None,
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Shrink a failing model and its pipeline, find the pass, and write a bug report."""
    from runners.reduce.bundle import check_folder
    from runners.reduce.reducer import Reducer
    from runners.sweep.stored_jobs import one_job
    from runners.sweep.workspace import Workspace
    from zoo.words import count

    out, seconds = options.full_path(out), options.seconds("--budget", budget)
    check_folder(out)
    workspace = Workspace(*options.locate(config, store), terminal, cpus, address)
    job, builds = one_job(workspace, model, [bad, *filter(None, [good])], pipeline, target)
    with workspace.sweeping(terminal.Briefly(), aside=True) as sweeper:
        bundle = Reducer(sweeper, terminal, seconds).reduce(
            job, builds[0], next(iter(builds[1:]), None), out
        )

    summary = bundle.summary()
    if as_json:
        terminal.print_json(summary | {"out": out})
    else:
        passes, nodes = summary["passes"], summary["nodes"]
        left = ": ".join([count(len(passes["after"]), "pass", "passes"), *passes["after"][:1]])
        left = ", ".join([left, *passes["after"][1:]])
        lines = [
            *([f"{nodes['before']:,} → {count(nodes['after'], 'node')}"] if nodes else []),
            *([f"{len(passes['before'])} → {left}"] if passes["before"] else []),
            f"{count(summary['tested'], 'candidate')} tested"
            + "; the budget ran out" * (not summary["finished"]),
            *summary["notes"],
        ]
        terminal.out.print(terminal.plain(bundle.title), style="bold")
        terminal.out.print(terminal.indented("\n".join(lines), 2))
        terminal.out.print(f"The bundle is in {out}; start with report.md.")
    if not bundle.reproduces:
        raise typer.Exit(Exit.NO_VERDICT)
