"""Measures the memory of a process together with the processes that it started."""

import contextlib
import time
from collections import defaultdict
from typing import NamedTuple

import psutil  # A node that has only Ray gets Ray's own copy.

# Listing a process's descendants goes over every process of the machine, which on a large node can
# take tens of milliseconds. So a watcher spends at most this share of its time on that.
_LISTING_SHARE = 0.05
# For so long a pid is taken to be the same process. The kernel uses all other pids in between.
_SAME_PID_SECONDS = 5


class MemoryUse(NamedTuple):
    allocated: int  # the resident bytes that are no pages of files
    address_space: int  # in bytes, and so at least the size of all that is mapped


def memory_use_of(pid: int) -> MemoryUse:
    """Return the memory of the process `pid` alone, which is none if it has ended."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return MemoryUse(allocated=0, address_space=0)
    return MemoryUse(allocated=memory.rss - memory.shared, address_space=memory.vms)


class MemoryWatcher:
    """Measures a process and its descendants, cheaply enough to be asked many times a second."""

    def __init__(self) -> None:
        self._descendants: dict[int, list[psutil.Process]] = {}  # of the pid last listed
        self._next_listing = 0.0
        self._parents: dict[int, int] = {}  # of all processes, by pid
        self._parents_expire = 0.0

    def look(self, pid: int) -> int:
        """Return the resident bytes of `pid` and its descendants, or 0 if it has ended."""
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
        self._update_parents()
        children = defaultdict(list)
        for pid, parent in self._parents.items():
            children[parent].append(pid)
        family = [process]
        for member in family:
            for pid in children.pop(member.pid, ()):
                with contextlib.suppress(psutil.Error):
                    family.append(psutil.Process(pid))
        self._descendants = {process.pid: family[1:]}
        self._next_listing = time.monotonic() + (time.thread_time() - began) / _LISTING_SHARE

    def _update_parents(self) -> None:
        """Read the parent of each process that is new. psutil would read all of them each time."""
        known = self._parents
        if time.monotonic() > self._parents_expire:
            known = {}
            self._parents_expire = time.monotonic() + _SAME_PID_SECONDS
        self._parents = {}
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                self._parents[pid] = known[pid] if pid in known else psutil.Process(pid).ppid()
