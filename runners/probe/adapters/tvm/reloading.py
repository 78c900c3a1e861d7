"""Saves a compiled model as a shared library and loads that back, as a deployment does."""

from __future__ import annotations

import ctypes
import tempfile
from pathlib import Path
from typing import Any

from zoowatch_probe.adapter import Missing
from zoowatch_probe.adapters.tvm.moved_names import find


def reloaded(exportable: Any) -> Any:
    """Return the module that TVM loads from the library that `exportable` writes.

    Raises Missing if that fails on a machine that cannot link and load any library.
    """
    # Each library has a folder of its own, as a process loads a path only once.
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        file = str(Path(folder, "model.so"))
        try:
            exportable.export_library(file)
            return find("runtime.load_module")(file)
        except Exception:
            _check_linker(Path(folder))
            raise


def _check_linker(folder: Path) -> None:
    """Raise Missing unless the linker that TVM picks makes a library in `folder` that loads."""
    create_shared = find("support.cc.create_shared", "contrib.cc.create_shared")
    if create_shared is None:
        return
    source = folder / "sample.c"
    library = str(folder / "sample.so")
    source.write_text("int sample;\n")
    try:
        create_shared(library, [str(source)])
        ctypes.CDLL(library)
    except Exception as error:
        raise Missing(
            "This model has `reload = true`, and this machine cannot link and load even an empty "
            f"library. Install g++ or clang++, or set CXX in `env`. {str(error)[:500]}"
        ) from error
