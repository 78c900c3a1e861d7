"""The two plugins through which pytest is steered and heard.

None of pytest's own plugins is turned off, so a project's settings and fixtures all stay valid.
"""

from __future__ import annotations

import argparse
import os
import unittest
from pathlib import Path
from typing import Any, Callable, Generator

import pytest

from zoowatch_probe.adapter import Skip
from zoowatch_probe.job.pytests.failures import PytestFailure, SkippedTest
from zoowatch_probe.job.pytests.session_end import SessionEnd

# A wrapper of the old kind, which every pytest understands.
_Wrapper = Generator[None, Any, None]

# These options of pytest-xdist and pytest-cov change no verdict, so a build needs neither plugin.
_IDLE_WITH_VALUE = [
    *("-n", "--numprocesses", "--maxprocesses", "--max-worker-restart", "--maxschedchunk"),
    *("--dist", "--cov", "--cov-report", "--cov-config", "--cov-fail-under", "--cov-context"),
    "--cov-precision",
]
_IDLE_SWITCHES = [
    *("--loadscope-reorder", "--no-loadscope-reorder"),
    *("--no-cov", "--no-cov-on-fail", "--cov-append", "--cov-branch", "--cov-reset"),
]
_IDLE_MARKERS = ["xdist_group", "no_cover"]

# For a script, the probe has imported the compiler before pytest starts. That is our doing.
_ALREADY_IMPORTED = "ignore:Module already imported:pytest.PytestAssertRewriteWarning"


def run_pytest(
    path: Path, cache: Path, temporary: Path, observer: Observer, then: Callable[[], None]
) -> BaseException | None:
    """Have pytest collect `path`, and call `then` once: in place of its tests, or at its end.

    Returns why pytest has failed, if it has.
    """
    steering = _Steering(path, temporary, then)
    arguments = ["-o", f"cache_dir={cache}", "-W", _ALREADY_IMPORTED, str(path)]
    failure: BaseException | None = None
    try:
        status = pytest.main(arguments, plugins=[steering, observer, observer.session_end])
    except BaseException as error:
        failure = error
    else:
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            failure = PytestFailure(f"pytest exited with status {int(status)}.")
    if steering.raised:
        raise steering.raised
    if not steering.has_called:
        observer.stop(failure or PytestFailure("pytest ended before it ran a test."))
        then()
    return failure


class _Steering:
    """Overrules the settings that say how a whole session runs, as a job is one test of it."""

    def __init__(self, path: Path, temporary: Path, then: Callable[[], None]) -> None:
        self.has_called = False
        self.raised: BaseException | None = None
        self._path = path
        self._then = then
        self._options = {
            "capture": "no",  # Output is the job's own, and must outlast a crash.
            "verbose": -1,
            "tbstyle": "short",
            "maxfail": 0,
            "lf": False,
            "usepdb": False,
            "trace": False,
            "numprocesses": 0,
            "cov_source": [],
            "basetemp": str(temporary),
            "log_file": os.devnull,
            "xmlpath": None,
            "pastebin": None,
        }

    def pytest_addoption(self, parser: Any) -> None:
        # Our override must be valid where the project has `-p no:cacheprovider`.
        parser.addini("cache_dir", "The folder of pytest's cache.")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> _Wrapper:
        idle = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        idle.add_argument(*_IDLE_WITH_VALUE, nargs="?")
        idle.add_argument(*_IDLE_SWITCHES, action="store_true")
        _, args[:] = idle.parse_known_args(args)
        vars(early_config.known_args_namespace).update(self._options)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> _Wrapper:
        vars(config.option).update(self._options)
        config.args = [str(self._path)]  # `addopts` may name more.
        for marker in _IDLE_MARKERS:
            config.addinivalue_line("markers", marker)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self.has_called = True
        session.testsfailed = 0  # A class that does not load is another job's failure.
        try:
            self._then()
        except BaseException as error:  # pytest would take it for a fault of its own.
            self.raised = error
        return True


class Observer:
    """Notes what pytest collects and reports, with the exception behind each failure."""

    def __init__(self) -> None:
        self.config: Any = None
        self.collected: list[Any] = []  # in the order of their files, and before any is deselected
        self.selected: list[Any] = []
        self.unloaded: list[tuple[Any, BaseException]] = []  # collectors, each with its reason
        self.stopped_by: BaseException | None = None  # what ended the whole session
        self.session_end = SessionEnd()
        self._collectors: list[tuple[Any, Any]] = []  # each with its report
        self._reports: list[Any] = []
        self._raised: list[tuple[Any, BaseException]] = []  # by report

    def stop(self, error: BaseException) -> None:
        """Note that `error` ended the session, unless an earlier one did."""
        error = _own_error(error)
        if isinstance(error, (pytest.skip.Exception, unittest.SkipTest)):  # in a conftest.py
            error = SkippedTest(f"Skipped: {error}")
        self.stopped_by = self.stopped_by or error

    def run(self, item: Any, following: Any) -> Skip | None:
        """Run `item`, and raise if it fails. Returns why it was skipped, if it was."""
        self._reports.clear()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        for report in self._reports:
            if report.failed:
                raise self._error_of(report)
        # The last report of a phase is the test's own. Those before are of subtests or reruns.
        phases = {report.when: report for report in self._reports}
        deciding = phases.get("call") or phases.get("setup")
        if deciding and deciding.skipped:
            return _skip_for(deciding)
        if "call" not in phases:
            return SkippedTest("pytest did not run it.")
        return None

    def _error_of(self, report: Any) -> BaseException:
        for failed, error in self._raised:
            if failed is report:
                return error
        return PytestFailure(str(report.longrepr))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        self.config = early_config

    # Innermost, as in pytest 7 a wrapper that raises keeps those around it from ending.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_cmdline_parse(self) -> _Wrapper:
        outcome = yield
        if outcome.excinfo:
            self.stop(outcome.excinfo[1])

    pytest_cmdline_main = pytest_cmdline_parse
    pytest_collection = pytest_cmdline_parse

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.stop(excinfo.value)

    pytest_keyboard_interrupt = pytest_internalerror  # also for `pytest.exit`

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> _Wrapper:
        outcome = yield
        if not outcome.excinfo:
            self._collectors.append((collector, outcome.get_result()))

    def pytest_itemcollected(self, item: Any) -> None:
        self.collected.append(item)

    def pytest_collection_finish(self, session: Any) -> None:
        self.selected = list(session.items)
        for collector, report in self._collectors:
            if report.skipped:
                self.unloaded.append((collector, _skip_for(report)))
            elif report.failed:
                self.unloaded.append((collector, _own_error(self._error_of(report))))

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        self._raised.append((report, call.excinfo.value))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)


def _skip_for(report: Any) -> Skip:
    if hasattr(report, "wasxfail"):
        return SkippedTest(f"It is expected to fail, and does. {report.wasxfail}".strip())
    if isinstance(report.longrepr, tuple):
        return SkippedTest(str(report.longrepr[-1]))
    return SkippedTest(str(report.longrepr))


def _own_error(error: BaseException) -> BaseException:
    """Return what an import raised, where `error` is only pytest's wrapping of that."""
    cause = error.__cause__
    if cause and _is_pytests(error) and not _is_pytests(cause):
        return cause
    return error


def _is_pytests(error: BaseException) -> bool:
    return type(error).__module__.startswith("_pytest.")
