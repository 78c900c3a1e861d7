"""Has pytest collect a file or a folder, and then run the tests that are asked for."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from zoowatch_probe.adapter import Missing, Skip
from zoowatch_probe.job.pytests.failures import NoSuchTest, PytestFailure, failure_of_session
from zoowatch_probe.job.pytests.ids import id_of, path_of, steady_ids

if TYPE_CHECKING:
    from zoowatch_probe.job.pytests.plugins import Observer

# What pytest writes goes to the probe's own folder, and never beside the tests.
_SCRATCH = Path("pytest").absolute()
_CACHE = _SCRATCH / "cache"
_CACHE_AS_COLLECTED = _SCRATCH / "collected"


class Obstacle(NamedTuple):
    """What keeps pytest from collecting the tests of a folder, a file or a class."""

    path: Path
    id: str  # a class's; otherwise empty
    error: BaseException  # a Skip, if they are skipped


class Tests:
    """The tests of a file or a folder. They can be run only while `collect` has not returned."""

    def __init__(self, checkout: Path | None = None) -> None:
        self.items: dict[Any, str] = {}  # pytest's items, each with its id
        self.obstacles: list[Obstacle] = []
        self.config: Any = None  # pytest's, if it got as far as to read its settings
        self.is_shareable = True  # Whether forks may each run a test, and end the session.
        self.failure_at_the_end: PytestFailure | None = None  # once `collect` has returned
        self._checkout = checkout
        self._observer: Observer | None = None
        self._has_begun = False  # Otherwise the session was stopped, which is an obstacle.

    def collect(self, path: Path, folder: Path, then: Callable[[], object]) -> None:
        """Collect the tests under `path`, and `then` call that function, whatever went wrong.

        `folder` is the top of their project, and must be the current folder.
        """
        try:
            from zoowatch_probe.job.pytests.plugins import Observer, run_pytest
        except ImportError as error:
            self.obstacles = [Obstacle(path, "", Missing(f"The build has no pytest: {error}."))]
            then()
            return

        sys.dont_write_bytecode = True
        shutil.rmtree(_SCRATCH, ignore_errors=True)
        _CACHE.mkdir(parents=True)
        projects = [folder, self._checkout or folder]
        import_path = list(sys.path)  # The tests may add to it.
        observer = self._observer = Observer()

        def take_collection() -> None:
            self.config = observer.config
            self.is_shareable = observer.session_end.is_repeatable
            for collector, error in observer.unloaded:
                self.obstacles.append(Obstacle(path_of(collector), id_of(collector), error))
            if observer.stopped_by:
                self.obstacles.append(Obstacle(path, "", observer.stopped_by))
            else:
                self._has_begun = True
                # A plugin may have added items to those that were collected.
                items = list(dict.fromkeys([*observer.collected, *observer.selected]))
                ids = steady_ids(items, projects, import_path)
                self.items = {item: ids[item] for item in observer.selected}
            _copy(_CACHE, _CACHE_AS_COLLECTED)
            then()

        failure = run_pytest(path, _CACHE, _SCRATCH / "tmp", observer, take_collection)
        if failure is not None and self._has_begun:
            self.failure_at_the_end = failure_of_session(failure)

    def obstacle_to(self, test: str) -> BaseException | None:
        """Return what keeps `test` of the collected file from being collected, if anything does.

        A file or a class does not load if any class in it does not.
        """
        if test in self.items.values():
            return None
        for obstacle in self.obstacles:
            is_error = not isinstance(obstacle.error, Skip)
            if _is_within(test, obstacle.id) or (is_error and _is_within(obstacle.id, test)):
                return obstacle.error
        return None

    def run(self, test: str) -> bool:
        """Run the `test` with that id, which has no obstacle. Raise its own exception, or Skip.

        The id of the file or of a class runs nothing. Returns whether a test was run.
        """
        items = [item for item, name in self.items.items() if name == test]
        if items:
            self._run_items(items)
        elif test and not any(_is_within(name, test) for name in self.items.values()):
            raise NoSuchTest()
        return bool(items)

    def run_all(self) -> None:
        """Run the file's tests up to the first failure. Raise that, or Skip if all are skipped."""
        if obstacle := self.obstacle_to(""):
            raise obstacle
        if not self.items:
            raise NoSuchTest()
        self._run_items(list(self.items))

    def _run_items(self, items: list[Any]) -> None:
        assert self._observer
        _copy(_CACHE_AS_COLLECTED, _CACHE)  # An earlier job may have written to it.
        session = items[0].session
        session.items = items
        session.testscollected = len(items)
        skips = []
        for item, following in zip(items, [*items[1:], None]):
            if skip := self._observer.run(item, following):
                skips.append(skip)
        if len(skips) == len(items):
            raise skips[0]


def _is_within(test: str, outer: str) -> bool:
    """Tell whether `test` is `outer`, or lies in the class or the file with that id."""
    return outer in ("", test) or test.startswith(f"{outer}::")


def _copy(folder: Path, copy: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy, symlinks=True)
