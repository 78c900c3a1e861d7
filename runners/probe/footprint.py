"""Which Python files of a commit's checkout a job imports or opens."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from typing import Any, Callable

from .protocol import Event, File, FilesRead

EVERYTHING = "*"  # We cannot see what another program reads.
_SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.system")
# Python's own library and NumPy ask these about the machine.
_HARMLESS = ("uname", "ldconfig", "lscpu")


class Footprint:
    """Made before the compiler is imported. A forked job starts with all that its parent read."""

    def __init__(self, checkout: File) -> None:
        self._root = os.path.join(os.path.realpath(checkout), "")  # noqa: PTH118
        self._files: set[str] = set()
        self._report: Callable[[Event], None] = lambda _: None
        for module in list(sys.modules.values()):  # Such as a sitecustomize.
            self._opened(getattr(module, "__file__", None))
        sys.addaudithook(self._audit)

    def report_to(self, send: Callable[[Event], None]) -> None:
        """From now on each file is reported at once, so that a crash hides none."""
        self._report = send
        send(FilesRead(sorted(self._files)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._opened(arguments[0])
        elif event in _SPAWNS and str(arguments[0]).rpartition("/")[2] not in _HARMLESS:
            self._add(EVERYTHING)

    def _opened(self, file: Any) -> None:
        if not isinstance(file, (str, bytes, os.PathLike)):
            return
        # An error here would become the compiler's.
        with contextlib.suppress(ValueError, OSError):
            path = os.fsdecode(file)
            if path.endswith(".pyc"):
                path = importlib.util.source_from_cache(path)
            path = os.path.realpath(path)
            if path.endswith(".py") and path.startswith(self._root):
                self._add(path[len(self._root) :])

    def _add(self, name: str) -> None:
        if name not in self._files:
            self._files.add(name)
            self._report(FilesRead([name]))
