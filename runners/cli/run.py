"""zoowatch run"""

from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit
from zoo.words import count, listing


def run(
    models: options.ModelsArgument = None,
    builds: Annotated[
        list[str] | None,
        typer.Option(
            "--build",
            metavar="SPEC",
            help="tvm@0.26.0, tvm@git:REV, a range such as tvm@0.25.0..0.27.0 or tvm@git:A..B, or "
            "tvm@installed, the default. Repeatable.",
        ),
    ] = None,
    pipelines: options.PipelinesOption = None,
    targets: options.TargetsOption = None,
    tags: options.TagsOption = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run known jobs again, and retry failed builds.")
    ] = False,
    every: Annotated[
        int, typer.Option("--every", metavar="N", min=1, help="Of a range, every Nth and the last.")
    ] = 1,
    inherit: Annotated[
        bool,
        typer.Option(
            "--inherit",
            help="Keep an earlier commit's result where no edited file reaches the job.",
        ),
    ] = False,
    confirm: options.ConfirmOption = None,
    address: options.AddressOption = None,
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Compile, run and check models on builds. Jobs already known are not run again."""
    from runners.cli.run_report import complain_about, misspelt_passes, print_run, run_json
    from runners.latency.confirm import confirm_among
    from runners.sweep.inheritance import Inheritance
    from runners.sweep.plan import JobSelection
    from runners.sweep.repeats import repeat_between_neighbours
    from runners.sweep.workspace import Workspace
    from zoo.history import History
    from zoo.outcomes import Outcome
    from zoo.specs import DEFAULT_SPEC
    from zoo.store import queries

    workspace = Workspace(*options.locate(config, store), terminal, cpus, address, rerun, confirm)
    wanted = JobSelection(models or [], pipelines or [], targets or [], tags or [])
    plan = workspace.plan(wanted, workspace.catalog.expand(builds or [DEFAULT_SPEC], every))
    with workspace.sweeping() as sweeper:
        sweeper.inheritance = (
            Inheritance(workspace.catalog, workspace.store, terminal.say) if inherit else None
        )
        tried = sweeper.run(plan.jobs, plan.builds, rerun)
        repeat_between_neighbours(sweeper, plan.jobs, plan.builds, terminal)
        if (inherited := sweeper.inheritance) and inherited.audited and not inherited.refuted:
            terminal.say(
                f"Audit: {count(inherited.audited, 'job')} that could inherit ran, and agreed."
            )
        if workspace.latency:
            confirm_among(sweeper, plan.builds, plan.jobs, workspace.latency, terminal, rerun)
    results = queries.results_for(workspace.store, plan.jobs)
    # A rerun that could not be made leaves the earlier result standing.
    lost = {key for key, outcome in tried.items() if outcome == Outcome.UNTESTED}
    stale = [each for each in results if each.job in lost and each.outcome != Outcome.UNTESTED]
    ran = tried.keys() - {each.job for each in stale}

    if as_json:
        terminal.print_json(run_json(results, ran))
    else:
        print_run(
            results,
            ran,
            History(workspace.store, config=workspace.config),
            options.location_flags(config, store),
        )
    in_the_config = {*workspace.config.pipelines, *workspace.config.watch.pipelines}
    if left_out := sorted(in_the_config - {*(wanted.pipelines or ["default"])}):
        terminal.say(
            f"The config has pipelines that were not run: {listing(left_out)}. "
            "Name each with --pipeline."
        )
    if stale:
        terminal.complain(
            f"{count(len(stale), 'job')} could not be run again, so earlier results are shown. "
            f"{queries.last_untested(workspace.store, stale[0].job)}"
        )
    plan.selection.mistakes += misspelt_passes(results)
    complain_about(plan.selection, [resolved.build for resolved in sweeper.prepared.values()])
    if plan.selection.mistakes:
        raise typer.Exit(Exit.BAD_INPUT)
    if (
        plan.selection.failures
        or lost
        or any(result.outcome == Outcome.UNTESTED for result in results)
    ):
        raise typer.Exit(Exit.NO_VERDICT)
