"""Binds the weights that a frontend kept as parameters. A reproducer holds this file's text.

That happens right after the import, so `keep_weights` tests the frontend alone.
"""

from __future__ import annotations

from typing import Any

from tvm import relax


def with_weights_bound(module: Any) -> Any:
    """Return `module` with constants for the last parameters of main, which are its weights."""
    module, weights = relax.frontend.detach_params(module)
    values = list(weights.get("main", []))
    if not values:
        return module
    parameters = list(module["main"].params)[-len(values) :]
    return relax.transform.BindParams("main", dict(zip(parameters, values)))(module)
