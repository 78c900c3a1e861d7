"""The start of Relax's default pipeline, which is the part that lowers operators in Python."""

from __future__ import annotations

from typing import Any

from tvm import relax


def legalize(module: Any) -> Any:
    """Return `module` with its operators turned into TIR."""
    for name in ("DispatchSampling", "DispatchSortScan"):
        if hasattr(relax.backend, name):  # The first builds with Relax lack them.
            module = getattr(relax.backend, name)()(module)
    return relax.transform.LegalizeOps()(module)
