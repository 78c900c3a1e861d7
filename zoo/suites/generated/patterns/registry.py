"""The templates that build more than one operator."""

from __future__ import annotations

from typing import Callable, TypeVar

from ..sketch import Sketch
from ..writing import Outputs, Template

_B = TypeVar("_B", bound=Callable[[Sketch], Outputs])
PATTERNS: list[Template] = []


def pattern(build: _B) -> _B:
    """Its models are named after the function, so a function keeps its name."""
    PATTERNS.append(Template(build.__name__, build, "pattern"))
    return build
