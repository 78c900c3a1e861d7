"""Lists the tests of a file or a folder as their jobs will find them.

A job collects only its own file. So wherever the collection of a folder meets an error, each file
that the error may hide is collected again alone, in a fresh fork.
"""

from __future__ import annotations

import os
import pickle
import signal
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from zoowatch_probe.adapter import Missing, Skip
from zoowatch_probe.job.pytests.ids import path_of
from zoowatch_probe.job.pytests.runs import Tests
from zoowatch_probe.protocol import Collected

# pytest's defaults, for when it does not get as far as to read its settings.
_TEST_FILES = ["test_*.py", "*_test.py"]
_PASSED_OVER = [".*", "*.egg", "build", "dist", "node_modules", "venv"]


@dataclass
class _Listing:
    tests: dict[Path, list[str]] = field(default_factory=dict)  # by file
    errors: dict[Path, str] = field(default_factory=dict)  # by the file or folder that has one
    skipped_folders: list[Path] = field(default_factory=list)
    test_files: list[str] = field(default_factory=_TEST_FILES.copy)
    passed_over: list[str] = field(default_factory=_PASSED_OVER.copy)
    failure: str | None = None


def list_tests(path: Path, folder: Path, checkout: Path | None) -> Collected:
    """List the tests under `path`, with pytest started in `folder`."""
    os.chdir(folder)
    whole = _collect_in_a_fork(path, folder, checkout)
    if whole.failure:
        return Collected({}, whole.failure)
    if path.is_file():
        return Collected({str(file): ids for file, ids in whole.tests.items()}, None)

    tests = whole.tests
    hidden: set[Path] = set()
    for place in [*whole.errors, *whole.skipped_folders]:
        hidden.update(_test_files_in(place, whole))
    failing = []
    for file in sorted(hidden):
        alone = _collect_in_a_fork(file, folder, checkout)
        if alone.failure:
            return Collected({}, alone.failure)
        tests[file] = alone.tests.get(file, [])
        if alone.errors:
            failing.append(file)
    for place, error in whole.errors.items():
        # No job would show this error, and yet it stops pytest.
        if not any(place == file or place in file.parents for file in failing):
            return Collected({}, f"It fails on {place}, but on no test file alone. {error}")
    return Collected({str(file): ids for file, ids in tests.items() if ids}, None)


def _collect_in_a_fork(path: Path, folder: Path, checkout: Path | None) -> _Listing:
    """Collect `path` in a process of its own, which an import may change or end."""
    tests = Tests(checkout)
    with tempfile.TemporaryFile() as answer:

        def answer_and_exit() -> None:
            pickle.dump(_listing_of(path, tests), answer)
            answer.flush()
            os._exit(0)  # At its end, pytest would write the project's reports.

        child = os.fork()
        if not child:
            try:
                tests.collect(path, folder, answer_and_exit)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        _, status = os.waitpid(child, 0)
        answer.seek(0)
        if pickled := answer.read():
            listing: _Listing = pickle.loads(pickled)
            return listing
    if os.WTERMSIG(status) == signal.SIGKILL:  # That came from outside, and no job would meet it.
        return _Listing(failure="Its process was killed.")
    died = _Listing(errors={path: "Its process died."})
    if path.is_file():
        died.tests[path] = [""]
    return died


def _listing_of(path: Path, tests: Tests) -> _Listing:
    listing = _Listing()
    if tests.config:
        listing.test_files = tests.config.getini("python_files")
        listing.passed_over = tests.config.getini("norecursedirs")
    for item, name in tests.items.items():
        listing.tests.setdefault(path_of(item), []).append(name)
    for place, name, error in tests.obstacles:
        if place.name == "__init__.py":  # Before pytest 8, that file stands for its package.
            place = place.parent
        if path not in place.parents:
            place = path
        if place.is_file():
            listing.tests.setdefault(place, []).append(name)
        if isinstance(error, Missing):
            listing.failure = str(error)
        elif not isinstance(error, Skip):
            listing.errors.setdefault(place, f"{type(error).__name__}: {error}")
        elif place.is_dir():
            listing.skipped_folders.append(place)
    for file, names in listing.tests.items():
        listing.tests[file] = list(dict.fromkeys(names))
    return listing


def _test_files_in(place: Path, listing: _Listing) -> list[Path]:
    """Return the files that pytest would take for tests in `place`, if it could look."""
    if place.is_file():
        return [place]
    files = []
    for parent, folders, names in os.walk(place):
        folders[:] = [name for name in folders if _is_searched(Path(parent, name), listing)]
        for name in names:
            if name.endswith(".py") and _matches(Path(parent, name), listing.test_files):
                files.append(Path(parent, name))
    return files


def _is_searched(folder: Path, listing: _Listing) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists()
    return not is_environment and not _matches(folder, listing.passed_over)


def _matches(path: Path, patterns: list[str]) -> bool:
    return any(path.match(pattern) for pattern in patterns)
