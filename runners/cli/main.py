"""The zoowatch command. Each command imports what it needs only when it runs."""

import gc
import logging
import os
import signal
import sys
import traceback
from importlib import metadata
from typing import Annotated

import typer

from zoowatch.runners.cli import options, terminal
from zoowatch.runners.cli.commands import COMMANDS, GroupedHelp
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.support.errors import Untestable, UserError

app = typer.Typer(
    cls=GroupedHelp,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`zoowatch COMMAND --help` explains a command, with an example.\n\n"
    "Exit status: 0 done; 1 regressions found; 2 bad usage or input; 3 no verdict. "
    "`run` exits with 0 even if it finds a regression, so in CI use `diff` or `gate`.",
)
for command in COMMANDS:
    # \b keeps the lines of a paragraph as they are.
    example = f"\b\nExample:\n  zoowatch {command.example}"
    app.command(command.name, epilog=example)(command.function)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"zoowatch {metadata.version('zoowatch')}")
        raise typer.Exit


@app.callback()
def zoowatch(
    config: options.Config = None,
    store: options.Store = None,
    verbose: options.Verbose = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Compile a model zoo on many revisions of a compiler, and find what broke in which pass."""
    options.anywhere.update(config=config, store=store, verbose=verbose)


class _NoPandas:
    """Hides pandas. Arrow and DuckDB spend 0.3 s on importing it, just to check a list's type."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    """Speed up this process. A `Session` does not call this, as its process is the user's."""
    sys.meta_path.insert(0, _NoPandas())
    # A large run holds millions of objects, and makes next to no cycles.
    gc.set_threshold(50_000)


def main() -> None:
    tune_process()
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # A second one ends us at once, which is safe too.
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        app()
    except BaseException as error:
        if received:  # Ray, DuckDB and Typer each turn an interrupt into something else.
            terminal.say("Stopped. Finished results are kept, and the same command resumes.")
            # Threads may be waiting on children; those die with this process.
            os._exit(128 + received[0])
        if not isinstance(error, Exception):
            raise
        sys.exit(_explain(error))


def _explain(error: Exception) -> Exit:
    """Tell the user about `error`, and return the exit status for it."""
    if isinstance(error, UserError):
        terminal.complain(str(error))
        return Exit.BAD_INPUT
    if isinstance(error, Untestable):
        terminal.complain(error.message, error.log)
    elif isinstance(error, OSError):  # Such as a full disk.
        logging.getLogger("zoowatch").debug("Where it was raised:", exc_info=error)
        terminal.complain(f"{error}. Finished results are kept.")
    else:
        traceback.print_exception(error)
        terminal.complain("This is a bug in zoowatch. Finished results are kept.")
    # Python's own status, 1, would tell a gate that regressions were found.
    return Exit.NO_VERDICT
