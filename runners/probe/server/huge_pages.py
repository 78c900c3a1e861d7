"""Makes forks cheap. A fork copies an entry for each page, and a loaded compiler has 100,000."""

from __future__ import annotations

from pathlib import Path

from zoowatch_probe.server.mapped_files import madvise

_MADV_COLLAPSE = 25  # Linux has it since 6.1. An older one refuses, and forks are only slower.
_HUGE_PAGE = 2 << 20


def collapse_loaded_memory() -> None:
    """Move what this process has allocated and filled into huge pages.

    What a job allocates later keeps its small pages, so its memory is measured as before.
    """
    for start, end in _filled_ranges():
        start += -start % _HUGE_PAGE
        end -= end % _HUGE_PAGE
        if start < end:
            madvise(start, end - start, _MADV_COLLAPSE)


def _filled_ranges() -> list[tuple[int, int]]:
    """List the anonymous mappings that are nearly all resident. Any other would grow."""
    ranges = []
    start = end = 0
    for line in Path("/proc/self/smaps").read_bytes().splitlines():
        first, second, *_ = line.split()
        if not first.endswith(b":"):
            start, end = (int(address, 16) for address in first.split(b"-"))
        elif first == b"Anonymous:" and int(second) * 1024 > 0.9 * (end - start):
            ranges.append((start, end))
    return ranges
