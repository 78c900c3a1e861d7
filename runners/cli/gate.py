"""zoowatch gate"""

from pathlib import Path
from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit
from runners.cli.report import FormOption, write_report
from zoo.errors import Untestable


def gate(
    base: Annotated[
        str | None,
        typer.Option(
            "--base",
            metavar="SPEC",
            help="The branch that the change is for, such as main. Default: `follow` in [watch].",
        ),
    ] = None,
    head: Annotated[
        str | None, typer.Option("--head", metavar="SPEC", help="The change. Default: HEAD.")
    ] = None,
    models: options.ModelsArgument = None,
    pipelines: options.PipelinesOption = None,
    targets: options.TargetsOption = None,
    tags: options.TagsOption = None,
    form: FormOption = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            metavar="FILE",
            help="Write the report there too: .md, .xml or .json. Repeatable.",
        ),
    ] = None,
    confirm: options.ConfirmOption = None,
    address: options.AddressOption = None,
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Check a pull request against its merge base, and name what it breaks.

    It runs the models, pipelines and targets of [watch] on both, and reuses stored results.
    For each regression it finds the commit and the pass. It exits as `diff` does.
    """
    from runners.cli.run_report import complain_about, misspelt_passes
    from runners.sweep.workspace import Workspace
    from runners.watch.gate import gate_ends, run_gate
    from runners.watch.rounds import watched_jobs
    from zoo.specs import abbreviate

    workspace = Workspace(*options.locate(config, store), terminal, cpus, address, confirm=confirm)
    ends = gate_ends(workspace, base, head)
    plan = workspace.plan(watched_jobs(workspace.config, models, pipelines, targets, tags), ends)
    if len(plan.builds) < 2:
        raise Untestable(
            f"There is nothing to compare: {abbreviate(str(ends[1]))} is already part of the "
            "base. Commit the change on a branch, or name it with --head."
        )
    with workspace.sweeping(terminal.Briefly()) as sweeper:
        report = run_gate(workspace, sweeper, plan, ends)

    write_report(report, None, form if as_json or not out else None, as_json)
    for file in out or []:
        write_report(report, file, form, as_json=False)
    plan.selection.mistakes += misspelt_passes(report.comparison.results)
    complain_about(
        plan.selection, [sweeper.prepared[each.build.label].build for each in plan.builds]
    )
    raise typer.Exit(Exit.of(report.verdict, plan.selection.mistakes))
