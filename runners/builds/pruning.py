"""Keeps the cache within its size, by removing what was used longest ago."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR

from zoowatch.runners.builds.native.build_path import put_trees_away
from zoowatch.zoo.support.cache import (
    READY,
    cache_folder,
    kept_since,
    shelf_locked,
    unless_leased,
    write_whole,
)
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class Shelf:
    kind: str
    cost: int  # of making an entry again. The cheapest go first.
    # Each user holds a `Lease`, so an entry can go during a run. Else they call `cache_entry`.
    is_leased: bool = False
    is_many: bool = False  # too many to list
    below: str = ""  # a pattern for the folders that hold its entries


SHELVES = {
    "checkouts": Shelf("checkout", 0, is_leased=True),
    "parcels": Shelf("files from a driver", 0, is_leased=True, is_many=True),
    "environments": Shelf("environment", 0, is_leased=True),
    "definitions": Shelf("checkout", 0),
    "exports": Shelf("opened export", 0),
    "adapters": Shelf("adapter", 0, is_many=True),
    "links": Shelf("links to models", 0, is_many=True),
    "cases": Shelf("reference", 1, is_many=True),
    "conversions": Shelf("conversion", 1, is_many=True),
    "suites": Shelf("suite", 1),
    "digests": Shelf("digest of files", 1, is_many=True),
    "examined": Shelf("self-test", 1, is_many=True),
    "tests": Shelf("list of tests", 1, is_many=True),
    "hub": Shelf("downloaded model", 2, below="*/*"),
    "wheels": Shelf("package from a folder", 2, is_leased=True),
    "natives": Shelf("native build", 2, is_leased=True),
    "trees": Shelf("build tree", 3, is_leased=True),
    "inputs": Shelf("files that builds read", 4, is_many=True),
    "repositories": Shelf("mirror", 4),  # It may have commits that their origin has lost.
}
# Never pruned: these say which packages or which revision a name means, and what does not build.
CHOICES = ("releases", "pins", "failures")
_SPARED = (".pin", "in_checkout.py")
_LOCKS = (".lease", ".lock")
# A running command may be about to use what it has just made.
GRACE_SECONDS = 600
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class CacheEntry:
    shelf: Shelf
    label: str
    path: str
    size: int
    used: float


def entries() -> list[CacheEntry]:
    """In the order of removal."""
    put_trees_away()
    found, counted = [], set[tuple[int, int]]()
    for name, shelf in reversed(SHELVES.items()):  # A shared file counts where it stays longest.
        for folder in _folders(name):
            for each in os.scandir(folder):
                if not each.name.endswith(_SPARED + _LOCKS):
                    with suppress(FileNotFoundError):
                        found.append(_weighed(shelf, each.path, counted))
    return sorted(found, key=lambda entry: (entry.shelf.cost, entry.used))


def prune(
    limit: int, grace: float = GRACE_SECONDS, present: list[CacheEntry] | None = None
) -> list[CacheEntry]:
    """Returns what was removed. What is in use stays, even if that leaves the cache too large."""
    present = present or entries()
    excess = sum(entry.size for entry in present) - limit
    removed, kept, now = [], kept_since(), time.time()
    for entry in present:
        if excess <= 0 and limit:
            break
        is_kept = entry.used >= kept and not entry.shelf.is_leased
        is_recent = now - entry.used < (GRACE_SECONDS if entry.path.endswith(".tmp") else grace)
        if not is_kept and not is_recent and _remove(entry):
            excess -= entry.size
            removed.append(entry)
    _remove_idle_locks()
    return removed


def prune_if_due(limit: int) -> list[CacheEntry]:
    """Weighing the cache takes seconds. What has come since a recent time is spared anyway, and a
    cache that fitted still does until it gets a new entry, or for a day, as mirrors grow in place.
    """
    stamp = cache_folder("weighed") / str(limit)
    large = sorted(SHELVES.keys() - {"digests"})  # Almost any command adds one.
    state = digest([folder.stat().st_mtime_ns for name in large for folder in _folders(name)])
    with suppress(OSError):
        age = time.time() - stamp.stat().st_mtime
        if 0 <= age < (_DAY if stamp.read_text() == state else GRACE_SECONDS):
            return []
    write_whole(stamp, "")  # Others need not weigh it as well.
    present = entries()
    if sum(entry.size for entry in present) <= limit:
        write_whole(stamp, state)
    return prune(limit, present=present)


def _folders(name: str) -> Iterator[Path]:
    top, below = cache_folder(name), SHELVES[name].below
    return filter(Path.is_dir, top.glob(below) if below else [top])


def _weighed(shelf: Shelf, path: str, counted: set[tuple[int, int]]) -> CacheEntry:
    stat = os.lstat(path)
    if not S_ISDIR(stat.st_mode):  # A small file takes a whole block, and there are many.
        return CacheEntry(shelf, "", path, max(stat.st_size, stat.st_blocks * 512), stat.st_mtime)
    folder, used = Path(path), stat.st_mtime
    try:
        label = (folder / READY).read_text() or folder.name
        used = (folder / READY).stat().st_mtime if shelf.is_leased else used
    except OSError:
        name = "/".join(folder.parts[-3:] if shelf.below else [folder.name])
        label, used = ("(unfinished)", 0.0) if shelf.is_leased else (name, used)
    return CacheEntry(shelf, label, path, _size(folder, counted), used)


def _remove(entry: CacheEntry) -> bool:
    """Unless it is leased, or has been used since it was weighed."""
    path, is_leased = Path(entry.path), entry.shelf.is_leased
    with suppress(OSError), nullcontext() if is_leased else shelf_locked(path):
        stat = path.lstat()
        if not is_leased and stat.st_mtime != entry.used:
            return False
        if not is_leased and not S_ISDIR(stat.st_mode):
            path.unlink()
            return True
        with unless_leased(path) as free:
            if free:
                (path / READY).unlink(missing_ok=True)
                shutil.rmtree(path, ignore_errors=True)
            return free
    return False


def _remove_idle_locks() -> None:
    """Those of entries that are gone, or were never made."""
    folders = [folder for name in SHELVES for folder in _folders(name)]
    for folder in [*folders, *map(cache_folder, CHOICES)]:
        names = {each.name for each in os.scandir(folder)}
        for name in {n.rpartition(".")[0] for n in names if n.endswith(_LOCKS)} - names:
            with suppress(OSError), unless_leased(folder / name):
                pass


def _size(folder: Path, counted: set[tuple[int, int]]) -> int:
    """A file with several names counts once."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                stat = os.lstat(f"{parent}/{name}")
            except OSError:
                continue
            if stat.st_nlink == 1 or (stat.st_dev, stat.st_ino) not in counted:
                total += stat.st_size
            if stat.st_nlink > 1:
                counted.add((stat.st_dev, stat.st_ino))
    return total
