"""Real pytest, inside a build: to list tests, and to run one test or one file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

from zoowatch_probe.adapter import Missing, Skip
from zoowatch_probe.facts import Cause

# Output is the job's own, and nothing is written beside the tests.
_OPTIONS = ["-s", "-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]


class NoSuchTest(Skip):
    def __init__(self) -> None:
        super().__init__("This build has no such test.", cause=Cause.NO_SUCH_TEST)


class Tests:
    """The tests of a file or a folder. They can be run only while `collect` has not returned."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.trouble: dict[str, BaseException] = {}  # by file, why it gives no tests
        self.failure: BaseException | None = None  # before any file was read
        self._reports: list[tuple[Any, Any]] = []

    def collect(self, path: Path, then: Callable[[], object]) -> None:
        """Collect the tests under `path`, and `then` call that function, whatever went wrong."""
        called = []
        try:
            import pytest
        except ImportError as error:
            self.failure = Missing(f"The build has no pytest: {error}.")
        else:
            sys.dont_write_bytecode = True
            plugin = _plugin(pytest, self, lambda: called.append(then()))
            status = pytest.main([*_OPTIONS, str(path)], plugins=[plugin])
            self.failure = self.failure or Missing(
                f"pytest could not start, and exited with {int(status)}. The job's log says why."
            )
        if not called:
            then()

    def by_file(self) -> dict[str, list[str]]:
        """Return the tests' ids. A file that fails or is skipped as a whole has one empty id."""
        ids = {file: [""] for file in self.trouble}
        for item in self.items:
            ids.setdefault(str(item.fspath), []).append(_id_of(item))
        return ids

    def run(self, test: str | None) -> None:
        """Run the `test` with that id, and raise its own exception, or Skip.

        None runs all the tests. The empty id runs none, and so checks only their collection.
        """
        if self.failure:
            raise self.failure
        if self.trouble:
            raise next(iter(self.trouble.values()))
        items = [item for item in self.items if test in (None, _id_of(item))]
        if not items and test != "":
            raise NoSuchTest()
        skips = []
        for item, following in zip(items, [*items[1:], None]):
            if skip := self._run_item(item, following):
                skips.append(skip)
        if skips and len(skips) == len(items):
            raise skips[0]

    def _run_item(self, item: Any, following: Any) -> Skip | None:
        """Run `item`, and raise if it fails. Returns why it was skipped, if it was."""
        self._reports.clear()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        for report, raised in self._reports:
            if report.failed:
                raise raised.value if raised else RuntimeError(str(report.longrepr))
        for report, _ in self._reports:
            if report.skipped:
                return _skip_for(report)
        return None


def _id_of(item: Any) -> str:
    return str(item.nodeid).partition("::")[2]


def _skip_for(report: Any) -> Skip:
    if hasattr(report, "wasxfail"):
        return Skip(f"It is expected to fail, and does. {report.wasxfail}".strip())
    if isinstance(report.longrepr, tuple):
        return Skip(str(report.longrepr[-1]))
    return Skip(str(report.longrepr))


def _own_error(error: BaseException) -> BaseException:
    """Return what an import raised, where `error` is only pytest's wrapping of that."""
    is_wrapped = type(error).__module__.startswith("_pytest.")
    return error.__cause__ if is_wrapped and error.__cause__ else error


def _plugin(pytest: Any, tests: Tests, then: Callable[[], object]) -> object:
    wrapper = pytest.hookimpl(hookwrapper=True, tryfirst=True)

    class Plugin:
        @wrapper  # type: ignore[untyped-decorator]
        def pytest_load_initial_conftests(self) -> Any:
            outcome = yield
            if outcome.excinfo:
                tests.failure = _own_error(outcome.excinfo[1])

        @wrapper  # type: ignore[untyped-decorator]
        def pytest_make_collect_report(self, collector: Any) -> Any:
            outcome = yield
            report = outcome.get_result()
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            if report.skipped:
                tests.trouble[str(collector.fspath)] = _skip_for(report)
            elif report.failed:
                error = _own_error(raised.value) if raised else RuntimeError(str(report.longrepr))
                tests.trouble[str(collector.fspath)] = error

        @wrapper  # type: ignore[untyped-decorator]
        def pytest_runtest_makereport(self, call: Any) -> Any:
            outcome = yield
            tests._reports.append((outcome.get_result(), call.excinfo))

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_runtestloop(self, session: Any) -> bool:
            tests.items = list(session.items)
            then()
            return True

    return Plugin()
