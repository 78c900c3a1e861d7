"""zoowatch bisect"""

from typing import Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal


@options.with_session(*options.FOR_JOBS)
def bisect(
    session: options.Session,
    good: Annotated[
        str | None, Option("--good", metavar="SPEC", help="A release or commit that works.")
    ] = None,
    bad: Annotated[
        str | None, Option("--bad", metavar="SPEC", help="A release or commit that fails.")
    ] = None,
    models: Annotated[
        list[str] | None,
        Argument(
            metavar="MODEL",
            help="Models, written as for `run`, or a regression's id. Default: the config's "
            "models, and all models that have run on either build.",
        ),
    ] = None,
    fix: Annotated[
        bool,
        Option("--fix", help="Find the commit that fixed a failure: --bad is the older build."),
    ] = False,
    pattern: Annotated[
        str | None,
        Option(
            "--pattern", metavar="REGEX", help="Count a script as failing if its output matches."
        ),
    ] = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    rerun: Annotated[
        bool,
        Option("--rerun", help="Run the jobs of --good and --bad again, on builds made anew."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Find the commit and the PR behind each regression.

    zoowatch runs the models on both builds, and searches the releases or commits between them for
    all regressions at once. It confirms each culprit by testing that commit and its parent again.
    A regression's id needs no --good or --bad: only its jobs run, between its own two builds.
    """
    from zoowatch.runners.cli.bisect_report import print_search

    chosen = options.selection(pipelines, targets, tags)
    result = session.bisect(
        models, good=good, bad=bad, fix=fix, pattern=pattern, rerun=rerun, **chosen
    )
    if as_json:
        terminal.print_json(result.as_json())
    else:
        with session.workspace() as workspace:
            print_search(result, workspace.catalog)
    options.finish(result.problems, result.exit_status)
