"""zoowatch run"""

from typing import Annotated

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.words import listing

_BUILD = (
    "A release such as tvm@0.26.0, a commit such as tvm@git:REV, or a range such as "
    "tvm@0.25.0..0.27.0 or tvm@git:A..B. Default: tvm@installed. Repeatable."
)
_INHERIT = (
    "On a commit that edits only frontends, reuse the result of each model that imports to the "
    "same IR."
)
_EVERY = "From a range, take only every Nth build and the last one."


@options.with_session(*options.FOR_JOBS)
def run(
    session: options.Session,
    models: options.Models = None,
    builds: Annotated[list[str] | None, Option("--build", metavar="SPEC", help=_BUILD)] = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Run stored jobs again, on builds made anew.")
    ] = False,
    every: Annotated[int, Option("--every", metavar="N", min=1, help=_EVERY)] = 1,
    inherit: Annotated[bool, Option("--inherit", help=_INHERIT)] = False,
    as_json: options.Json = False,
) -> None:
    """Compile, run and check models on one or more builds.

    A job is one model on one build, with one pipeline and one target. zoowatch stores each job's
    result, and does not run a stored job again. With several builds, it also prints what changed
    from each build to the next. It exits with 0 even if it finds a regression, so in CI follow it
    with `diff`, or use `gate`. A regression's id in place of MODEL runs just that regression's
    jobs, by default on its own two builds.
    """
    from zoowatch.runners.cli.run_report import print_run

    chosen = options.selection(pipelines, targets, tags)
    run = session.run(models, builds, rerun=rerun, every=every, inherit=inherit, **chosen)
    if as_json:
        terminal.print_json(run.as_json())
    else:
        print_run(run, session, options.location_flags())
    configured = {*session.config.pipelines, *session.config.watch.pipelines}
    left_out = configured.difference(
        pipelines or ["default"], (job.pipeline for job in run.results)
    )
    if left_out:
        terminal.say(
            f"The config has pipelines that were not run: {listing(sorted(left_out))}. "
            "Name each with --pipeline."
        )
    options.finish(run.problems, run.exit_status)
