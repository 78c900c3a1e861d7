"""Ids for the parts of a commit, which decide the results that it can take from another."""

import posixpath
from collections.abc import Sequence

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


def without_frontends(
    files: list[TrackedFile], repository: Repository, commit: str, manifest: Manifest, root: str
) -> str:
    """Returns an id for those `files` of `commit` that do more than to make the imported IR.

    The compiler's package lies in the folder `root`.
    """
    paths = [posixpath.join(root, manifest.module, path) for path in manifest.frontends]
    frontends = {file.path for file in repository.files(commit, *paths)}
    frontends -= repository.files_with([_SIGN_OF_A_HOOK], commit, *paths)
    return digest([file for file in files if file.path not in frontends])
