"""A new checkout that tells which of its files a build has opened or altered."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from zoowatch.runners.builds.git.checkouts import CheckoutPart, check_out
from zoowatch.runners.builds.git.commands import git
from zoowatch.runners.builds.git.submodules import GITLINK
from zoowatch.runners.builds.native.inputs import GIT_HEAD
from zoowatch.runners.builds.native.opened_files import EVERYTHING, watching


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed_at: int


class WatchedTree:
    def __init__(self, folder: Path, parts: list[CheckoutPart], tags: str) -> None:
        self.folder = folder
        check_out(folder, parts, tags)
        self._stamps = {path: self._stamp(path) for path in self._tracked(parts)}
        self._seen: set[str] = set()

    @contextmanager
    def watched(self) -> Iterator[None]:
        folders = {posixpath.dirname(path) for path in [*self._stamps, GIT_HEAD]}
        with watching(self.folder, folders, self._seen.add):
            yield

    def untouched(self) -> set[str]:
        """Returns the tracked files that the build has not written to, moved or linked."""
        return {path for path, stamp in self._stamps.items() if self._stamp(path) == stamp}

    def opened(self) -> list[str]:
        """Lists the tracked files that the build has used, or none if some may have been missed."""
        if EVERYTHING in self._seen:
            return []
        read = self._seen & {*self._stamps, GIT_HEAD}
        used = read | (self._stamps.keys() - self.untouched())
        if used:
            # Tools such as tar take an empty file without opening it.
            used.update(path for path, stamp in self._stamps.items() if stamp and not stamp.size)
        return sorted(used)

    def _tracked(self, parts: list[CheckoutPart]) -> Iterator[str]:
        for part in parts:
            for line in git(self.folder / part.path, "ls-files", "-z", "--stage").split("\0"):
                mode_and_id, _, path = line.partition("\t")
                if path and not mode_and_id.startswith(GITLINK):
                    yield posixpath.join(part.path, path)

    def _stamp(self, path: str) -> _Stamp | None:
        try:
            stat = os.lstat(f"{self.folder}/{path}")
        except OSError:
            return None
        return _Stamp(stat.st_ino, stat.st_size, stat.st_ctime_ns)
