"""Tells the user what is being built and where its log is, and now and then how far it has come."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from zoowatch.runners.builds.logs import log_path
from zoowatch.runners.builds.packages.folder_packages import FolderPackage
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.host.processes import tail_of
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.cache import cache_folder
from zoowatch.zoo.support.words import duration, first_line

# The pause between lines doubles, so that a build of an hour does not fill the screen.
FIRST_PAUSE = 10.0  # seconds
_LONGEST_PAUSE = 120.0


class _Step(NamedTuple):
    title: str
    log: Path
    package: FolderPackage | None = None


class BuildProgress:
    """Follows one task, which builds a commit's packages, and then, if `is_native`, the commit."""

    def __init__(
        self, source: CommitSource, is_remote: bool, say: Callable[[str], None], is_native: bool
    ) -> None:
        self._label = abbreviate(source.label)
        self._steps = []
        for package in source.folders:
            if not package.is_built:
                title = f"the package {package.name} of {self._label}"
                self._steps.append(_Step(title, log_path(package.tree_key), package))
        if is_native:
            self._steps.append(_Step(self._label, log_path(source.tree_key)))
        self._is_remote = is_remote
        self._say = say
        self._began = self._shown_at = time.monotonic()
        self._pause = FIRST_PAUSE
        self._last_written: dict[Path, int] = {}  # by an earlier build

    def announce(self) -> None:
        for step in self._steps:
            if self._is_remote:
                place = f"{step.log.relative_to(cache_folder())} in its node's cache"
                unless = ", unless its node has it" if step.package else ""
                self._say(f"Building {step.title}{unless}. The log is {place}")
            else:
                step.log.touch()
                self._last_written[step.log] = step.log.stat().st_mtime_ns
                self._say(f"Building {step.title}. The log is {step.log}")

    def show(self, node: str) -> None:
        """Say how far the task on `node` has come, unless that was said a short while ago."""
        now = time.monotonic()
        if now < self._shown_at + self._pause:
            return
        self._shown_at = now
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        elapsed = duration(now - self._began)
        left = [step for step in self._steps if not (step.package and step.package.is_built)]
        if not left:
            self._say(f"  Still preparing {self._label} after {elapsed}.")
        elif self._is_remote:
            self._say(f"  Still building {self._label} after {elapsed}: on node {node[:8]}")
        else:
            self._say(
                f"  Still building {left[0].title} after {elapsed}: {self._news(left[0].log)}"
            )

    def _news(self, log: Path) -> str:
        """Return the last line of `log`, once this task has written one."""
        if log.stat().st_mtime_ns != self._last_written[log]:
            with log.open("rb") as file:
                if lines := tail_of(file).strip().splitlines():
                    return first_line(lines[-1], 120)
        return "getting ready"
