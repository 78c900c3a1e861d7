"""Ids for the parts of a commit, which decide the results that it can take from another."""

import ast
import os
import posixpath
import re
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from zoowatch.runners.builds.git.repository import Repository, TrackedFile
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.zoo.records.manifests import Manifest
from zoowatch.zoo.support import syntax_trees
from zoowatch.zoo.support.hashing import digest


def relevant_files(
    repository: Repository, commit: str, recipe: Recipe, within: Sequence[str]
) -> list[TrackedFile]:
    """Lists the files of `commit` outside `ignore`, or that another key of `recipe` names.

    If `within` names any folders, only the files in those count.
    """
    exclusions = [f":!{path}" for path in recipe.ignore]
    files = repository.files(commit, *within, *exclusions)
    named = [*recipe.native, *recipe.folders]
    if named and not within:
        files += sorted(set(repository.files(commit, *named)) - set(files))
    return files


class Parts(NamedTuple):
    backend: str  # an id for all that does more than to make the imported IR
    frontends: dict[str, str]  # by format: an id for its frontend, with any other that it uses


def parts_by_role(
    files: list[TrackedFile], repository: Repository, commit: str, manifest: Manifest, root: str
) -> Parts:
    """Tells the frontends among the `files` of `commit` from the rest.

    The compiler's package lies in the folder `root`.
    """
    paths = {name: posixpath.join(root, manifest.module, path) for name, path in manifest.frontends}
    own = {name: repository.files(commit, path) for name, path in paths.items()}
    only_importing = set()
    for file in chain.from_iterable(own.values()):
        if file.path.endswith(".py") and not _may_hook(repository, file.id):
            only_importing.add(file.path)
    backend = digest([file for file in files if file.path not in only_importing])

    frontends = {}
    for name in paths:
        used = [name]
        for reached in used:  # It grows as the loop goes on.
            named: set[str] = set()
            for file in own[reached]:
                if file.path.endswith(".py"):
                    named |= _module_names_in(repository, file.id)
            for other, path in paths.items():
                if other not in used and PurePosixPath(path).stem in named:
                    used.append(other)
        if own[name]:
            frontends[name] = digest([own[reached] for reached in used])
    return Parts(backend, frontends)


@cache
def _may_hook(repository: Repository, blob: str) -> bool:
    """Tells whether `blob` may register something, which could act after the import too."""
    return "register" in repository.blob(blob)


@cache
def _module_names_in(repository: Repository, blob: str) -> set[str]:
    """Returns each word by which the Python file `blob` may reach a module.

    That is in an import, as an attribute, or in a text that is nothing but a dotted name.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = syntax_trees.parse(os.fsencode(repository.blob(blob)))
    except (SyntaxError, ValueError):  # It may be for a newer Python, so take every word.
        return set(re.findall(r"\w+", repository.blob(blob)))
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=name) | ast.ImportFrom(module=name) | ast.Attribute(attr=name):
                names.update((name or "").split("."))
            case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.]+", text):
                names.update(text.split("."))
    return names
