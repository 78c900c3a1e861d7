"""Runs a bug report's script as Python would, in a folder of its own."""

from __future__ import annotations

import os
import runpy
import shutil
import sys
import traceback
from pathlib import Path

from .adapter import Missing
from .compare import Mismatch


def copy_script(script: Path, beside: list[str]) -> Path:
    """Scripts write files, and the same one may be running on another build just now."""
    folder = Path.cwd() / "script"
    shutil.rmtree(folder, ignore_errors=True)
    for name in [script.name, *beside]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(script.parent / name, folder / name)
    return folder / script.name


def run_script(script: Path, compiler: str) -> None:
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script)]
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as error:
        if error.code:
            raise
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] == compiler or not _raised_in(error, script.parent):
            raise
        raise Missing(f"The script needs {error.name}. Add its package to `requires`.") from error
    except AssertionError as error:
        where = traceback.extract_tb(error.__traceback__)[-1].filename
        if "/testing/" not in where and not _raised_in(error, script.parent):
            raise  # The compiler's own.
        what = "shape" if "(shapes " in str(error) else "values"
        text = " ".join(str(error).split())[:1000] or "no message"
        raise Mismatch(f"wrong {what}: the script's check failed: {text}") from error


def _raised_in(error: BaseException, folder: Path) -> bool:
    return folder in Path(traceback.extract_tb(error.__traceback__)[-1].filename).parents
