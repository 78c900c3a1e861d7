"""Tells a function that a pass only wrapped anew from one that it changed."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

# These mean only what they hold. A variable is not among them: its identity is its meaning.
_WRAPPERS = {"PrimFunc", "Function", "SeqExpr", "BindingBlock", "DataflowBlock", "FuncType"}


def is_unchanged(old: Any, new: Any) -> bool:
    kind = old.__class__
    if kind is not new.__class__:
        return False
    if not hasattr(kind, "__chandle__"):
        return bool(old is new or (hasattr(old, "same_as") and old.same_as(new)))
    # By address, as on 0.25 a type's `same_as` calls itself without end.
    if old.__chandle__() == new.__chandle__():
        return True
    if kind.__name__ == "Array":
        return len(old) == len(new) and all(map(is_unchanged, old, new))
    names = _fields_of(kind) if kind.__name__ in _WRAPPERS else []
    return bool(names) and all(is_unchanged(getattr(old, n), getattr(new, n)) for n in names)


@lru_cache(maxsize=None)
def _fields_of(kind: type) -> list[str]:
    """Empty in builds that do not tell."""
    names, described = [], getattr(kind, "__tvm_ffi_type_info__", None)
    while described is not None:
        names += [each.name for each in described.fields]
        described = described.parent_type_info
    return names if all(hasattr(kind, name) for name in names) else []
