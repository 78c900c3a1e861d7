"""Leaves the compiler's import to the tests, and yet makes it the build's compiler.

A conftest.py may set switches that the compiler reads as it is imported, and a project may turn
that import's warnings into errors. But pytest also puts the project's folders first on the path,
and one of them may hold another version of the compiler.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder


class _PinnedFinder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._path = list(sys.path)
        self._finders = list(sys.meta_path)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in self._finders:
            spec = finder.find_spec(name, self._path if finder is PathFinder else None)
            if spec:
                return spec
        return None


def pin_module(module: str) -> None:
    """Makes a later import of `module` find what an import would find now."""
    sys.meta_path.insert(0, _PinnedFinder(module.partition(".")[0]))
