"""Which of a store's models and pipelines have been taken out of the zoo."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from zoowatch.zoo.config import Config
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.models.suites import built_in_suite


class StoredName(NamedTuple):
    kind: str  # "model" or "pipeline"
    name: str
    origin: str | None  # and `path`: where a model was found last
    path: str | None
    removed: bool


def changes_to_the_zoo(
    stored: Iterable[StoredName], selection: Selection, config: Config
) -> list[StoredName]:
    """Return the `stored` names that have left the zoo or are back, with their new `removed`.

    A model that this command's `selection` merely leaves out stays in the zoo.
    """
    present = {model.name for model in selection.models if not model.is_deleted}
    deleted = {model.name for model in selection.models if model.is_deleted}
    for names in selection.listed.values():
        present |= names
    # After a mistake, or without the config, a model that is missing may only be out of reach.
    is_sure = not selection.mistakes and not selection.failures
    has_config = bool(config.model_fields_set)

    def is_removed(entry: StoredName) -> bool:
        if entry.kind == "pipeline":
            is_known = entry.name in config.pipeline_names
            return not is_known and (entry.removed or has_config)
        if entry.name in present:
            return False
        return entry.removed or (is_sure and _is_gone(entry, selection, config, has_config))

    # The store may be about to hear of a deleted test for the first time.
    changes = [StoredName("model", name, None, None, removed=True) for name in sorted(deleted)]
    for entry in stored:
        if entry.kind == "model" and entry.name in deleted:
            continue
        removed = is_removed(entry)
        if removed != entry.removed:
            changes.append(entry._replace(removed=removed))
    return changes


def _is_gone(model: StoredName, selection: Selection, config: Config, has_config: bool) -> bool:
    """Whether a stored `model` that the `selection` lacks can no longer be found at its origin."""
    if model.origin is None:
        return False
    without_pattern = model.origin.rpartition(":")[0]
    if model.origin in selection.listed or without_pattern in selection.listed:
        return True
    start = model.origin.partition(":")[0]
    if start.startswith("/"):
        return _was_deleted(start) or _was_deleted(model.path)
    if start == "pytest" or config.declares(start):
        return _was_deleted(model.path)
    return has_config and start != "hf" and not built_in_suite(start)


def _was_deleted(path: str | None) -> bool:
    """Whether `path` is missing from a folder that is still there.

    Where the folder is missing too, a disk may be unmounted, or this may be another machine.
    """
    if not path or not path.startswith("/"):
        return False
    return not os.path.lexists(path) and Path(path).parent.is_dir()
