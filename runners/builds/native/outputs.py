"""Takes what a build has made out of its tree, which is then removed."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from zoowatch.runners.builds.native.watched_tree import WatchedTree
from zoowatch.zoo.support.errors import Unbuildable

# Where the default build installs the checkout.
INSTALLED = ".zoowatch-installed"
_BESIDE = ".zoowatch-beside"  # Among the outputs, it holds those that lay beside the tree.
_UNWANTED = (".git", "__pycache__", "CMakeFiles")  # The last holds CMake's object files.


def collect(tree: WatchedTree, patterns: list[str], into: Path) -> None:
    """Copies `into` a folder what matches `patterns`, or without any, all that the build wrote."""
    top = tree.folder.resolve()
    matches = [] if patterns else [top.parent]
    for pattern in patterns:
        matches += top.parent.glob(os.path.normpath(f"{top.name}/{pattern}"))
    # A source file among the outputs would pass for that of every commit that shares them.
    sources = {top / path for path in tree.untouched()}
    made = {file for match in matches for file in _files_at(match)} - sources
    if patterns and not made:
        raise Unbuildable(f"The build made nothing that matches `outputs`: {', '.join(patterns)}.")
    for file in made:
        if file.is_relative_to(top):
            copy = into / file.relative_to(top)
        else:
            copy = into / _BESIDE / file.relative_to(top.parent)
        target = file.resolve()
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_inside = target.is_relative_to(top.parent)
        if not file.is_symlink() or (is_inside and target.is_file() and target not in sources):
            shutil.copy2(file, copy)
        else:  # A link to a source leads to that of the commit under test.
            copy.symlink_to(os.path.relpath(target, file.parent.resolve()) if is_inside else target)


def place_of(output: Path, checkout: Path) -> Path:
    """Returns where `output`, a path among what was collected, lies in or beside `checkout`."""
    if output.is_relative_to(_BESIDE):
        return checkout.parent / output.relative_to(_BESIDE)
    return checkout / output


def _files_at(path: Path) -> Iterator[Path]:
    if path.name in _UNWANTED:
        return
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            yield from _files_at(child)
