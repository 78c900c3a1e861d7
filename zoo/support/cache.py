"""The user's cache folder, and safe ways for several processes to fill it."""

import contextlib
import fcntl
import json
import math
import os
import shutil
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from stat import S_ISDIR
from typing import Any, Self

import platformdirs
from filelock import FileLock

from zoowatch.zoo.support.errors import UserError

READY = ".zoowatch-ready"
_LISTING = f"{READY}-files"
MARKERS = (READY, _LISTING)

# For each cache that the running command has used: its lease there, and that lease's time.
_commands: dict[str | None, tuple["Lease", float]] = {}
_beginning = threading.Lock()
_depth = 0


def _in_cache(*parts: str) -> Path:
    root = os.environ.get("ZOOWATCH_CACHE") or platformdirs.user_cache_dir("zoowatch")
    return Path(root, *parts).expanduser().absolute()


def cache_folder(*parts: str) -> Path:
    folder = _in_cache(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot use the cache folder {folder}: {error.strerror}. "
            "Set ZOOWATCH_CACHE to a folder that you can write to."
        ) from error
    return folder


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file so that no reader ever sees a part of it."""
    if isinstance(content, str):
        content = content.encode()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_note(path: Path) -> Any:
    """Return the JSON in `path`, or None if it is missing or damaged, as by a power cut."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def mark_ready(folder: Path, label: str) -> None:
    """Mark `folder` as filled, with a `label` for people, and list its files for `is_ready`."""
    files = []
    start = len(str(folder)) + 1
    # Strings and not Paths, which would be slow for the thousands of files of an environment.
    for parent, _, names in os.walk(folder):
        for name in names:
            file = os.path.join(parent, name)  # noqa: PTH118
            if _has_content(file) and file[start:] not in MARKERS:
                files.append(file[start:])
    write_whole(folder / _LISTING, json.dumps(files))
    write_whole(folder / READY, label)


def is_ready(folder: Path) -> bool:
    """Whether `folder` was filled, and no cleaner or power cut has removed or emptied a file."""
    if not (folder / READY).exists():
        return False
    files = read_note(folder / _LISTING)
    return files is not None and all(_has_content(f"{folder}/{name}") for name in files)


def _has_content(file: str) -> bool:
    try:
        return os.lstat(file).st_size > 0
    except OSError:
        return False


def make_once(folder: Path, fill: Callable[[Path], object], label: str = "") -> Path:
    """Have `fill` fill `folder`, unless some process already has.

    The folder is filled in place, as virtual environments cannot be moved. What an interrupted
    attempt left behind has no marker, and is removed first. So is a folder that has been damaged.
    """
    with Lease(folder):
        if not is_ready(folder):
            with FileLock(f"{folder}.lock"):
                if not is_ready(folder):  # Another process may have filled it while we waited.
                    _refill(folder, fill)
                    mark_ready(folder, label)
    return folder


def _refill(folder: Path, fill: Callable[[Path], object]) -> None:
    (folder / READY).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        fill(folder)
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise


class Lease:
    """Marks a folder as used, and keeps it from being pruned until released or dropped."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.descriptor = _locked(folder, fcntl.LOCK_SH)
        self.release = weakref.finalize(self, os.close, self.descriptor)
        mark_used(folder / READY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@contextlib.contextmanager
def unless_leased(folder: Path) -> Iterator[bool]:
    """Yield whether no one uses `folder`. If so, no one can until the block ends.

    If the folder is gone by then, its lock files go too. So take FOLDER.lock only while you hold a
    lease, or have the folder from `cache_entry`.
    """
    try:
        descriptor = _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        yield False
        return
    try:
        yield True
        if not folder.exists():
            Path(f"{folder}.lock").unlink(missing_ok=True)
            Path(f"{folder}.lease").unlink(missing_ok=True)
    finally:
        os.close(descriptor)


def _locked(folder: Path, mode: int) -> int:
    """Lock the lease file of `folder` in `mode`, and return the descriptor that holds the lock."""
    file = Path(f"{folder}.lease")
    while True:
        with contextlib.ExitStack() as stack:
            # On NFS, only a file that is open for writing takes an exclusive lock.
            access = os.O_WRONLY if mode & fcntl.LOCK_EX else os.O_RDONLY
            descriptor = os.open(file, access | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, mode)
            with contextlib.suppress(FileNotFoundError):  # It may have been removed meanwhile.
                if os.path.samestat(os.fstat(descriptor), file.stat()):
                    stack.pop_all()
                    return descriptor


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def cache_entry(*parts: str) -> Path:
    """Return the path of a file or folder in the cache that no one prunes until this command ends.

    It may be still to be made. There may be 250,000 entries, so they have no lease each. The
    command leases one file, whose time says when it began, and whatever has been used since then is
    spared.
    """
    entry = _in_cache(*parts)
    _, began = _command()
    try:
        stat = entry.lstat()
    except OSError:
        return cache_folder(*parts[:-1]) / parts[-1]
    if S_ISDIR(stat.st_mode) or stat.st_mtime < began:  # A folder's time moves as it is removed.
        with shelf_locked(entry, fcntl.LOCK_SH):
            mark_used(entry)
    return entry


@contextlib.contextmanager
def shelf_locked(entry: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Lock the folder that holds `entry`.

    Pruning holds this lock around a removal, so that `cache_entry` either refreshes the entry in
    time or finds it gone.
    """
    descriptor = os.open(entry.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def this_command() -> str:
    """Return a name that only the running command has."""
    lease, _ = _command()
    return lease.folder.name[:12]


def _command() -> tuple[Lease, float]:
    """Return this command's lease on the cache, and its time. The first call takes the lease."""
    cache = os.environ.get("ZOOWATCH_CACHE")
    with _beginning:
        if cache not in _commands:
            lease = Lease(cache_folder("commands") / uuid.uuid4().hex)
            _commands[cache] = lease, os.fstat(lease.descriptor).st_mtime
        return _commands[cache]


@contextlib.contextmanager
def one_command() -> Iterator[None]:
    """Treat the block as one command, whose end lets go of all that `cache_entry` returned.

    That matters in a process that lives on. Blocks may nest, and the outermost one counts.
    """
    global _depth
    _depth += 1
    try:
        yield
    finally:
        _depth -= 1
        while _commands and not _depth:
            _, (lease, _) = _commands.popitem()
            with lease, contextlib.suppress(OSError):
                Path(f"{lease.folder}.lease").unlink()


def kept_since() -> float:
    """Return when the oldest running command began, or infinity if none is running."""
    times = [math.inf]
    for file in cache_folder("commands").iterdir():
        with contextlib.suppress(FileNotFoundError):
            times.append(file.stat().st_mtime)
            # Another user's may not be ours to lock, and then counts as running.
            with contextlib.suppress(PermissionError), unless_leased(file.with_suffix("")) as free:
                if free:
                    times.pop()
    return min(times)
