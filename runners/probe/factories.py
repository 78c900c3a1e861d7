"""Finds the functions that a user's pipeline names."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import sys
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from zoowatch_probe.protocol import FactoryCall


class NoSuchPass(LookupError):
    """The build lacks a pass of the pipeline. If every build does, its name is misspelt."""


def find_factory(step: FactoryCall, compiler: ModuleType) -> Any:
    """Return the function that `step` names: in its file, in its module, or in the `compiler`."""
    names = step["function"].split(".")
    owner: Any = compiler
    if step["file"]:
        file = Path(step["file"])
        if not file.is_file():
            raise NoSuchPass(f"the pipeline names {file.name}, which this commit does not have.")
        owner = load_file(file)
    elif step["module"]:
        owner = importlib.import_module(step["module"])
    elif names[0] == compiler.__name__:
        del names[0]
    elif not hasattr(compiler, names[0]) and importlib.util.find_spec(names[0]):
        owner = importlib.import_module(names.pop(0))
    for name in names:
        owner = _member(owner, name, step["function"])
    return owner


def _member(owner: Any, name: str, wanted: str) -> Any:
    if hasattr(owner, name):
        return getattr(owner, name)
    if hasattr(owner, "__path__") and importlib.util.find_spec(f"{owner.__name__}.{name}"):
        return importlib.import_module(f"{owner.__name__}.{name}")
    close = difflib.get_close_matches(name, dir(owner), n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise NoSuchPass(
        f"the pipeline names {wanted}, but {getattr(owner, '__name__', owner)} has no {name} "
        f"in this build.{hint}"
    )


@lru_cache(maxsize=None)
def load_file(path: Path) -> ModuleType:
    """Import the user's file at `path`, under a name that hides no loaded module."""
    name = path.stem
    if name in sys.modules:
        name = f"{name}_{len(sys.modules)}"
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True  # Leave the user's folder as it was.
    spec.loader.exec_module(module)
    return module
