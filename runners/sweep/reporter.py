"""Tells the user how long work is getting on."""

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
        """Shows the progress of `total` steps. Its block gets a function to call as each ends."""


class LogReporter:
    def say(self, text: str) -> None:
        logging.getLogger("zoowatch").info(text)

    def progress(self, title: str, total: int) -> Progress:
        self.say(f"{title}: {total:,} to do")
        return nullcontext(lambda: None)


@dataclass(frozen=True)
class BriefReporter:
    """Shows no progress for short sweeps, which in a search would bury its steps."""

    full: Reporter

    def say(self, text: str) -> None:
        self.full.say(text)

    def progress(self, title: str, total: int) -> Progress:
        if total < _WORTH_SHOWING:
            return nullcontext(lambda: None)
        return self.full.progress(title, total)
