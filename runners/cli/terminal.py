"""Printing. Results go to standard output, and progress and complaints to standard error."""

import json
import math
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from zoowatch.zoo.records.outcomes import RANK, SYMBOL, Outcome
from zoowatch.zoo.support.words import first_line

LOG_LINES = 20
_JSON = json.JSONEncoder(indent=2, default=str)
_QUIET_SECONDS = 15  # between progress lines, where there is no terminal for a bar
_STYLE_BY_RANK = {0: "green", 1: "yellow", 2: "yellow", 3: "red", 4: "bold red"}


def _console(stderr: bool) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    # Names and diagnostics are not ours, so nothing in them is markup. Pipes get whole lines.
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        width=None if is_terminal else 10_000,
    )


out = _console(stderr=False)
err = _console(stderr=True)


def plain(text: str) -> str:
    """Return `text` without the control characters that could redraw a terminal."""
    return re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text)


def say(text: str) -> None:
    err.print(plain(text))


def complain(message: str, log: str | None = None) -> None:
    err.print(Text.assemble(("error: ", "bold red"), plain(message)))
    if log:
        err.print(indented("\n".join(log.strip().splitlines()[-LOG_LINES:])), style="dim")


def indented(text: str, depth: int = 4) -> str:
    return "\n".join(" " * depth + line for line in plain(text).splitlines())


def headline(message: str | None, longest: int = 200) -> str:
    return first_line(plain(message or ""), longest)


def outcome_text(outcome: Outcome) -> Text:
    style = _STYLE_BY_RANK[RANK[outcome]] if outcome in RANK else ""
    return Text(f"{SYMBOL[outcome]} {outcome}", style=style)


def table(*columns: str, numeric: tuple[str, ...] = ()) -> Table:
    """Make an empty table with these `columns`, of which the `numeric` ones align to the right."""
    empty = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        empty.add_column(name, justify="right" if name in numeric else "left", overflow="fold")
    return empty


def command_line(*words: str) -> str:
    """Return a command to paste. It names this zoowatch by its path, if that is not on the PATH."""
    program = Path(sys.argv[0])
    if program.name != "zoowatch" or shutil.which("zoowatch") == str(program.absolute()):
        program = Path("zoowatch")
    elif program.is_relative_to(Path.cwd()):
        program = program.relative_to(Path.cwd())
    return shlex.join([str(program), *words])


def print_json(document: object) -> None:
    """Print `document` piece by piece, as a large run's whole text would take hundreds of MB."""
    sys.stdout.writelines(_JSON.iterencode(_jsonable(document)))
    print()


def json_text(document: object) -> str:
    return _JSON.encode(_jsonable(document))


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return value


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call for each of `total` steps.

    A terminal shows a bar with the time left, and a log gets a line now and then.
    """
    columns = [
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
    ]
    shown = err.is_terminal
    bar = bars.Progress(
        *columns, console=err, transient=True, disable=not shown, speed_estimate_period=300
    )
    bar.add_task(title, total=total)
    (task,) = bar.tasks
    began = reported = time.monotonic()

    def advance() -> None:
        nonlocal reported
        bar.advance(task.id)
        if not shown and time.monotonic() - reported > _QUIET_SECONDS and task.time_remaining:
            reported = time.monotonic()
            say(f"{title}: {task.completed:,.0f} of {total:,}, {task.time_remaining:.0f} s left")

    if shown:
        with bar:
            yield advance
    else:
        say(f"{title}: {total:,} to do")
        yield advance
    say(f"{title}: {total:,} done in {time.monotonic() - began:.0f} s")
