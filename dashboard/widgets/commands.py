"""Commands to paste. They name the store and the config, so that they work in any folder."""

import shlex
from collections.abc import Sequence

from zoowatch.dashboard import address, markup, visit


def show(*commands: Sequence[str] | None, note: str = "") -> None:
    """Shows `commands` below their `note`, or nothing if all are None.

    Each is a list of arguments from zoo/reports/commands.py, which knows what works.
    """
    source = visit.current.get().source
    flags = ["--config", str(source.config)] if source.config else []
    flags += ["--store", str(source.named)]
    lines = [shlex.join([source.program, *words, *flags]) for words in commands if words]
    if lines and note:
        markup.show(markup.dim(note))
    if lines:
        markup.code("\n".join(lines))


def filter_flags(*names: str) -> list[str]:
    """Returns a command's flags for those of the filters `names` that are set."""
    flags = []
    for name in names:
        if value := address.given(name):
            flags += [f"--{name}", value]
    return flags
