"""What has moved about in TVM since 2020, found by looking. What a build lacks is None."""

from __future__ import annotations

import importlib
from functools import lru_cache
from typing import Any

import tvm


@lru_cache(maxsize=None)  # Each name that is not there costs a search of the import path.
def find(*names: str) -> Any:
    """Return the first of these dotted `names` under `tvm` that exists, or None."""
    for name in names:
        member: Any = tvm
        try:
            for part in name.split("."):
                if hasattr(member, part):
                    member = getattr(member, part)
                else:
                    member = importlib.import_module(f"{member.__name__}.{part}")
        except (ImportError, AttributeError):
            continue
        return member
    return None


IRModule = find("IRModule", "relay.Module")
transform = find("transform", "relay.transform")
tir = find("tirx", "tir")
to_tensor = find("runtime.tensor", "nd.array")
# For isinstance, where an empty tuple matches nothing.
PRIM_FUNC = find("tirx.PrimFunc", "tir.PrimFunc") or ()
