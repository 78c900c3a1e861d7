"""Remembers the commits that do not build, with their logs, so that they are not built again.

One failure may be the machine's: a killed linker, a full disk, a lost connection. So it holds only
for the command that met it. Once a later command has met it too, it holds for good.
"""

import json

from zoowatch.zoo.support.cache import cache_folder, read_note, this_command, write_whole
from zoowatch.zoo.support.errors import Unbuildable, Untestable


def error_for(code: int, message: str, log: str) -> Untestable:
    """Returns the error of a build that exited with `code`. A killed one is not remembered."""
    is_killed = code < 0 or code in (137, 143)  # A shell reports SIGKILL and SIGTERM so.
    if is_killed:
        return Untestable(message, log)
    return Unbuildable(message, log)


def remember(key: str, label: str, error: Unbuildable, earlier: str | None = None) -> None:
    """Notes that the build `key` failed with `error`, in place of the failure under `earlier`."""
    note: dict[str, object] = {"label": label, "message": error.message, "log": error.log}
    before = read_note(cache_folder("failures") / (earlier or key))
    is_repeated = before and before["message"] == error.message
    if not is_repeated:
        note["once_at"] = this_command()
    forget(earlier)
    write_whole(cache_folder("failures") / key, json.dumps(note))


def has_failed(key: str) -> bool:
    return read_note(cache_folder("failures") / key) is not None


def recall(key: str) -> Unbuildable | None:
    """Returns the failure of the build `key`, if it holds for this command."""
    note = read_note(cache_folder("failures") / key)
    if note is None:
        return None
    if "once_at" not in note:
        outlook = "Remembered. To have it built again, first run: zoowatch builds --retry"
    elif note["once_at"] == this_command():
        outlook = "The next command builds it once more."
    else:
        return None
    return Unbuildable(f"{note['message']} ({outlook})", note["log"])


def forget(*keys: str | None) -> None:
    for key in filter(None, keys):
        (cache_folder("failures") / key).unlink(missing_ok=True)


def remembered() -> dict[str, dict[str, str]]:
    """Returns the label, message and log of every failure that is noted, by its key."""
    failures = {}
    for file in sorted(cache_folder("failures").glob("[!.]*")):
        if note := read_note(file):
            failures[file.name] = {name: note[name] for name in ("label", "message", "log")}
    return failures
