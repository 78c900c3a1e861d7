"""How long work tells the user of itself."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

_WORTH_SHOWING = 50  # steps

Progress = AbstractContextManager[Callable[[], None]]


class Reporter(Protocol):
    def say(self, text: str) -> None: ...

    def progress(self, title: str, total: int) -> Progress:
        """Gives the function to call as each step ends."""


class LogReporter:
    def say(self, text: str) -> None:
        logging.getLogger("zoowatch").info(text)

    def progress(self, title: str, total: int) -> Progress:
        self.say(f"{title}: {total:,} to do")
        return nullcontext(lambda: None)


@dataclass(frozen=True)
class BriefReporter:
    """For a search, whose many short sweeps would bury its steps."""

    full: Reporter

    def say(self, text: str) -> None:
        self.full.say(text)

    def progress(self, title: str, total: int) -> Progress:
        is_long = total >= _WORTH_SHOWING
        return self.full.progress(title, total) if is_long else nullcontext(lambda: None)
