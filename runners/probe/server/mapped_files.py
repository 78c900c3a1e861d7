"""Keeps the state of the page cache out of a job's time and memory.

A fork starts with none of its libraries' pages mapped, and takes a fault wherever it first touches
one. How much a fault maps depends on how the file came into the page cache: 64 KiB after small
writes, and up to 2 MiB after large ones or a long read. So two copies of one library differ in how
many faults a job takes, and in how much of them is resident.
"""

from __future__ import annotations

import ctypes
import mmap
from pathlib import Path

_MADV_NOHUGEPAGE = 15
_MADV_POPULATE_READ = 22  # Linux has it since 5.14, which is before its large pages of files.
madvise = ctypes.CDLL(None).madvise
madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def map_all_pages() -> None:
    """Map every page of the files that this process has mapped, and each as a small page."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _, _, inode = line.split()[:5]
        # A shared mapping may be a device's, and holds no code.
        if inode == b"0" or not permissions.startswith(b"r") or permissions.endswith(b"s"):
            continue
        start, end = (int(address, 16) for address in addresses.split(b"-"))
        madvise(start, end - start, _MADV_NOHUGEPAGE)
        madvise(start, end - start, _MADV_POPULATE_READ)


def resident_file_bytes() -> int:
    """Return how much of this process's resident memory is pages of files."""
    return int(Path("/proc/self/statm").read_text().split()[2]) * mmap.PAGESIZE
