"""zoowatch bisect"""

from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit


def bisect(
    good: Annotated[
        str, typer.Option("--good", metavar="SPEC", help="A release or commit that works.")
    ],
    bad: Annotated[str, typer.Option("--bad", metavar="SPEC", help="One that fails.")],
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...",
            help="As for run. Default: the config's models, and all that were run on either end.",
        ),
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Find what mended the failure.")] = False,
    pipelines: options.PipelinesOption = None,
    targets: options.TargetsOption = None,
    tags: options.TagsOption = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run both ends again, and retry failed builds.")
    ] = False,
    confirm: options.ConfirmOption = None,
    address: options.AddressOption = None,
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Find the commit and the PR behind every regression between two builds."""
    from runners.bisect.bisector import Bisector
    from runners.cli.bisect_report import print_search, search_json
    from runners.cli.run_report import complain_about
    from runners.sweep.plan import JobSelection
    from runners.sweep.stored_jobs import ordered_ends, with_stored_jobs
    from runners.sweep.workspace import Workspace
    from zoo.searches import Search, Status

    workspace = Workspace(*options.locate(config, store), terminal, cpus, address, rerun, confirm)
    catalog = workspace.catalog
    older, newer = ordered_ends(good, bad, fix, catalog)
    wanted = JobSelection(models or [], pipelines or [], targets or [], tags or [])
    plan = workspace.plan(
        with_stored_jobs(wanted, [older, newer], workspace.store, workspace.config), [older, newer]
    )
    first, last = (resolved.build.label for resolved in plan.builds)
    search = Search(last, first, fix) if fix else Search(first, last, fix)
    with workspace.sweeping(terminal.Briefly()) as sweeper:
        diff = Bisector(catalog, sweeper, terminal, search, workspace.latency).run(
            plan, older, newer, rerun
        )

    if as_json:
        terminal.print_json(search_json(search, diff))
    else:
        print_search(search, diff, sorted({job.pipeline.name for job in plan.jobs}), catalog)
    complain_about(plan.selection, [sweeper.prepared[label].build for label in (first, last)])
    # What was once run and is now gone is no mistake in this command.
    if plan.selection.mistakes and models:
        raise typer.Exit(Exit.BAD_INPUT)
    settled = {finding.status for finding in search.findings} <= {Status.FOUND, Status.DEPENDENCY}
    if not search.findings or not settled or diff.untested or diff.flaky or plan.selection.failures:
        raise typer.Exit(Exit.NO_VERDICT)
