"""zoowatch diff"""

from typing import Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.words import listing

_MERGE_BASE = (
    "Compare NEW with the commit at which it branched off from OLD, as for a pull request."
)


@options.with_session()
def diff(
    session: options.Session,
    old: Annotated[str, Argument(metavar="OLD", help="The earlier build, such as tvm@0.26.0.")],
    new: Annotated[str, Argument(metavar="NEW", help="The later build.")],
    merge_base: Annotated[bool, Option("--merge-base", help=_MERGE_BASE)] = False,
    suite: Annotated[
        list[str] | None, options.only_one("--suite", "NAME", "Compare only this suite's jobs.")
    ] = None,
    model: Annotated[
        list[str] | None, options.only_one("--model", "NAME", "Compare only this model's jobs.")
    ] = None,
    pipeline: Annotated[
        list[str] | None,
        options.only_one("--pipeline", "NAME", "Compare only this pipeline's jobs."),
    ] = None,
    target: Annotated[
        list[str] | None, options.only_one("--target", "T", "Compare only this target's jobs.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the regressions and fixes between two builds.

    It reads stored results and compiles nothing, so `run` both builds first. It exits with 0 if
    nothing got worse, with 1 if there is a regression, and with 3 if the results are too
    incomplete to tell.
    """
    from zoowatch.runners.cli.diff_report import print_diff
    from zoowatch.runners.cli.token_report import print_tokens
    from zoowatch.zoo.records.builds import package_changes

    result = session.diff(
        old,
        new,
        merge_base=merge_base,
        **options.narrowing(suite=suite, model=model, pipeline=pipeline, target=target),
    )
    comparison = result.comparison
    if as_json:
        terminal.print_json(result.as_json())
    else:
        print_diff(comparison, "To measure them, give both builds to `zoowatch run`.")
        if packages := package_changes(comparison.old, comparison.new):
            terminal.out.print(terminal.plain(f"  Packages that changed: {listing(packages)}"))
        print_tokens(comparison.tokens)
    if result.verdict == "none":
        terminal.say(f"No verdict: {comparison.diff.why_no_verdict}.")
    options.finish(result.problems, result.exit_status)
