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
        marks = []
        for file in files:
            stat = file.stat()
            marks.append((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return cls(files, tuple(marks))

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
    """Return an id for the files below `root` that end in one of `suffixes`, also behind links.

    Bytecode and hidden files are left out. In folders that hold Python, the files that end in one
    of `beside_code` count too.
    """
    if root.is_file():
        return file_digest(root)
    if not root.is_dir():
        return ""
    files = _files_below(root, suffixes, beside_code)

    def compute() -> str:
        return digest([(str(file.relative_to(root)), file_digest(file)) for file in files])

    return remembered(f"tree {root}", files, compute)


def _files_below(root: Path, suffixes: tuple[str, ...], beside_code: tuple[str, ...]) -> list[Path]:
    files = []
    seen: set[Path] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:  # A link leads back, or to a twin.
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if name != "__pycache__" and not name.startswith(".")
        )
        wanted = suffixes
        if any(name.endswith(".py") for name in names):
            wanted += beside_code
        for name in sorted(names):
            if name.endswith(wanted) and not name.startswith("."):
                files.append(Path(folder, name))
    return [file for file in files if file.is_file()]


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
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
