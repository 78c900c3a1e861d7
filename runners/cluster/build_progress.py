"""Tells the user where a native build's log is, and now and then how far the build has come."""

import contextlib
import time
from collections.abc import Callable

from zoowatch.runners.builds.native.native_build import log_of
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.host.processes import tail_of
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.cache import cache_folder
from zoowatch.zoo.support.words import duration, first_line

# The pause between lines doubles, so that a build of an hour does not fill the screen.
FIRST_PAUSE = 10.0  # seconds
_LONGEST_PAUSE = 120.0


class BuildProgress:
    def __init__(self, source: CommitSource, is_remote: bool, say: Callable[[str], None]) -> None:
        self._label = abbreviate(source.label)
        self._log = log_of(source.tree_key)
        self._is_remote = is_remote
        self._say = say
        self._began = self._shown_at = time.time()
        self._pause = FIRST_PAUSE

    def announce(self) -> None:
        place = str(self._log)
        if self._is_remote:
            place = f"{self._log.relative_to(cache_folder())} in its node's cache"
        self._say(f"Building {self._label}. The log is {place}")

    def show(self, node: str) -> None:
        """Say how far the build on `node` has come, unless that was said a short while ago."""
        now = time.time()
        if now < self._shown_at + self._pause:
            return
        self._shown_at = now
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        news = f"on node {node[:8]}" if self._is_remote else self._last_line()
        self._say(f"  Still building {self._label} after {duration(now - self._began)}: {news}")

    def _last_line(self) -> str:
        with contextlib.suppress(FileNotFoundError, IndexError), self._log.open("rb") as log:
            if self._log.stat().st_mtime >= self._began:  # Until then, it is an earlier build's.
                return first_line(tail_of(log).strip().splitlines()[-1], 120)
        return "preparing the checkout and its packages"
