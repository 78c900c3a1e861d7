"""zoowatch diff"""

from typing import Annotated

import typer

from runners.cli.options import ConfigOption, Exit, JsonOption, StoreOption, find_build, open_store


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A build, such as tvm@0.26.0.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The build to compare with it.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
    store: StoreOption = None,
) -> None:
    """List the regressions and fixes between two builds that have been run."""
    from runners.cli import terminal
    from runners.cli.diff_report import diff_json, print_diff
    from zoo.analysis.diff import diff_results
    from zoo.builds import package_changes
    from zoo.history import History
    from zoo.store import queries
    from zoo.words import listing

    opened = open_store(config, store)
    before, after = find_build(opened, old, config), find_build(opened, new, config)
    found = diff_results(queries.results_of(opened, [before]), queries.results_of(opened, [after]))
    hints = History(opened).hints_on
    if as_json:
        terminal.print_json(diff_json(before.label, after.label, found, hints))
    else:
        print_diff(before.label, after.label, found, hints)
        if packages := package_changes(before, after):
            terminal.out.print(terminal.plain(f"  Packages that changed: {listing(packages)}"))
    for build in (before, after):
        if build.problem:
            terminal.complain(f"{build.label} is broken. {build.problem}", build.log)
    if found.regressions:
        raise typer.Exit(Exit.REGRESSIONS)
    if not found.complete:
        terminal.say("No verdict: run the same models and pipelines to their end on both builds.")
        raise typer.Exit(Exit.NO_VERDICT)
