"""The generator of the graphs that are builders."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import aliases, calls, control_flow, fusions, layouts, views
from .scripts import PART, source_of

FAMILIES = [
    *views.FAMILIES,
    *aliases.FAMILIES,
    *layouts.FAMILIES,
    *fusions.FAMILIES,
    *control_flow.FAMILIES,
    *calls.FAMILIES,
]


def builders(folder: Path, prefix: str = "") -> dict[str, Any]:
    """Writes the file of each graph whose name starts with `prefix`."""
    settings = {}
    for family in FAMILIES:
        for label, script in family.scripts():
            name = PART + label
            if not name.startswith(prefix):
                continue
            file = f"{label}.py"
            (folder / file).write_text(source_of(script))
            settings[name] = {
                "builder": f"{file}:make",
                "tags": ["generated", "torch", "graph", family.name],
                "decompose": False,
                "batch": True,
            }
    return settings
