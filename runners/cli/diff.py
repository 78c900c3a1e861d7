"""zoowatch diff"""

from typing import Annotated

import typer

from runners.cli import options
from runners.cli.options import Exit


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A build, such as tvm@0.26.0.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The build to compare with it.")],
    merge_base: Annotated[
        bool, typer.Option("--merge-base", help="Instead of OLD, the commit where NEW left it.")
    ] = False,
    suite: Annotated[
        str | None, typer.Option("--suite", metavar="NAME", help="Compare only this suite's jobs.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="Compare only this model's jobs.")
    ] = None,
    pipeline: Annotated[
        str | None,
        typer.Option("--pipeline", metavar="NAME", help="Compare only this pipeline's jobs."),
    ] = None,
    target: Annotated[
        str | None, typer.Option("--target", metavar="T", help="Compare only this target's jobs.")
    ] = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """List the regressions and fixes between two builds that have been run."""
    from runners.cli import terminal
    from runners.cli.diff_report import diff_json, print_diff
    from zoo.builds import package_changes
    from zoo.comparison import compare
    from zoo.history import History
    from zoo.specs import merge_base_of
    from zoo.store.rows import Scope
    from zoo.words import listing

    opened, loaded = options.open_store(config, store), options.locate(config, store)[0]
    names = merge_base_of(old, new) if merge_base else old, new
    before, after = (options.find_build(opened, name, config) for name in names)
    scope = Scope(suite=suite, pipeline=pipeline, target=target, model=model)
    found, hints = compare(opened, before, after, loaded, scope), History(opened).hints_on
    if as_json:
        terminal.print_json(diff_json(found, hints))
    else:
        print_diff(found, hints, loaded.known)
        if packages := package_changes(before, after):
            terminal.out.print(terminal.plain(f"  Packages that changed: {listing(packages)}"))
    for build in (before, after):
        if build.problem:
            terminal.complain(f"{build.label} is broken. {build.problem}", build.log)
    if found.diff.verdict == "none":
        terminal.say(f"No verdict: {found.diff.why_no_verdict}.")
    raise typer.Exit(Exit.of(found.diff.verdict))
