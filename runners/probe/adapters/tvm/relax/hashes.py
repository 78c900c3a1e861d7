"""Hashes Relax functions, reading each weight once and not after every pass."""

from __future__ import annotations

import importlib
import inspect
from functools import lru_cache
from typing import Any

from tvm import relax

from zoowatch_probe.adapters.tvm.names import find
from zoowatch_probe.adapters.tvm.soundness import hash_of

_CONSTANT = find("ir.GenericConst", "relax.Constant")


@lru_cache(maxsize=None)
def _skipping_hash() -> Any:
    try:
        hasher = importlib.import_module("tvm_ffi").structural_hash
        return hasher if "skip_tensor_content" in inspect.signature(hasher).parameters else None
    except (ImportError, AttributeError):
        return None


class Hasher:
    def __init__(self) -> None:
        # By address. Each is held, so that no other tensor can come to have it.
        self._weights: dict[int, tuple[Any, int]] = {}

    def __call__(self, functions: list[Any]) -> int | None:
        hasher = _skipping_hash()
        if hasher is None or _CONSTANT is None:
            return hash_of(functions)
        tensors: list[Any] = []

        def collect(expr: Any) -> None:
            if type(expr) is _CONSTANT:
                content = expr.data if hasattr(type(expr), "data") else expr.value
                tensors.extend([content] if hasattr(content, "__dlpack__") else [])

        try:
            for function in functions:
                if walk := getattr(importlib.import_module("tvm_ffi"), "structural_walk", None):
                    walk(function, (_CONSTANT, collect))  # It calls back for these alone.
                else:
                    relax.analysis.post_order_visit(function, collect)
            known, addresses = self._weights, [each.__chandle__() for each in tensors]
            self._weights = {
                address: known.get(address) or (tensor, hasher(tensor))
                for address, tensor in zip(addresses, tensors)
            }
            contents = [self._weights[address][1] for address in addresses]
            attributes = hasher([function.attrs for function in functions], True)
            return hash((hasher(functions, True, True), attributes, *contents))
        except Exception:
            return hash_of(functions)
