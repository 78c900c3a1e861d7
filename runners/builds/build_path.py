"""The path at which something is built. Every build starts there from nothing.

All commits of a recipe get the same path, as a compiler cache would miss on any other. Builds
compile that path in, and jobs then read from it. So between builds it is a link through which each
probe sees its own checkout, and builds and jobs take turns. The link goes through a file
descriptor, so it fails in a program that a job starts with its descriptors closed.

The tree lies in a folder of its own, so that a build may also write beside it, as to ../build.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zoowatch.zoo.support.cache import Lease, cache_folder, unless_leased
from zoowatch.zoo.support.locks import turn
from zoowatch_probe.protocol import CHECKOUT_DESCRIPTOR

TREE = "tree"  # the name of every checkout that is built, or that jobs run in


def build_path(key: str) -> Path:
    return cache_folder("building") / key / TREE


@contextmanager
def empty_build_path(key: str) -> Iterator[Path]:
    """Yields the path for `key` as an empty folder, once no other build or job is using it."""
    path = build_path(key)
    with turn(_turn_file(key), write=True), Lease(_lease_folder(key)):
        _replace_by_link(path.parent)
        path.parent.unlink()
        path.mkdir(parents=True)
        try:
            yield path
        finally:
            _replace_by_link(path.parent)


@contextmanager
def linked_build_path(key: str) -> Iterator[None]:
    """Makes the path for `key` lead each probe to its own checkout, until the block ends."""
    with turn(_turn_file(key), write=False):
        _replace_by_link(build_path(key).parent)
        yield


def remove_abandoned_trees() -> None:
    """Removes the trees that killed builds have left at their paths."""
    for path in cache_folder("building").iterdir():
        if not path.is_symlink():
            with unless_leased(_lease_folder(path.name)) as is_abandoned:
                if is_abandoned:
                    _replace_by_link(path)


def _turn_file(key: str) -> Path:
    return cache_folder("turns") / f"{key}.turn"


def _lease_folder(key: str) -> Path:
    return cache_folder("turns") / key


def _replace_by_link(path: Path) -> None:
    if path.is_symlink():
        return
    # A tree may hold files that we cannot remove, as a container's. They must not stay at the path.
    used_tree = cache_folder("trees") / uuid.uuid4().hex
    with suppress(FileNotFoundError):
        path.rename(used_tree)
    with suppress(FileExistsError):
        path.symlink_to(f"/proc/self/fd/{CHECKOUT_DESCRIPTOR}/..")
    shutil.rmtree(used_tree, ignore_errors=True)
