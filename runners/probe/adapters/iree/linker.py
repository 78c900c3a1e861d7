"""Lets iree-compile start its linker from any folder. repro.py has a copy of this file's code."""

from __future__ import annotations

import os
import shlex
from pathlib import Path


def put_linker_on_path(compiler: str) -> None:
    """Have `compiler` find its linker on the PATH, if the linker's own path needs quoting.

    It hands that path to a shell unquoted, where a space would split it.
    """
    linker = Path(compiler).resolve().with_name("iree-lld")
    is_set = "IREE_LLVM_EMBEDDED_LINKER_PATH" in os.environ
    if not is_set and linker.exists() and shlex.quote(str(linker)) != str(linker):
        os.environ["IREE_LLVM_EMBEDDED_LINKER_PATH"] = linker.name
        os.environ["PATH"] = os.pathsep.join([str(linker.parent), *os.get_exec_path()])
