"""The sizes of dynamic dimensions that depend on others."""

from __future__ import annotations

import ast
import operator
import re
from typing import Any, Callable

from zoowatch_probe.formats.reader import Input

_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
}
_CACHE = re.compile("past|cache", re.IGNORECASE)


def size_of(dim: str, size_named: Callable[[str], int]) -> int:
    """Exporters write formulas such as "past_sequence_length + 1". Any other text is a name."""

    def value(node: Any) -> int:
        if isinstance(node, ast.Name):
            return size_named(node.id)
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return node.value
        return int(_OPERATIONS[type(node.op)](value(node.left), value(node.right)))

    # Without a space, "batch-size" is more likely one name.
    if not re.search(r"[+*/]| - ", dim):
        return size_named(dim)
    try:
        return max(value(ast.parse(dim.strip(), mode="eval").body), 0)
    except (SyntaxError, ValueError, AttributeError, KeyError, ZeroDivisionError):
        return size_named(dim)


def names_in(dim: str) -> set[str]:
    names = {dim}
    size_of(dim, lambda name: names.add(name) or 1)  # type: ignore[func-returns-value]
    return names


def mask_formulas(inputs: list[Input]) -> dict[str, str]:
    """A decoder's mask covers its cache and its new tokens, whatever its length is called."""
    ranked = [(each.name, each.shape) for each in inputs if each.shape and len(each.shape) > 1]
    masks = {s[-1] for name, s in ranked if "mask" in name.lower() and isinstance(s[-1], str)}
    others = [(name, shape) for name, shape in ranked if "mask" not in name.lower()]
    past = [d for n, s in others if _CACHE.search(n) for d in s[1:] if isinstance(d, str)]
    new = [shape[1] for name, shape in others if not _CACHE.search(name)]
    own = masks - {dim for _, shape in others for dim in shape}
    if not (past and new and past[0].isidentifier() and re.fullmatch(r"\w+", str(new[0]))):
        return {}
    return {str(dim): f"{past[0]} + {new[0]}" for dim in own if str(dim).isidentifier()}
