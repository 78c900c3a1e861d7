"""What has moved about in TVM since 2020, found by looking. What a build lacks is None."""

from __future__ import annotations

import importlib
from typing import Any

import tvm


def find(*names: str) -> Any:
    """The first of these dotted names under `tvm` that exists."""
    for name in names:
        found: Any = tvm
        try:
            for part in name.split("."):
                if hasattr(found, part):
                    found = getattr(found, part)
                else:
                    found = importlib.import_module(f"{found.__name__}.{part}")
        except (ImportError, AttributeError):
            continue
        return found
    return None


IRModule = find("IRModule", "relay.Module")
transform = find("transform", "relay.transform")
tir = find("tirx", "tir")
to_tensor = find("runtime.tensor", "nd.array")
# For isinstance, where an empty tuple matches nothing.
PRIM_FUNC = find("tirx.PrimFunc", "tir.PrimFunc") or ()
