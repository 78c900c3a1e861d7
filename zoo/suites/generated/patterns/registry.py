"""The templates that build more than one operator."""

from __future__ import annotations

from typing import Callable, TypeVar

from ..sketch import Sketch
from ..writing import Outputs, Template

_B = TypeVar("_B", bound=Callable[[Sketch], Outputs])
PATTERNS: list[Template] = []


def pattern(build: _B) -> _B:
    """Registers `build` as a pattern. Its models are named after it, so it must keep its name."""
    PATTERNS.append(Template(build.__name__, build, "pattern"))
    return build
