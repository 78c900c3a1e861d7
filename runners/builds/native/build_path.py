"""The path at which a recipe is built. Builds compile it in, and jobs then read from it.

The tree is there only during a build, as it moves on to other commits. In between, the path is a
link through which each probe sees its own checkout.
"""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from zoowatch.zoo.support.cache import Lease, cache_folder
from zoowatch_probe.protocol import CHECKOUT_DESCRIPTOR


@contextlib.contextmanager
def at_build_path(home: Path) -> Iterator[Path]:
    """Moves the tree that is kept in `home` there, for one build at a time."""
    path = _path_for(home)
    with FileLock(f"{home}.lock"):
        _put_away(home)
        path.unlink()
        if (home / "tree").exists():
            (home / "tree").rename(path)
        try:
            yield path
        finally:
            _put_away(home)


def link_build_path(home: Path) -> None:
    """On a node that has not built it, or after a build that was killed."""
    if not _path_for(home).is_symlink():
        with Lease(home), contextlib.suppress(Timeout), FileLock(f"{home}.lock", timeout=0):
            _put_away(home)


def put_trees_away() -> None:
    """Those that killed builds have left at their paths, where they would never be pruned."""
    for path in cache_folder("building").iterdir():
        link_build_path(cache_folder("trees") / path.name)


def _put_away(home: Path) -> None:
    path = _path_for(home)
    if path.is_symlink():
        return
    if path.exists():
        home.mkdir(exist_ok=True)
        shutil.rmtree(home / "tree", ignore_errors=True)
        path.rename(home / "tree")
    path.symlink_to(f"/proc/self/fd/{CHECKOUT_DESCRIPTOR}")


def _path_for(home: Path) -> Path:
    return cache_folder("building") / home.name
