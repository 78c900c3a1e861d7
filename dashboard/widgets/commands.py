"""Commands to paste. They name the store and the config, so that they work in any folder."""

import shlex
from collections.abc import Sequence

from zoowatch.dashboard import address, markup, visit


def show(*commands: Sequence[str], writes: bool = True) -> None:
    """Shows `commands`, each a list of arguments. `writes` says whether they change the store."""
    source = visit.current.get().source
    flags = []
    if source.config:
        flags += ["--config", str(source.config)]
    if writes and source.named.is_dir():  # An export cannot be written to.
        commands = (["import", str(source.named)], *commands)
    else:
        flags += ["--store", str(source.named)]
    markup.code("\n".join(shlex.join([source.program, *words, *flags]) for words in commands))


def filter_flags(*names: str) -> list[str]:
    """Returns a command's flags for those of the filters `names` that are set."""
    flags = []
    for name in names:
        if value := address.given(name):
            flags += [f"--{name}", value]
    return flags
