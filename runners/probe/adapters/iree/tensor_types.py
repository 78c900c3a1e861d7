"""Reads the types of tensors from the IR that IREE dumps after each phase."""

from __future__ import annotations

import re

from zoowatch_probe.static_types import Tensor, Types

# Later phases make sizes dynamic by design, so that dispatches can share their code.
_TYPED_PHASES = ("input", "abi", "preprocessing", "global-optimization")
_OPEN_TENSOR = re.compile(rb"\btensor<((?:\d+x)*[?*]x(?:[\d?]+x)*)(\w+)")
_OPERATOR = re.compile(rb'\s*%\S+ = "?([\w.]+)')


def types_after(phase: str, ir: bytes) -> Types | None:
    """Return the types in the `ir` after `phase`. Of its values, only the first open one counts."""
    if phase not in _TYPED_PHASES:
        return None
    match = _OPEN_TENSOR.search(ir)
    if match is None:
        return Types([])
    sizes = match[1].decode().split("x")[:-1]
    shape = [int(size) if size.isdigit() else None for size in sizes]
    line_start = ir.rfind(b"\n", 0, match.start()) + 1
    operator = _OPERATOR.match(ir, line_start)
    name = operator[1].decode() if operator else ""
    return Types([Tensor(match[2].decode(), None if "*" in sizes else shape, name)])
