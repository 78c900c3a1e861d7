"""Takes what a build has made out of its tree, which will move on."""

import filecmp
import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from zoowatch.runners.builds.native.inputs import DOCUMENTS, BuildInputs, is_description
from zoowatch.runners.builds.native.tree import BuildTree
from zoowatch.zoo.support.errors import Unbuildable

# Where the default build installs the checkout.
INSTALLED = ".zoowatch-installed"
_UNWANTED = (".git", "__pycache__", "CMakeFiles")  # The last holds CMake's object files.


def collect(tree: BuildTree, patterns: list[str], into: Path) -> None:
    """Without `patterns`, all that the build wrote."""
    top = tree.folder.resolve()
    matches = [match for each in patterns for match in top.glob(each)] if patterns else [top]
    # A source file among the outputs would pass for that of every commit that shares them.
    sources = {top / path for path in set(tree.tracked) - tree.altered()}
    made = {file for match in matches for file in _files_at(match)} - sources
    if patterns and not made:
        raise Unbuildable(f"The build made nothing that matches `outputs`: {', '.join(patterns)}.")
    for file in made:
        copy, target = into / file.relative_to(top), file.resolve()
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_inside = target.is_relative_to(top)
        if not file.is_symlink() or (is_inside and target.is_file() and target not in sources):
            shutil.copy2(file, copy)
        else:  # A link to a source leads to that of the commit under test.
            copy.symlink_to(os.path.relpath(target, file.parent.resolve()) if is_inside else target)


def link_copies(tree: BuildTree) -> Collection[str]:
    """If an installed package is only copies of its sources, link to those, and return them.

    Every commit that only edits them then has its package with no build.
    """
    installed, by_name, found = tree.folder / INSTALLED, defaultdict(list), {}
    for path in set(tree.tracked) - tree.altered():
        by_name[posixpath.basename(path)].append(path)
    for file in _files_at(installed):
        inside = file.relative_to(installed)
        if inside.parts[0] in ("bin", ".lock") or inside.parts[0].endswith(".dist-info"):
            continue
        origins = [path for path in by_name[file.name] if f"/{path}".endswith(f"/{inside}")]
        if len(origins) != 1 or not filecmp.cmp(file, tree.folder / origins[0], shallow=False):
            return ()
        found[origins[0]] = file
    for path, file in found.items():
        file.unlink()
        file.symlink_to(tree.folder / path)
    return found


def without_copies(inputs: BuildInputs, copied: Collection[str]) -> BuildInputs:
    """Of a package that is only copied, the documents reach nothing but its description."""
    opened = [
        path
        for path in inputs.opened
        if is_description(path) or not (path in copied or path.endswith(DOCUMENTS))
    ]
    return replace(inputs, opened=opened) if copied else inputs


def _files_at(path: Path) -> Iterator[Path]:
    if path.name in _UNWANTED:
        return
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            yield from _files_at(child)
