"""The generators of the `generated` suites.

Another seed gives other values and sizes. Only in `mixed` does it also give other choices.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import recipes as recipes  # Importing them registers them.
from .microsoft import OWN_OPERATORS
from .pairs import pair_templates
from .patterns import PATTERNS
from .schemas import operator_templates
from .writing import covering_models, mixed_models, write

MIXED_MODELS = 600


def operators(folder: Path, seed: int = 0, prefix: str = "") -> dict[str, Any]:
    return write(folder, covering_models([*operator_templates(), *OWN_OPERATORS], seed, prefix))


def patterns(folder: Path, seed: int = 0, prefix: str = "") -> dict[str, Any]:
    return write(folder, covering_models([*PATTERNS, *pair_templates()], seed, prefix))


def mixed(folder: Path, seed: int = 0) -> dict[str, Any]:
    templates = [*operator_templates(), *OWN_OPERATORS, *PATTERNS, *pair_templates()]
    return write(folder, mixed_models(templates, seed, MIXED_MODELS))
