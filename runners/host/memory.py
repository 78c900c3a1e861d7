"""Measures the memory of a process together with the processes that it started."""

import contextlib
import time

import psutil  # A node that has only Ray gets Ray's own copy.

# Listing a process's descendants reads every process of the machine, which on a large node takes
# tens of milliseconds. So a watcher spends at most this share of its time on that.
_LISTING_SHARE = 0.05


def resident_bytes(pid: int) -> int:
    """Return the memory of the process `pid` and its descendants, or 0 if it has ended."""
    return MemoryWatcher().look(pid)


class MemoryWatcher:
    """Measures as `resident_bytes` does, and is cheap enough to be asked many times a second."""

    def __init__(self) -> None:
        self._descendants: dict[int, list[psutil.Process]] = {}  # of the pid last listed
        self._next_listing = 0.0

    def look(self, pid: int) -> int:
        try:
            process = psutil.Process(pid)
            total = process.memory_info().rss
            if time.monotonic() >= self._next_listing:
                self._list_descendants(process)
        except psutil.Error:
            return 0
        for descendant in self._descendants.get(pid, ()):
            with contextlib.suppress(psutil.Error):
                # A forked child shares most of its pages, which must not count twice.
                total += descendant.memory_full_info().uss
        return total

    def _list_descendants(self, process: psutil.Process) -> None:
        began = time.thread_time()
        self._descendants = {process.pid: process.children(recursive=True)}
        self._next_listing = time.monotonic() + (time.thread_time() - began) / _LISTING_SHARE
