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
    """Return the size of `dim`, given the size of each name from `size_named`.

    Exporters write formulas such as "past_sequence_length + 1". Any other text is a name.
    """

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
    """Return `dim` itself, and the names in it if it is a formula."""
    names = {dim}

    def note(name: str) -> int:
        names.add(name)
        return 1

    size_of(dim, note)
    return names


def mask_formulas(inputs: list[Input]) -> dict[str, str]:
    """Return a formula for each dimension that, among `inputs`, is only the length of a mask.

    A decoder's mask covers its cache and its new tokens, whatever its length is called.
    """
    mask_lengths = set()
    other_dims: set[int | str] = set()
    cache_lengths: list[str] = []
    token_lengths = []
    for spec in inputs:
        if not spec.shape or len(spec.shape) < 2:
            continue
        if "mask" in spec.name.lower():
            mask_lengths.add(spec.shape[-1])
            continue
        other_dims.update(spec.shape)
        if _CACHE.search(spec.name):
            cache_lengths += [dim for dim in spec.shape[1:] if isinstance(dim, str)]
        else:
            token_lengths.append(spec.shape[1])
    if not cache_lengths or not cache_lengths[0].isidentifier():
        return {}
    if not token_lengths or not re.fullmatch(r"\w+", str(token_lengths[0])):
        return {}
    formulas = {}
    for dim in mask_lengths - other_dims:
        if isinstance(dim, str) and dim.isidentifier():
            formulas[dim] = f"{cache_lengths[0]} + {token_lengths[0]}"
    return formulas
