"""zoowatch watch"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit
from zoo.errors import UserError

if TYPE_CHECKING:
    from runners.watch.rounds import Watcher

_AGAIN_SECONDS = 60  # before a round that was killed is caught up


def watch(
    models: options.ModelsArgument = None,
    follow: Annotated[
        str | None,
        typer.Option(
            "--follow", "--build", metavar="SPEC", help="acme@git:main, or tvm@latest for releases."
        ),
    ] = None,
    cron: Annotated[
        str | None,
        typer.Option("--cron", metavar="EXPRESSION", help='Such as "30 2 * * *", in local time.'),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="One round, for another scheduler.")] = False,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="SPEC", help="What the first round compares with."),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option("--budget", metavar="TIME", help="For a round's jobs, such as 90m."),
    ] = None,
    reduce: Annotated[
        bool, typer.Option("--reduce", help="Make a bundle for each new regression.")
    ] = False,
    pipelines: options.PipelinesOption = None,
    targets: options.TargetsOption = None,
    tags: options.TagsOption = None,
    confirm: options.ConfirmOption = None,
    address: options.AddressOption = None,
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Follow a branch or a package: run the zoo, bisect what is new, and report it."""
    from runners.sweep.workspace import Workspace
    from runners.watch.rounds import LATEST, Watcher, watched_jobs

    workspace = Workspace(*options.locate(config, store), terminal, cpus, address, confirm=confirm)
    settings = workspace.config.watch
    follow = follow or settings.follow
    if not follow:
        raise UserError(
            "Say what to watch: --follow acme@git:main or tvm@latest, or `follow` in [watch]."
        )
    watcher = Watcher(
        workspace,
        follow if "@" in follow else f"{follow}@{LATEST}",
        watched_jobs(workspace.config, models, pipelines, targets, tags),
        options.seconds("--budget", budget) if budget else settings.budget,
        reduce or settings.reduce,
    )
    if once:
        raise typer.Exit(_one_round(watcher, since, as_json))
    if not (cron or settings.cron):
        raise UserError('Say when: --cron "30 2 * * *", `cron` in [watch], or --once.')
    _on_schedule(watcher, cron or settings.cron or "")


def _one_round(watcher: "Watcher", since: str | None, as_json: bool) -> Exit:
    from filelock import FileLock, Timeout

    from runners.cli.run_report import complain_about
    from runners.watch.webhooks import webhooks_of
    from zoo.reports.markdown import as_markdown

    workspace = watcher.workspace
    webhooks = webhooks_of(workspace.config)
    try:
        with FileLock(f"{workspace.store.path}.round", blocking=False):
            with workspace.sweeping(terminal.Briefly()) as sweeper:
                played = watcher.play(sweeper, since, webhooks)
            if as_json:
                terminal.print_json(played.report.as_json() | {"state": played.round.state})
            else:
                print(terminal.plain(as_markdown(played.report)))
            sys.stdout.flush()
            watcher.conclude(played)
    except Timeout:
        terminal.complain("Another round is running on this store. The next one will catch up.")
        return Exit.NO_VERDICT
    complain_about(played.selection, [])
    for failure in played.undelivered:
        terminal.complain(failure)
    return Exit.of(played.report.verdict, played.selection.mistakes)


def _on_schedule(watcher: "Watcher", cron: str) -> None:
    """Each round is a process of its own, so it reads the config anew and cannot end the watch."""
    import os
    import subprocess
    import time
    from datetime import datetime

    from runners.probe.lifetime import die_with
    from runners.watch.schedule import keep_schedule, next_time

    next_time(cron, datetime.now())
    rounds, parent = watcher.rounds(), os.getpid()
    played: list[int] = []

    def play() -> None:
        command = [sys.executable, "-P", "-m", "runners.cli", *sys.argv[1:], "--once"]
        code = subprocess.call(command, preexec_fn=lambda: die_with(parent))
        if code < 0 or code > 128:
            terminal.say(f"The round was killed. It is caught up in {_AGAIN_SECONDS} s.")
            time.sleep(_AGAIN_SECONDS)
            code = subprocess.call(command, preexec_fn=lambda: die_with(parent))
        if code == Exit.BAD_INPUT and not played:  # Later, someone may be editing the config.
            raise typer.Exit(code)
        played.append(code)

    finished = bool(rounds and rounds[-1].state)
    last_start = datetime.fromtimestamp(rounds[-1].started_at / 1e6) if finished else None
    keep_schedule(cron, last_start, play, terminal.say)
