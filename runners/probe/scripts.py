"""Runs a bug report's script as Python would, in a folder of its own."""

from __future__ import annotations

import ast
import os
import shutil
import sys
import traceback
from pathlib import Path
from types import ModuleType

from .adapter import Missing, Skip
from .compare import Mismatch


def copy_script(script: Path, beside: list[str]) -> Path:
    """Scripts write files, and the same one may be running on another build just now."""
    folder = Path.cwd() / "script"
    shutil.rmtree(folder, ignore_errors=True)
    for name in [script.name, *beside]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(script.parent / name, folder / name)
    return folder / script.name


def run_script(script: Path) -> None:
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script)]
    try:
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = str(script)
        exec(compile(script.read_bytes(), str(script), "exec", dont_inherit=True), vars(main))
        for test in _tests_left_to_pytest(script):
            getattr(main, test)()
    except SystemExit as error:
        if error.code:
            raise
    except ModuleNotFoundError as error:
        # A module that a package lost is a finding; a package that is not there at all is not.
        if "." in str(error.name) or not _raised_in(error, script.parent):
            raise
        raise Missing(f"The script needs {error.name}. Add its package to `requires`.") from error
    except AssertionError as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        if "/testing/" not in where.filename and not _raised_in(error, script.parent):
            raise  # The compiler's own.
        what = "shape" if "(shapes " in str(error) else "values"
        text = " ".join(str(error).split())[:1000] or where.line
        raise Mismatch(f"wrong {what}: the script's check failed: {text}") from error


def _tests_left_to_pytest(script: Path) -> list[str]:
    """A report that only defines its tests would otherwise pass without running anything."""
    tree = ast.parse(script.read_bytes())
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    tests = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name.startswith("test")]
    if "__name__" in used or any(test.name in used for test in tests):
        return []
    for test in tests:
        if len(test.args.args) > len(test.args.defaults):
            raise Skip(f"{test.name} takes arguments, and the script does not call it. Add a call.")
    return [test.name for test in tests]


def _raised_in(error: BaseException, folder: Path) -> bool:
    return folder in Path(traceback.extract_tb(error.__traceback__)[-1].filename).parents
