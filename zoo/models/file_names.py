"""Files whose names are not UTF-8, which neither the store nor the compilers can take."""

import contextlib
from pathlib import Path

from zoowatch.zoo.support.cache import cache_entry
from zoowatch.zoo.support.hashing import digest

# Python reads such a byte in a file's name as a lone surrogate.
_ESCAPED_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def as_text(name: str) -> str:
    """Return `name` with each byte that is not UTF-8 read as Latin-1."""
    return name.translate(_ESCAPED_BYTES)


def under_a_text_name(path: Path) -> Path:
    """Return `path` if it is text, or else a link to it in the cache, beside links to its
    neighbours.
    """
    if as_text(str(path)) == str(path):
        return path
    folder = cache_entry("links", digest(str(path.parent))) / as_text(path.parent.name)
    folder.mkdir(parents=True, exist_ok=True)
    for entry in path.parent.iterdir():
        with contextlib.suppress(FileExistsError):
            (folder / as_text(entry.name)).symlink_to(entry)
    return folder / as_text(path.name)
