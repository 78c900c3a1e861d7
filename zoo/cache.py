"""The user's cache folder, and safe ways for several processes to fill it."""

import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from zoo.errors import UserError

READY = ".zoowatch-ready"


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("ZOOWATCH_CACHE") or platformdirs.user_cache_dir("zoowatch")
    folder = Path(root).expanduser().absolute().joinpath(*parts)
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


def make_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Have `fill` fill `folder`, unless some process already has.

    The folder is filled in place, as virtual environments cannot be moved. What an interrupted
    attempt left behind has no marker, and is removed first.
    """
    if not (folder / READY).exists():
        with FileLock(f"{folder}.lock"):
            if not (folder / READY).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                fill(folder)
                (folder / READY).touch()
    return folder
