"""Hands TVM an exported program as it is. A reproducer holds this file's text."""

from __future__ import annotations

import inspect
from typing import Any


def without_decomposition(frontend: Any, program: Any) -> dict[str, bool]:
    """Prepare the loaded `program`, and return the options with which `frontend` keeps it whole."""
    import torch
    from torch.fx.passes.shape_prop import TensorMetadata

    # TVM reads these. Exporting and decomposing both set them, and a file does not keep them.
    for node in program.graph.nodes:
        value = node.meta.get("val")
        if torch.is_tensor(value) and value.layout == torch.strided:
            described = (value.shape, value.dtype, value.requires_grad, value.stride())
            node.meta.setdefault("tensor_meta", TensorMetadata(*described, None, False, {}))
    if "run_ep_decomposition" not in inspect.signature(frontend).parameters:
        return {}
    return {"run_ep_decomposition": False}
