"""The generator of the models that are written directly."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..parts import may_start_with
from . import chains as chains  # Importing them registers them.
from . import recipes as recipes
from .templates import TEMPLATES
from .writing import PREFIX, Generated, covering_models, write


def generate(folder: Path, seed: int = 0, prefix: str = "") -> dict[str, Any]:
    models: list[Generated] = []
    for template in TEMPLATES:
        if may_start_with(PREFIX + template.name, prefix):
            models.extend(covering_models(template, seed))
    return write(folder, models)
