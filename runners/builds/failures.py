"""Remembers the commits that do not build, with their logs, so that they are not built again."""

import json

from zoo.cache import cache_folder, write_whole
from zoo.errors import Unbuildable


def remember(key: str, label: str, error: Unbuildable) -> None:
    note = {"label": label, "message": error.message, "log": error.log}
    write_whole(cache_folder("failures") / key, json.dumps(note))


def recall(key: str | None) -> Unbuildable | None:
    if key is None or not (cache_folder("failures") / key).exists():
        return None
    note = json.loads((cache_folder("failures") / key).read_text())
    return Unbuildable(f"{note['message']} (Remembered; --rerun builds it again.)", note["log"])


def forget(*keys: str | None) -> None:
    for key in filter(None, keys):
        (cache_folder("failures") / key).unlink(missing_ok=True)


def remembered() -> dict[str, dict[str, str]]:
    notes = sorted(cache_folder("failures").glob("[!.]*"))
    return {note.name: json.loads(note.read_text()) for note in notes}
