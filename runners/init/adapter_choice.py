"""Which compiler a repository is, or is for."""

import contextlib
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from zoowatch.runners.init.python_projects import project_in
from zoowatch.runners.init.working_tree import TOP, WorkingTree
from zoowatch.zoo.records.manifests import (
    Manifest,
    built_in_manifests,
    installed_adapters,
    own_manifest,
)
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing


def choose_runner(tree: WorkingTree) -> str:
    """Name the compiler that `tree` holds, or else the one that it uses most."""
    manifests = _manifests()
    depths = {}
    for name, manifest in manifests.items():
        if package := compiler_package(tree, manifest):
            depths[name] = len(package.parts)
    if depths:
        return min(depths, key=lambda name: depths[name])

    leading = _most_used(tree, manifests)
    if len(leading) == 1:
        return leading[0]
    if leading:
        reason = f"uses {' and '.join(leading)} alike"
    else:
        known = listing(list(manifests))
        reason = f"neither holds nor imports a compiler that zoowatch drives: {known}"
    raise UserError(
        f"{tree.top} {reason}. Name its adapter with --runner NAME, or one of your own with "
        "--runner FILE.py:CLASS."
    )


def _most_used(tree: WorkingTree, manifests: dict[str, Manifest]) -> list[str]:
    """Name the compilers that most files import. Being a requirement counts as half a file."""
    texts = [tree.text(file) for file in tree.own_python]
    requirements = project_in(tree, TOP).requirements
    required = {canonicalize_name(requirement.name) for requirement in requirements}
    votes: Counter[str] = Counter()
    for name, manifest in manifests.items():
        module = re.escape(manifest.module)
        imports = re.compile(rf"^\s*(from\s+|import\s+([\w. ]+,\s*)*){module}\b", re.MULTILINE)
        for text in texts:
            if imports.search(text):
                votes[name] += 2
        if canonicalize_name(manifest.package) in required:
            votes[name] += 1
    most = max(votes.values(), default=0)
    return sorted(name for name in votes if votes[name] == most)


def compiler_package(tree: WorkingTree, manifest: Manifest) -> PurePosixPath | None:
    """Find the compiler's __init__.py in `tree`. A subpackage of that name does not count."""
    for file in tree.own_python:
        is_named = file.parts[-2:] == (manifest.module, "__init__.py")
        if is_named and not any(tree.has(above / "__init__.py") for above in file.parents[1:-1]):
            return file
    return None


def _manifests() -> dict[str, Manifest]:
    installed = {}
    for name, reference in installed_adapters().items():
        with contextlib.suppress(UserError):  # It is reported when that compiler is used.
            installed[name] = own_manifest(reference, Path.cwd())
    return installed | built_in_manifests()
