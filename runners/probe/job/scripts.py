"""Runs a bug report's script as Python would, in a folder of its own."""

from __future__ import annotations

import ast
import atexit
import os
import shlex
import shutil
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Iterator

from zoowatch_probe.adapter import Adapter, Missing, Skip
from zoowatch_probe.facts import Stage, Wrong
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.job.pytests.failures import NoSuchTest
from zoowatch_probe.job.pytests.runs import Tests
from zoowatch_probe.job.stages import watched_stage
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.protocol import Board, Facts, RunJob
from zoowatch_probe.trace import Trace

_TEST_RUNNERS = {"pytest", "testing", "unittest", "test", "googletest"}  # as in tvm.testing.main()


def run_script_job(adapter: Adapter, request: RunJob) -> None:
    """Run the script of `request`, while `adapter` watches the passes that it runs."""
    with adapter.trace.stage(Stage.VALIDATE):
        facts = read_facts(Path(request.case))
        adapter.trace.send(Facts(invalid=facts["invalid"]))
        if not facts["readable"]:
            return
        if not Path(request.model).is_file():  # A commit may lack it.
            raise NoSuchTest()
        script = copy_script(Path(request.model), request.beside)
    if request.board:
        os.environ.update(_variables_of(request.board))
    tests = Tests()
    with skips_before_running(adapter.trace), watched_stage(adapter, Stage.RUN):
        run_script(script, tests)
    raise_failure_at_the_end(tests, adapter.trace)


def raise_failure_at_the_end(tests: Tests, trace: Trace) -> None:
    """Fail if the session of `tests` did. That comes later than their failures, and hides none."""
    if tests.failure_at_the_end:
        with trace.stage(Stage.COMPARE):
            raise tests.failure_at_the_end


def _variables_of(board: Board) -> dict[str, str]:
    """Describe `board` to repro.py, which may be published, and so holds no address itself."""
    address_variable = "BOARD_TRACKER" if board.is_tracker else "BOARD_SERVER"
    return {
        address_variable: board.address,
        "BOARD_KEY": board.key,
        "CROSS_COMPILER": shlex.join(board.cross_compiler),
    }


def copy_script(script: Path, beside: list[str]) -> Path:
    """Copy `script` and the files `beside` it to a new folder, and return the copy's path.

    Scripts write files, and the same one may be running on another build just now.
    """
    folder = Path.cwd() / "script"
    shutil.rmtree(folder, ignore_errors=True)
    for name in [script.name, *beside]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(script.parent / name, folder / name)
    return folder / script.name


def run_script(script: Path, tests: Tests) -> None:
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script)]
    with _needing_packages(script.parent), checks_in(script.parent):
        if is_left_to_pytest(script):
            tests.collect(script, script.parent, tests.run_all)
            return
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = str(script)
        with _ending_as_python_does():
            exec(compile(script.read_bytes(), str(script), "exec", dont_inherit=True), vars(main))


@contextmanager
def _ending_as_python_does() -> Iterator[None]:
    """Wait for the block's threads and call its `atexit` functions, as `os._exit` will not."""
    atexit._clear()  # The compiler left some in the parent.
    try:
        yield
    except SystemExit as error:
        if error.code:
            raise
    finally:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()


@contextmanager
def skips_before_running(trace: Trace) -> Iterator[None]:
    """Move a Skip in the block back to the first stage.

    A job that is skipped at `run` counts as compiled, and a skipped test has shown nothing.
    """
    try:
        yield
    except Skip:
        with trace.stage(Stage.VALIDATE):
            raise


@contextmanager
def _needing_packages(folder: Path) -> Iterator[None]:
    """Leave the script in `folder` untested if it imports a package that the build lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        # A module that a package lost is a finding; a package that is not there at all is not.
        if "." in str(error.name) or not _raised_in(error, folder):
            raise
        raise Missing(f"The script needs {error.name}. Add its package to `requires`.") from error


@contextmanager
def checks_in(folder: Path) -> Iterator[None]:
    """Make a Mismatch of a failed check of the script or test in `folder`."""
    try:
        yield
    except AssertionError as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        is_check = "/testing/" in where.filename or "/unittest/" in where.filename
        if not is_check and not _raised_in(error, folder):
            raise  # The compiler's own.
        wrong = Wrong.SHAPE if "(shapes " in str(error) else Wrong.VALUES
        text = " ".join(str(error).split())[:1000] or where.line
        raise Mismatch(wrong, f"the script's check failed: {text}") from error


def is_left_to_pytest(script: Path) -> bool:
    """Tell whether `script` defines tests, and either calls a test runner or never calls them."""
    tree = ast.parse(script.read_bytes())
    tests = [node.name for node in tree.body if _is_test(node)]  # type: ignore[attr-defined]
    if not tests:
        return False
    if any(map(_is_test_runner, ast.walk(tree))):
        return True
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return used_names.isdisjoint(["__name__", *tests])


def _is_test_runner(node: ast.AST) -> bool:
    if not isinstance(node, ast.Attribute) or node.attr != "main":
        return False
    owner = node.value
    if isinstance(owner, ast.Attribute):
        return owner.attr in _TEST_RUNNERS
    return isinstance(owner, ast.Name) and owner.id in _TEST_RUNNERS


def _is_test(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef):
        is_case = any("TestCase" in ast.dump(base) for base in node.bases)
        return (is_case or node.name.startswith("Test")) and any(map(_is_test, node.body))
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")


def _raised_in(error: BaseException, folder: Path) -> bool:
    return folder in Path(traceback.extract_tb(error.__traceback__)[-1].filename).parents
