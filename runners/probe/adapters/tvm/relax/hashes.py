"""Hashes Relax functions, reading each weight once and not after every pass."""

from __future__ import annotations

import importlib
import inspect
from functools import lru_cache
from typing import Any

from tvm import relax

from zoowatch_probe.adapters.tvm.moved_names import find
from zoowatch_probe.adapters.tvm.trusted_checkers import hash_of

_CONSTANT = find("ir.GenericConst", "relax.Constant")


@lru_cache(maxsize=None)
def _skipping_hash() -> Any:
    """Return the build's structural hash, if that can leave out the contents of tensors."""
    try:
        hasher = importlib.import_module("tvm_ffi").structural_hash
        parameters = inspect.signature(hasher).parameters
    except (ImportError, AttributeError):
        return None
    if "skip_tensor_content" in parameters:
        return hasher
    return None


def _tensors_in(functions: list[Any]) -> list[Any]:
    tensors = []

    def collect(expr: Any) -> None:
        if type(expr) is _CONSTANT:
            content = expr.data if hasattr(type(expr), "data") else expr.value
            if hasattr(content, "__dlpack__"):
                tensors.append(content)

    walk = getattr(importlib.import_module("tvm_ffi"), "structural_walk", None)
    for function in functions:
        if walk:
            walk(function, (_CONSTANT, collect))  # It calls back for these alone.
        else:
            relax.analysis.post_order_visit(function, collect)
    return tensors


class Hasher:
    def __init__(self) -> None:
        # Each tensor and its hash, by address. It is held, so that no other can get its address.
        self._weights: dict[int, tuple[Any, int]] = {}

    def __call__(self, functions: list[Any]) -> int | None:
        hasher = _skipping_hash()
        if hasher is None or _CONSTANT is None:
            return hash_of(functions)
        try:
            weights = {}
            contents = []
            for tensor in _tensors_in(functions):
                address = tensor.__chandle__()
                weights[address] = self._weights.get(address) or (tensor, hasher(tensor))
                contents.append(weights[address][1])
            self._weights = weights
            attributes = hasher([function.attrs for function in functions], True)
            return hash((hasher(functions, True, True), attributes, *contents))
        except Exception:
            return hash_of(functions)
