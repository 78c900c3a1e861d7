"""Files whose names are not UTF-8, which neither the store nor the compilers can take."""

import contextlib
from pathlib import Path

from zoowatch.zoo.support.cache import cache_entry
from zoowatch.zoo.support.hashing import digest


def as_text(name: str) -> str:
    """Bytes that are no UTF-8 are read as Latin-1."""
    return "".join(chr(ord(c) - 0xDC00) if "\udc80" <= c <= "\udcff" else c for c in name)


def under_a_text_name(path: Path) -> Path:
    """The path itself, or a link to it in the cache, beside links to all its neighbours."""
    if as_text(str(path)) == str(path):
        return path
    folder = cache_entry("links", digest(str(path.parent))) / as_text(path.parent.name)
    folder.mkdir(parents=True, exist_ok=True)
    for entry in path.parent.iterdir():
        with contextlib.suppress(FileExistsError):
            (folder / as_text(entry.name)).symlink_to(entry)
    return folder / as_text(path.name)
