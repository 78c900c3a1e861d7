"""Keeps the cache within its size, by removing what was used longest ago."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR

from zoowatch.runners.builds.build_path import remove_abandoned_trees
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
    """A folder of the cache, whose entries are all of one kind."""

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
    "loans": Shelf("checkout with lent files", 0, is_many=True),
    "exports": Shelf("opened export", 0),
    "trees": Shelf("used build tree", 0),
    "logs": Shelf("log of a build", 0, is_many=True),
    "compilers": Shelf("stand-ins for compilers", 0, is_many=True),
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
    "inputs": Shelf("files that builds read", 3, is_many=True),
    "repositories": Shelf("mirror", 4),  # It may have commits that their origin has lost.
}
# Never pruned: these say which packages or which revision a name means, and what does not build.
CHOICES = ("releases", "pins", "failures")
# A model's revision, and the blank file that stands for code in a checkout.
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
    """Weighs every entry of the cache, and returns them in the order of removal."""
    remove_abandoned_trees()
    weighed = []
    counted: set[tuple[int, int]] = set()
    for name, shelf in reversed(SHELVES.items()):  # A shared file counts where it stays longest.
        for folder in _folders(name):
            for child in os.scandir(folder):
                if not child.name.endswith(_SPARED + _LOCKS):
                    with suppress(FileNotFoundError):
                        weighed.append(_weighed(shelf, child.path, counted))
    return sorted(weighed, key=lambda entry: (entry.shelf.cost, entry.used))


def prune(
    limit: int, grace: float = GRACE_SECONDS, present: list[CacheEntry] | None = None
) -> list[CacheEntry]:
    """Removes entries until the cache fits in `limit` bytes, and returns them. 0 removes all.

    What is in use stays, even if that leaves the cache too large. So does what was used in the last
    `grace` seconds. `present` are the entries, if the caller has weighed them.
    """
    present = present or entries()
    excess = sum(entry.size for entry in present) - limit
    oldest_in_use = kept_since()
    now = time.time()
    removed = []
    for entry in present:
        if excess <= 0 and limit:
            break
        is_kept = entry.used >= oldest_in_use and not entry.shelf.is_leased
        spared_for = GRACE_SECONDS if entry.path.endswith(".tmp") else grace
        is_recent = now - entry.used < spared_for
        if not is_kept and not is_recent and _remove(entry):
            excess -= entry.size
            removed.append(entry)
    _remove_idle_locks()
    return removed


def prune_if_due(limit: int) -> list[CacheEntry]:
    """Prunes the cache to `limit` bytes, unless it was weighed so lately that nothing would go.

    Weighing takes seconds. What has come since a recent time is spared anyway, and a cache that
    fitted still does until it gets a new entry, or for a day, as mirrors grow in place.
    """
    stamp = cache_folder("weighed") / str(limit)
    changed_at: list[int] = []
    for name in sorted(SHELVES.keys() - {"digests"}):  # Almost any command adds a digest.
        changed_at += [folder.stat().st_mtime_ns for folder in _folders(name)]
    state = digest(changed_at)
    with suppress(OSError):
        age = time.time() - stamp.stat().st_mtime
        holds_for = _DAY if stamp.read_text() == state else GRACE_SECONDS
        if 0 <= age < holds_for:
            return []
    write_whole(stamp, "")  # Others need not weigh it as well.
    present = entries()
    if sum(entry.size for entry in present) <= limit:
        write_whole(stamp, state)
    return prune(limit, present=present)


def _folders(name: str) -> list[Path]:
    """Returns the folders that hold the entries of the shelf `name`."""
    top = cache_folder(name)
    pattern = SHELVES[name].below
    candidates = top.glob(pattern) if pattern else [top]
    return [path for path in candidates if path.is_dir()]


def _weighed(shelf: Shelf, path: str, counted: set[tuple[int, int]]) -> CacheEntry:
    stat = os.lstat(path)
    used = stat.st_mtime
    if not S_ISDIR(stat.st_mode):  # A small file takes a whole block, and there are many.
        size = max(stat.st_size, stat.st_blocks * 512)
        return CacheEntry(shelf, label="", path=path, size=size, used=used)
    folder = Path(path)
    try:
        label = (folder / READY).read_text() or folder.name
        if shelf.is_leased:
            used = (folder / READY).stat().st_mtime
    except OSError:
        if shelf.is_leased:
            label = "(unfinished)"
            used = 0.0
        elif shelf.below:
            label = "/".join(folder.parts[-3:])
        else:
            label = folder.name
    return CacheEntry(shelf, label=label, path=path, size=_size(folder, counted), used=used)


def _remove(entry: CacheEntry) -> bool:
    """Removes `entry` and returns True, unless it is leased or was used since it was weighed."""
    path = Path(entry.path)
    with suppress(OSError):
        if entry.shelf.is_leased:
            path.lstat()  # Another pruner may have removed it.
            return _remove_unless_leased(path)
        with shelf_locked(path):
            stat = path.lstat()
            if stat.st_mtime != entry.used:
                return False
            if S_ISDIR(stat.st_mode):
                return _remove_unless_leased(path)
            path.unlink()
            return True
    return False


def _remove_unless_leased(folder: Path) -> bool:
    with unless_leased(folder) as is_free:
        if is_free:
            (folder / READY).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
        return is_free


def _remove_idle_locks() -> None:
    """Removes the lock files of entries that are gone, or were never made."""
    folders = []
    for name in SHELVES:
        folders += _folders(name)
    folders += map(cache_folder, CHOICES)
    for folder in folders:
        names = {child.name for child in os.scandir(folder)}
        locked = {name.rpartition(".")[0] for name in names if name.endswith(_LOCKS)}
        for name in locked - names:
            with suppress(OSError), unless_leased(folder / name):
                pass  # Leaving the block removes the locks.


def _size(folder: Path, counted: set[tuple[int, int]]) -> int:
    """Adds up the files below `folder`, but for hard links to those that are `counted` already."""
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
