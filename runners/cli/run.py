"""zoowatch run"""

from typing import Annotated

from typer import Option

from runners.cli import options, terminal
from zoo.words import listing

_BUILD = (
    "tvm@0.26.0, tvm@git:REV, a range such as tvm@0.25.0..0.27.0 or tvm@git:A..B, or "
    "tvm@installed, the default. Repeatable."
)
_INHERIT = "Keep an earlier commit's result where no edit reaches the job."


@options.with_session(*options.FOR_JOBS)
def run(
    session: options.Session,
    models: options.Models = None,
    builds: Annotated[list[str] | None, Option("--build", metavar="SPEC", help=_BUILD)] = None,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Run known jobs again, and retry failed builds.")
    ] = False,
    every: Annotated[
        int, Option("--every", metavar="N", min=1, help="Of a range, every Nth and the last.")
    ] = 1,
    inherit: Annotated[bool, Option("--inherit", help=_INHERIT)] = False,
    as_json: options.Json = False,
) -> None:
    """Compile, run and check models on builds. Jobs already known are not run again."""
    from runners.cli.run_report import print_run

    chosen, config = options.selection(pipelines, targets, tags), session.config
    run = session.run(models, builds, rerun=rerun, every=every, inherit=inherit, **chosen)
    if as_json:
        terminal.print_json(run.as_json())
    else:
        print_run(run, session, options.location_flags())
    if left_out := {*config.pipelines, *config.watch.pipelines} - {*(pipelines or ["default"])}:
        terminal.say(
            f"The config has pipelines that were not run: {listing(sorted(left_out))}. "
            "Name each with --pipeline."
        )
    options.finish(run.problems, run.exit_status)
