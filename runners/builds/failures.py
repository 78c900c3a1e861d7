"""Remembers the commits that do not build, with their logs, so that they are not built again.

One failure may be the machine's: a killed linker, a full disk, a lost connection. So it holds only
for the command that met it. Once a later command has met it too, it holds for good.
"""

import json
import time

from zoowatch.zoo.support.cache import cache_folder, read_note, write_whole
from zoowatch.zoo.support.errors import Unbuildable


def remember(key: str, label: str, error: Unbuildable, earlier: str | None = None) -> None:
    """`earlier` is the key of a failure that this one takes the place of."""
    note = {"label": label, "message": error.message, "log": error.log}
    before = read_note(cache_folder("failures") / (earlier or key))
    is_repeated = before and before["message"] == error.message
    forget(earlier)
    once = {} if is_repeated else {"once_at": time.time()}
    write_whole(cache_folder("failures") / key, json.dumps(note | once))


def has_failed(key: str) -> bool:
    return read_note(cache_folder("failures") / key) is not None


def recall(key: str | None, since: float) -> Unbuildable | None:
    """`since` is when the command began."""
    note = read_note(cache_folder("failures") / key) if key else None
    if note is None or note.get("once_at", since) < since:
        return None
    outlook = (
        "The next command builds it once more."
        if "once_at" in note
        else "Remembered. To have it built again, first run: zoowatch builds --retry"
    )
    return Unbuildable(f"{note['message']} ({outlook})", note["log"])


def forget_earlier(key: str, since: float) -> None:
    """Unless it has failed for the first time `since` the command began."""
    note = read_note(cache_folder("failures") / key)
    if note and note.get("once_at", 0) < since:
        forget(key)


def forget(*keys: str | None) -> None:
    for key in filter(None, keys):
        (cache_folder("failures") / key).unlink(missing_ok=True)


def remembered() -> dict[str, dict[str, str]]:
    notes = {file.name: read_note(file) for file in sorted(cache_folder("failures").glob("[!.]*"))}
    return {
        key: {name: note[name] for name in ("label", "message", "log")}
        for key, note in notes.items()
        if note
    }
