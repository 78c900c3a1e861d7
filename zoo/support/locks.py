"""Takes turns on what serves one writer or many readers, such as the database file."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PATIENCE = 10  # seconds before we say why nothing happens


@contextmanager
def turn(path: Path, write: bool) -> Iterator[None]:
    """Wait for a turn to read or `write` the file `path`, and keep it until the block ends.

    Whoever waits holds a gate, so busy readers cannot starve a writer.
    """
    with _lock_file(path, "gate") as gate, _lock_file(path, "lock") as lock:
        if gate is not None and lock is not None:
            _acquire(gate, fcntl.LOCK_EX, path)
            _acquire(lock, fcntl.LOCK_EX if write else fcntl.LOCK_SH, path)
            fcntl.flock(gate, fcntl.LOCK_UN)
        yield


@contextmanager
def presence(path: Path) -> Iterator[None]:
    """Let `is_deserted` know that this process works on `path`, until the block ends or it dies."""
    with _lock_file(path, "busy") as lock:
        if lock is not None:
            _acquire(lock, fcntl.LOCK_SH, path)
        yield


def is_deserted(path: Path) -> bool:
    """Decide whether it is certain that no process has a `presence` on `path`."""
    try:
        with Path(f"{path}.busy").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def lock_files(path: Path) -> list[Path]:
    """List the files by which processes take turns on `path`, and show their presence."""
    return [Path(f"{path}.{name}") for name in ("gate", "lock", "busy")]


@contextmanager
def _lock_file(path: Path, name: str) -> Iterator[int | None]:
    try:
        descriptor = os.open(f"{path}.{name}", os.O_RDONLY | os.O_CREAT, 0o666)
    except OSError:  # A store in a read-only folder, where no one has written.
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, mode: int, path: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.005)
    print(f"Waiting for another zoowatch command to let go of {path}.", file=sys.stderr)
    fcntl.flock(descriptor, mode)
