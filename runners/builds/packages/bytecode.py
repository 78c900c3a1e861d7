"""Gives a new environment the bytecode that an earlier one has compiled from the same files."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def link_known_bytecode(environment: Path) -> None:
    """Link into `environment` what its neighbours, or our own, have compiled of its packages.

    uv hard-links a package's files into every environment, so the same file is the same code.
    """
    neighbours = [path for path in environment.parent.iterdir() if path.is_dir()]
    neighbours.remove(environment)
    neighbours.append(Path(sys.prefix))
    for marker in environment.glob("lib/python*/site-packages/*/__init__.py"):
        for neighbour in neighbours:
            other = neighbour / marker.relative_to(environment)
            with suppress(OSError):  # It may be pruned meanwhile. Python then compiles the rest.
                if other.with_name("__pycache__").exists() and other.samefile(marker):
                    _link(other.parent, marker.parent)
                    break


def _link(compiled: Path, package: Path) -> None:
    for parent, _, names in os.walk(compiled):
        if not parent.endswith("/__pycache__"):
            continue
        theirs = Path(parent)
        ours = package / theirs.relative_to(compiled)
        for name in names:
            if name.count(".") != 2:  # Only MODULE.TAG.pyc, and no draft, nor one of pytest's.
                continue
            source = f"{name.partition('.')[0]}.py"
            with suppress(OSError):
                if ours.with_name(source).samefile(theirs.with_name(source)):
                    ours.mkdir(exist_ok=True)
                    (ours / name).hardlink_to(theirs / name)
