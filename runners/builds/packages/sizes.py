"""Finds out how large a download is, before it starts.

From an index that serves neither metadata nor parts of files, uv has downloaded each wheel already,
to choose the packages.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from rich.filesize import decimal

from zoowatch.runners.builds.packages import published
from zoowatch.runners.builds.packages.index import uv_settings
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count

_HEAD_SECONDS = 5
_HEADS_AT_ONCE = 16


@dataclass(frozen=True)
class Download:
    known_bytes: int
    unknown: int  # the packages whose size nobody tells

    def __str__(self) -> str:
        size = decimal(self.known_bytes)
        if not self.unknown:
            return f"That downloads up to {size}."  # uv may have some of it in its own cache.
        packages = count(self.unknown, "package")
        if not self.known_bytes:
            return f"The size of its {packages} is unknown."
        return f"That downloads up to {size}, and {packages} of unknown size."


def download_of(pins: Sequence[str], python: str) -> Download:
    """Adds up the files that installing `pins` takes. It never fails: the installation will."""
    try:
        files = published.files_of(pins, python)
    except Untestable:
        return Download(0, len(pins))
    with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
        sizes = list(pool.map(_size_of, files))
    return Download(sum(filter(None, sizes)), sizes.count(None))


def _size_of(file: published.File) -> int | None:
    """Takes the index's word, or else asks for the file's length, as many indexes give no sizes."""
    if "size" in file:
        return int(file["size"])
    address = urlsplit(file.get("url", ""))
    try:
        if address.scheme not in ("http", "https"):
            path = Path(file.get("path") or unquote(address.path))
            return path.stat().st_size if path.is_file() else None
        settings, _ = uv_settings(os.environ)
        answer = requests.head(
            file["url"],
            allow_redirects=True,
            timeout=_HEAD_SECONDS,
            headers={"Accept-Encoding": "identity"},
            verify=settings.get("SSL_CERT_FILE") or True,
        )
        answer.raise_for_status()
        return int(answer.headers["Content-Length"]) or None
    except (OSError, KeyError, ValueError):
        return None
