"""Ids made from content."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from zoowatch.zoo.support.cache import cache_folder, mark_used, write_whole

_JSON = json.JSONEncoder(sort_keys=True)
# Below this, reading a file costs less than looking up its remembered digest.
_SMALL = 1 << 20
# File times are coarse: a file changed this recently could change again and keep its time.
_SETTLED_NS = 2 * 10**9


@dataclass(frozen=True, slots=True)
class Stamp:
    """Tells whether files have been touched, without reading them."""

    files: tuple[Path, ...] = ()
    marks: tuple[tuple[int, int, int, int], ...] = ()

    @classmethod
    def of(cls, files: Iterable[Path]) -> "Stamp":
        files = tuple(files)
        stats = map(Path.stat, files)
        return cls(files, tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats))

    def holds(self) -> bool:
        try:
            return not self.files or self == self.of(self.files)
        except OSError:
            return False


def digest(*parts: object) -> str:
    """An id for any values that JSON can hold."""
    return hashlib.sha256(_JSON.encode(parts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    if path.stat().st_size < _SMALL:
        return _read_digest(path)
    return remembered("file", [path], lambda: _read_digest(path))


def tree_digest(
    root: Path, suffixes: tuple[str, ...] = ("",), beside_code: tuple[str, ...] = ()
) -> str:
    """An id for the files below `root`, also behind links, leaving out bytecode and hidden files.

    Files that end in one of `beside_code` count too, in folders that hold Python.
    """
    if not root.is_dir():
        return file_digest(root) if root.is_file() else ""
    files: list[Path] = []
    seen: set[Path] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:  # A link leads back, or to a twin.
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(n for n in subfolders if n != "__pycache__" and n[0] != ".")
        has_code = any(name.endswith(".py") for name in names)
        wanted = suffixes + beside_code if has_code else suffixes
        found = (Path(folder, n) for n in sorted(names) if n[0] != "." and n.endswith(wanted))
        files += filter(Path.is_file, found)
    return remembered(
        f"tree {root}",
        files,
        lambda: digest([(str(file.relative_to(root)), file_digest(file)) for file in files]),
    )


def remembered(topic: str, files: list[Path], compute: Callable[[], str]) -> str:
    """What `compute` makes of `files`, recomputed only after one of them has changed."""
    stamp = Stamp.of(files)
    note = cache_folder("digests") / digest(topic, list(map(str, files)), stamp.marks)
    with contextlib.suppress(FileNotFoundError):
        if known := note.read_text():
            mark_used(note)
            return known
    settled = all(time.time_ns() - changed > _SETTLED_NS for *_, changed in stamp.marks)
    value = compute()
    if settled:
        write_whole(note, value)
    return value


def _read_digest(path: Path) -> str:
    content = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 16):
            content.update(block)
    return content.hexdigest()[:32]
