"""zoowatch watch"""

import os
import subprocess
import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.runners.cli.report import write_report
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.support.errors import UserError

if TYPE_CHECKING:
    from zoowatch.runners.watch.rounds import Watcher
    from zoowatch.zoo.reports.report_results import ReportResult

_AGAIN_SECONDS = 60  # before a round that was killed is caught up


@options.with_session(*options.FOR_JOBS)
def watch(
    session: options.Session,
    models: options.Models = None,
    follow: Annotated[
        str | None,
        Option(
            "--follow",
            "--build",
            metavar="SPEC",
            help="A branch such as acme@git:main, or tvm@latest for a package's releases.",
        ),
    ] = None,
    cron: Annotated[
        str | None,
        Option(
            "--cron",
            metavar="EXPRESSION",
            help='When to run a round, in local time, such as "30 2 * * *".',
        ),
    ] = None,
    once: Annotated[
        bool, Option("--once", help="Run one round and exit, as under cron or CI.")
    ] = False,
    since: Annotated[
        str | None,
        Option("--since", metavar="SPEC", help="The build that the first round compares with."),
    ] = None,
    budget: Annotated[
        str | None,
        Option("--budget", metavar="TIME", help="How long a round may run jobs, such as 90m."),
    ] = None,
    explore: Annotated[
        str | None,
        Option(
            "--explore",
            metavar="TIME",
            help="How long a round tries newly generated models, such as 20m.",
        ),
    ] = None,
    reduce: Annotated[
        bool, Option("--reduce", help="Write a bug report for each new regression.")
    ] = False,
    pipelines: options.Pipelines = None,
    targets: options.Targets = None,
    tags: options.Tags = None,
    github: options.GitHub = None,
    as_json: options.Json = False,
) -> None:
    """Follow a branch or a package, and report each new regression once.

    In each round, zoowatch runs the zoo on the newest commit or release, compares it with the last
    round, bisects what is new, and reports it. Options that you leave out come from [watch] in the
    config.
    """
    from zoowatch.runners.api.checking import watcher_for
    from zoowatch.runners.sweep.plan import JobSelection
    from zoowatch.runners.watch.github.pulls import github_for

    def publish(result: "ReportResult") -> None:
        write_report(result, None, None, as_json)
        sys.stdout.flush()

    if once:
        result = session.watch(
            models,
            follow=follow,
            since=since,
            budget=budget,
            explore=explore,
            reduce=reduce,
            github=github,
            publish=publish,
            **options.selection(pipelines, targets, tags),
        )
        options.finish(result.problems, result.exit_status)
    github_for(session.config.github, os.environ, github)  # A mistake shows now, and not at night.
    with session.workspace() as workspace:
        watcher = watcher_for(workspace, JobSelection(), follow, budget, explore=explore)
    cron = cron or session.config.watch.cron
    if not cron:
        raise UserError(
            '`watch` needs a schedule. Give --cron "30 2 * * *", or set `cron` in [watch]. To run '
            "one round now, add --once."
        )
    _on_schedule(watcher, cron)


def _on_schedule(watcher: "Watcher", cron: str) -> None:
    """Run a round at each time of `cron`.

    Each round is a process of its own, so it reads the config anew and cannot end the watch.
    """
    from zoowatch.runners.watch.schedule import keep_schedule, next_time
    from zoowatch_probe.server.lifetime import die_with

    next_time(cron, datetime.now())  # It refuses an invalid expression.
    command = [sys.executable, "-P", "-m", "zoowatch.runners.cli", *sys.argv[1:], "--once"]
    parent = os.getpid()
    is_first_round = True

    def run_command() -> int:
        return subprocess.call(command, preexec_fn=lambda: die_with(parent))

    def run_round() -> None:
        nonlocal is_first_round
        status = run_command()
        if status < 0 or status > 128:
            terminal.say(f"The round was killed. zoowatch resumes it in {_AGAIN_SECONDS} s.")
            time.sleep(_AGAIN_SECONDS)
            status = run_command()
        if status == Exit.BAD_INPUT and is_first_round:  # Later, someone may be editing the config.
            raise typer.Exit(status)
        is_first_round = False

    rounds = watcher.rounds()
    last_start = None
    if rounds and rounds[-1].state:
        last_start = datetime.fromtimestamp(rounds[-1].started_at / 1e6)
    keep_schedule(cron, last_start, run_round, terminal.say)
