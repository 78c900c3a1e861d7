"""Ids for the parts of a commit, which decide the results that it can take from another."""

import posixpath
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from zoowatch.runners.builds.git.repository import Repository, TrackedFile
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.zoo.records.manifests import Manifest
from zoowatch.zoo.support.hashing import digest

# Code that registers something with the compiler can act after the import too.
_SIGN_OF_A_HOOK = "register"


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
    only_importing = {file.path for file in chain.from_iterable(own.values())}
    only_importing -= repository.files_matching(_SIGN_OF_A_HOOK, commit, *paths.values())
    backend = digest([file for file in files if file.path not in only_importing])

    users = {}  # by format, the files that use its frontend
    for name, path in paths.items():
        word = re.escape(PurePosixPath(path).stem)
        pattern = rf"^\s*(from|import)\s.*\b{word}\b|frontends?\.{word}\b"
        users[name] = repository.files_matching(pattern, commit, *paths.values())
    frontends = {}
    for name in paths:
        used = [name]
        for reached in used:  # It grows as the loop goes on.
            files_there = {file.path for file in own[reached]}
            used += [other for other in paths if other not in used and users[other] & files_there]
        if own[name]:
            frontends[name] = digest([own[reached] for reached in used])
    return Parts(backend, frontends)
