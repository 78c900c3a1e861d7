"""The user's cache folder, and safe ways for several processes to fill it."""

import contextlib
import fcntl
import json
import os
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import platformdirs
from filelock import FileLock

from zoo.errors import UserError

READY = ".zoowatch-ready"
_LISTING = f"{READY}-files"
MARKERS = (READY, _LISTING)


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


def read_note(path: Path) -> Any:
    """Its JSON. None if it is missing, or damaged as by a power cut, and so is to be made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def mark_ready(folder: Path, label: str) -> None:
    found = (os.path.join(at, n) for at, _, names in os.walk(folder) for n in names)  # noqa: PTH118
    start = len(str(folder)) + 1
    files = [file[start:] for file in found if _has_content(file) and file[start:] not in MARKERS]
    write_whole(folder / _LISTING, json.dumps(files))
    write_whole(folder / READY, label)


def is_ready(folder: Path) -> bool:
    """Whether it was filled, and no cleaner or power cut has since removed or emptied a file."""
    if not (folder / READY).exists():
        return False
    files = read_note(folder / _LISTING) if (folder / _LISTING).exists() else []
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
                if not is_ready(folder):
                    (folder / READY).unlink(missing_ok=True)
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir(parents=True)
                    try:
                        fill(folder)
                    except Exception:
                        shutil.rmtree(folder, ignore_errors=True)
                        raise
                    mark_ready(folder, label)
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
