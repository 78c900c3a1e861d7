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
    """Those of a file or a folder. They can be run only while `collect` has not returned."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.trouble: dict[str, BaseException] = {}  # by file, why it gives no tests
        self.failure: BaseException | None = None  # before any file was read
        self._reports: list[tuple[Any, Any]] = []

    def collect(self, path: Path, then: Callable[[], object]) -> None:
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
        """A file that fails or is skipped as a whole has the one test ""."""
        found = {file: [""] for file in self.trouble}
        for item in self.items:
            found.setdefault(str(item.fspath), []).append(_id_of(item))
        return found

    def run(self, test: str | None) -> None:
        """Raises the test's own exception, or Skip. With None, of all; "" only collects."""
        if early := self.failure or next(iter(self.trouble.values()), None):
            raise early
        items = [each for each in self.items if test in (None, _id_of(each))]
        if not items and test != "":
            raise NoSuchTest()
        skips = []
        for item, following in zip(items, [*items[1:], None]):
            self._reports.clear()
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            for report, raised in self._reports:
                if report.failed:
                    raise raised.value if raised else RuntimeError(str(report.longrepr))
            skips += [_skip_for(report) for report, _ in self._reports if report.skipped][:1]
        if skips and len(skips) == len(items):
            raise skips[0]


def _id_of(item: Any) -> str:
    return str(item.nodeid).partition("::")[2]


def _skip_for(report: Any) -> Skip:
    if hasattr(report, "wasxfail"):
        return Skip(f"It is expected to fail, and does. {report.wasxfail}".strip())
    return Skip(str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr))


def _own_error(error: BaseException) -> BaseException:
    """pytest wraps what an import raises."""
    is_wrapped = type(error).__module__.startswith("_pytest.")
    return error.__cause__ if is_wrapped and error.__cause__ else error


def _plugin(pytest: Any, tests: Tests, then: Callable[[], object]) -> object:
    wrapper = pytest.hookimpl(hookwrapper=True, tryfirst=True)

    class Plugin:
        @wrapper  # type: ignore[untyped-decorator]
        def pytest_load_initial_conftests(self) -> Any:
            if raised := (yield).excinfo:
                tests.failure = _own_error(raised[1])

        @wrapper  # type: ignore[untyped-decorator]
        def pytest_make_collect_report(self, collector: Any) -> Any:
            report = (yield).get_result()
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            if report.skipped:
                tests.trouble[str(collector.fspath)] = _skip_for(report)
            elif report.failed:
                error = _own_error(raised.value) if raised else RuntimeError(str(report.longrepr))
                tests.trouble[str(collector.fspath)] = error

        @wrapper  # type: ignore[untyped-decorator]
        def pytest_runtest_makereport(self, call: Any) -> Any:
            tests._reports.append(((yield).get_result(), call.excinfo))

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_runtestloop(self, session: Any) -> bool:
            tests.items = list(session.items)
            then()
            return True

    return Plugin()
