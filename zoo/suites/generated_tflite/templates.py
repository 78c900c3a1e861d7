"""The lists of templates. A template's function joins one by its decorator."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence, TypeVar, Union

from .sketch import Sketch
from .tensors import Tensor

Outputs = Union[Tensor, Sequence[Tensor]]
_Build = TypeVar("_Build", bound=Callable[[Sketch], Outputs])


class Template(NamedTuple):
    name: str
    build: Callable[[Sketch], Outputs]
    family: str  # "operator" or "chain"; also a tag
    crosses_int8: bool = False  # whether each of its own choices is tried in int8 too


TEMPLATES: list[Template] = []


def recipe(*operators: str, crosses_int8: bool = False) -> Callable[[_Build], _Build]:
    """Makes a function the template of each of `operators`. Its sketch's `name` says which."""

    def register(build: _Build) -> _Build:
        for operator in operators:
            TEMPLATES.append(Template(operator, build, "operator", crosses_int8))
        return build

    return register


def chain(build: _Build) -> _Build:
    """Makes a function the template of a chain, which is named after it."""
    TEMPLATES.append(Template(build.__name__, build, "chain"))
    return build
