"""Tells a function that a pass only wrapped anew from one that it changed."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

# These mean only what they hold. A variable is not among them: its identity is its meaning.
_WRAPPERS = {"PrimFunc", "Function", "SeqExpr", "BindingBlock", "DataflowBlock", "FuncType"}


def is_unchanged(old: Any, new: Any) -> bool:
    """Say whether `new` is `old`, or only holds the same objects in new wrappers."""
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
    if kind.__name__ not in _WRAPPERS:
        return False
    names = _fields_of(kind)
    if not names:
        return False
    return all(is_unchanged(getattr(old, name), getattr(new, name)) for name in names)


@lru_cache(maxsize=None)
def _fields_of(kind: type) -> list[str]:
    """List the names of the fields of `kind`, or none in a build that does not tell them all."""
    names = []
    type_info = getattr(kind, "__tvm_ffi_type_info__", None)
    while type_info is not None:
        names += [field.name for field in type_info.fields]
        type_info = type_info.parent_type_info
    if all(hasattr(kind, name) for name in names):
        return names
    return []
