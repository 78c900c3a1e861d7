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
    """Those that have left it, or are back. One that a command merely leaves out stays in."""
    present = {name for names in selection.listed.values() for name in names}
    present |= {model.name for model in selection.models}
    # After a mistake, or without the config, a model that is missing may only be out of reach.
    is_sure = not selection.mistakes and not selection.failures
    has_config = bool(config.model_fields_set)

    def is_removed(each: StoredName) -> bool:
        if each.kind == "pipeline":
            is_known = each.name in config.pipeline_names
            return not is_known and (each.removed or has_config)
        if each.name in present:
            return False
        return each.removed or (is_sure and _is_gone(each, selection, config, has_config))

    return [
        each._replace(removed=not each.removed)
        for each in stored
        if is_removed(each) != each.removed
    ]


def _is_gone(model: StoredName, selection: Selection, config: Config, has_config: bool) -> bool:
    if model.origin is None:
        return False
    if {model.origin, model.origin.rpartition(":")[0]} & selection.listed.keys():
        return True
    if model.origin.startswith("/"):
        return any(map(_was_deleted, [model.origin.partition(":")[0], model.path or "/"]))
    named = model.origin.partition(":")[0]
    declared = [name for name, entry in config.models.items() if entry.declares]
    if named in (*declared, *config.suites, "pytest"):
        return _was_deleted(model.path or "/")
    return has_config and named != "hf" and not built_in_suite(named)


def _was_deleted(path: str) -> bool:
    """Where its folder is missing too, a disk may be unmounted, or this be another machine."""
    return path.startswith("/") and not os.path.lexists(path) and Path(path).parent.is_dir()
