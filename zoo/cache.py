"""The user's cache folder, and safe ways for several processes to fill it."""

import contextlib
import fcntl
import os
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

import platformdirs
from filelock import FileLock

from zoo.errors import UserError

READY = ".zoowatch-ready"


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("ZOOWATCH_CACHE") or platformdirs.user_cache_dir("zoowatch")
    folder = Path(root, *parts).expanduser().absolute()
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
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_once(folder: Path, fill: Callable[[Path], object], label: str = "") -> Path:
    """Have `fill` fill `folder`, unless some process already has.

    The folder is filled in place, as virtual environments cannot be moved. What an interrupted
    attempt left behind has no marker, and is removed first.
    """
    with Lease(folder):
        if not (folder / READY).exists():
            with FileLock(f"{folder}.lock"):
                if not (folder / READY).exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir(parents=True)
                    try:
                        fill(folder)
                    except Exception:
                        shutil.rmtree(folder, ignore_errors=True)
                        raise
                    write_whole(folder / READY, label)
    return folder


class Lease:
    """Marks a folder as used, and keeps it from being pruned until released or dropped."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        descriptor = os.open(f"{folder}.lease", os.O_RDONLY | os.O_CREAT, 0o666)
        self.release = weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        with contextlib.suppress(OSError):
            os.utime(folder / READY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@contextlib.contextmanager
def unless_leased(folder: Path) -> Iterator[bool]:
    """Whether no one uses the folder. If so, no one can until the block ends."""
    with Path(f"{folder}.lease").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
