"""Tells whether many jobs may each end a copy of one pytest session.

A project that starts a server or makes a folder for its session takes it away at the end. That
would reach beyond the job's fork, so each of its tests needs a session that is started for it.
"""

from __future__ import annotations

import inspect
from typing import Any, Callable

import pytest

_HOOKS_AT_THE_END = ("pytest_runtestloop", "pytest_sessionfinish", "pytest_unconfigure")
_HARMLESS = ("_pytest.", "zoowatch_probe.")  # What these end lies in the process, or in our folder.


class SessionEnd:
    """A plugin that notes whose code runs at the end of the session."""

    def __init__(self) -> None:
        self._modules: set[str] = set()

    @property
    def is_repeatable(self) -> bool:
        return all(module.startswith(_HARMLESS) for module in self._modules)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        add_cleanup = early_config.add_cleanup

        def note_and_add(cleanup: Callable[[], object]) -> None:
            frame = inspect.currentframe()
            assert frame and frame.f_back
            self._modules.add(frame.f_back.f_globals["__name__"])
            add_cleanup(cleanup)

        early_config.add_cleanup = note_and_add

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: Any) -> None:
        for name in _HOOKS_AT_THE_END:
            for implementation in getattr(session.config.hook, name).get_hookimpls():
                self._modules.add(str(implementation.function.__module__))
