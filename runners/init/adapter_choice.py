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
    """The compiler that it holds, else the one that most files import, else one that it needs."""
    manifests = _manifests()
    held = {name: file for name, m in manifests.items() if (file := compiler_package(tree, m))}
    if held:
        return min(held, key=lambda name: len(held[name].parts))
    texts = list(map(tree.text, tree.own_python))
    needed = {canonicalize_name(each.name) for each in project_in(tree, TOP).requirements}
    votes: Counter[str] = Counter()
    for name, manifest in manifests.items():
        module = re.escape(manifest.module)
        imports = re.compile(rf"^\s*(from\s+|import\s+([\w. ]+,\s*)*){module}\b", re.MULTILINE)
        votes[name] = 2 * sum(bool(imports.search(text)) for text in texts)
        votes[name] += canonicalize_name(manifest.package) in needed
    leading = sorted(name for name, number in votes.items() if 0 < number == max(votes.values()))
    if len(leading) == 1:
        return leading[0]
    reason = (
        f"uses {' and '.join(leading)} alike"
        if leading
        else f"neither holds nor imports a compiler that zoowatch drives: {listing([*manifests])}"
    )
    raise UserError(
        f"{tree.top} {reason}. Name its adapter with --runner NAME, or one of your own with "
        "--runner FILE.py:CLASS."
    )


def compiler_package(tree: WorkingTree, manifest: Manifest) -> PurePosixPath | None:
    """The compiler's __init__.py. Not that of a subpackage which is only named after it."""
    for file in tree.own_python:
        is_named = file.parts[-2:] == (manifest.module, "__init__.py")
        if is_named and not any(tree.has(above / "__init__.py") for above in file.parents[1:-1]):
            return file
    return None


def _manifests() -> dict[str, Manifest]:
    found = {}
    for name, reference in installed_adapters().items():
        with contextlib.suppress(UserError):  # It is reported when that compiler is used.
            found[name] = own_manifest(reference, Path.cwd())
    return found | built_in_manifests()
