"""zoowatch bisect"""

from typing import Annotated

from typer import Argument, Option

from runners.cli import options, terminal


@options.with_session(*options.FOR_JOBS)
def bisect(
    session: options.Session,
    good: Annotated[str, Option("--good", metavar="SPEC", help="A release or commit that works.")],
    bad: Annotated[str, Option("--bad", metavar="SPEC", help="One that fails.")],
    models: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODEL]...",
            help="As for run. Default: the config's models, and all that were run on either end.",
        ),
    ] = None,
    fix: Annotated[bool, Option("--fix", help="Find what mended the failure.")] = False,
    pattern: Annotated[
        str | None,
        Option("--pattern", metavar="REGEX", help="A script fails where it prints this."),
    ] = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Run both ends again, and retry failed builds.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Find the commit and the PR behind every regression between two builds."""
    from runners.cli.bisect_report import print_search

    chosen = options.selection(pipelines, targets, tags)
    found = session.bisect(
        models, good=good, bad=bad, fix=fix, pattern=pattern, rerun=rerun, **chosen
    )
    if as_json:
        terminal.print_json(found.as_json())
    else:
        with session.workspace() as workspace:
            print_search(found.search, found.diff, found.pipelines, workspace.catalog)
    options.finish(found.problems, found.exit_status)
