"""Keeps the cache within its size, by removing what was used longest ago."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zoo.cache import READY, cache_folder, unless_leased, write_whole
from zoo.hashing import digest

# The shelves that are pruned, and what each holds.
SHELVES = {
    "checkouts": "checkout",
    "parcels": "files from a driver",
    "environments": "environment",
    "wheels": "package from a folder",
    "natives": "native build",
    "trees": "build tree",
}
# A running command may be about to use what it has just made.
GRACE_SECONDS = 600


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    label: str
    folder: Path
    size: int
    used: float


def entries() -> list[CacheEntry]:
    """In the order of removal: what is cheap to make again goes before any native build."""
    found, counted = [], set[tuple[int, int]]()
    for cache_name, kind in reversed(SHELVES.items()):
        for folder in filter(Path.is_dir, cache_folder(cache_name).iterdir()):
            try:
                label, used = (folder / READY).read_text(), (folder / READY).stat().st_mtime
            except OSError:
                label, used = "(unfinished)", 0.0
            found.append(CacheEntry(kind, label, folder, _size(folder, counted), used))
    costly = {SHELVES["wheels"]: 1, SHELVES["natives"]: 1, SHELVES["trees"]: 2}
    return sorted(found, key=lambda entry: (costly.get(entry.kind, 0), entry.used))


def prune(
    limit: int, grace: float = GRACE_SECONDS, present: list[CacheEntry] | None = None
) -> list[CacheEntry]:
    """Returns what was removed. What is in use stays, even if that leaves the cache too large."""
    present = present or entries()
    excess = sum(entry.size for entry in present) - limit
    removed = []
    for entry in present:
        if (excess <= 0 and limit) or time.time() - entry.used < grace:
            continue
        with unless_leased(entry.folder) as free:
            if free:
                (entry.folder / READY).unlink(missing_ok=True)
                shutil.rmtree(entry.folder, ignore_errors=True)
                excess -= entry.size
                removed.append(entry)
    return removed


def prune_if_due(limit: int) -> list[CacheEntry]:
    """Weighing the cache takes seconds. What has come since a recent time is spared anyway, and a
    cache that fitted still does until it gets a new entry.
    """
    stamp = cache_folder("weighed") / str(limit)
    names = digest(
        [sorted(p.name for p in cache_folder(cache_name).iterdir()) for cache_name in SHELVES]
    )
    with suppress(OSError):
        if 0 <= time.time() - stamp.stat().st_mtime < GRACE_SECONDS or stamp.read_text() == names:
            return []
    present = entries()
    fits = sum(entry.size for entry in present) <= limit
    write_whole(stamp, names if fits else "")
    return prune(limit, present=present)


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
