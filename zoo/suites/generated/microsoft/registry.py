"""The templates of the domain com.microsoft."""

from __future__ import annotations

from typing import Any, Callable, Sequence, TypeVar

from ..sketch import MICROSOFT, Sketch
from ..writing import Outputs, Template

_B = TypeVar("_B", bound=Callable[[Sketch], Outputs])
_PREFIX = "microsoft."
OWN_OPERATORS: list[Template] = []


def own_operator(operators: str) -> Callable[[_B], _B]:
    """Registers the decorated function as the template of `operators`, which spaces separate."""

    def register(build: _B) -> _B:
        for name in operators.split():
            OWN_OPERATORS.append(Template(_PREFIX + name, build, "operator"))
        return build

    return register


def operator_of(s: Sketch) -> str:
    return s.template[len(_PREFIX) :]


def node(s: Sketch, ranks: Sequence[int | None], *inputs: Any, **attributes: Any) -> list[str]:
    """Adds the template's operator, with an output of each of `ranks`. None leaves one out."""
    s.is_continuous = False  # Quantizers leave these operators alone.
    s.many(f"{MICROSOFT}.{operator_of(s)}", len(ranks), *inputs, **attributes)
    added = s.nodes[-1]
    outputs = []
    for index, rank in enumerate(ranks):
        if rank is None:
            added.output[index] = ""
        else:
            outputs.append(s.declare(added.output[index], rank))
    return outputs


def optional(s: Sketch, name: str, shape: Sequence[int]) -> str | None:
    """Adds the weights `name`, and offers to leave them out."""
    if s.flag(f"no_{name}"):
        return None
    return s.weights(name, shape)
