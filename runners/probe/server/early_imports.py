"""Imports slow modules once for all jobs."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from contextlib import contextmanager
from typing import Iterator, Sequence

# What frames name as their file, though no module has it.
_NO_FILES = ("<frozen importlib._bootstrap>", "<frozen importlib._bootstrap_external>", "<ast>")


def import_ahead(names: Sequence[str]) -> None:
    """Import `names`. If one fails, a job that needs it gets that very error.

    A second try would fail in another way, on what the first has left behind.
    """
    failures = _Failures()
    for name in names:
        try:
            with _quick_stacks():
                importlib.import_module(name)
        except Exception as error:
            for frame, _ in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_name == "<module>":
                    failures.errors[frame.f_globals["__name__"]] = error
            if failures not in sys.meta_path:
                sys.meta_path.insert(0, failures)


@contextmanager
def _quick_stacks() -> Iterator[None]:
    """Spare `inspect.stack` its search through all modules for each frame that has no file.

    TVM looks at the stack for each kernel that it defines, and has a module with hundreds.
    """
    inspect.modulesbyfile.update(dict.fromkeys(_NO_FILES, ""))
    try:
        yield
    finally:
        for name in _NO_FILES:
            inspect.modulesbyfile.pop(name, None)


class _Failures:
    """A finder of modules that only raises, for those that have failed."""

    def __init__(self) -> None:
        self.errors: dict[str, Exception] = {}

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self.errors:
            raise self.errors[name]
