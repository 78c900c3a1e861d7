"""Watches which files of a tree are opened.

It asks the kernel about the folders (inotify), and so sees every process on the machine: also a
build server that was already running, or a container that has the tree mounted. A tree with
more folders than fs.inotify.max_user_watches cannot be watched, and its build is not shared.
"""

import errno
import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from inotify_simple import INotify, flags

EVERYTHING = "*/*/"  # in place of a path, where some may have been missed


@contextmanager
def watching(tree: Path, folders: Iterable[str], opened: Callable[[str], None]) -> Iterator[None]:
    """Calls `opened`, on another thread, with each file that is opened in `folders` of `tree`."""
    with ExitStack() as stack:
        try:
            events = stack.enter_context(INotify())
            named = {events.add_watch(tree / folder, flags.OPEN): folder for folder in folders}
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EMFILE, errno.ENOSYS, errno.EPERM):
                raise
            opened(EVERYTHING)  # The system allows no more watches.
        else:
            has_ended = threading.Event()
            reader = threading.Thread(target=_read, args=(events, named, opened, has_ended))
            reader.start()
            stack.callback(reader.join)
            stack.callback(has_ended.set)
        yield


def _read(
    events: INotify,
    folders: dict[int, str],
    opened: Callable[[str], None],
    has_ended: threading.Event,
) -> None:
    while True:
        is_last = has_ended.is_set()
        for event in events.read(timeout=0 if is_last else 20):
            if event.mask & flags.Q_OVERFLOW:
                opened(EVERYTHING)
            elif event.mask & flags.OPEN and not event.mask & flags.ISDIR:
                opened(posixpath.join(folders[event.wd], event.name))
        if is_last:
            return
