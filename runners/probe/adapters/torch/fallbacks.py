"""Counts what torch.compile leaves to eager. A reproducer holds a copy of this file."""

import re
from collections import Counter
from typing import Any, Dict, List

from torch._dynamo.utils import counters, graph_break_reasons
from torch._inductor import ir

GRAPH_BREAK = "graph break"
_BRANCH = "Data-dependent branching"
WHOLE_MODEL = "the whole model"
RECOMPILE = "recompile"  # for new sizes, although their axes were marked as dynamic
# Inductor's own passes call these kernels, as faster than the code that it would generate.
_CHOSEN = re.compile(r"aten\._scaled_dot_product|aten\._int_mm|(mkldnn|mkl|onednn|inductor)\w*\.")
_FALLBACK_NAMES = ("FallbackKernel", "ScatterFallback", "IndexPutFallback")
_FALLBACKS = tuple(getattr(ir, name) for name in _FALLBACK_NAMES if hasattr(ir, name))


def fallbacks_in(lowering: Any) -> "List[str]":
    """List the operator, without its overload, of each call of an eager kernel in `lowering`."""
    names = []
    for operation in lowering.operations:
        if isinstance(operation, _FALLBACKS):
            overload = operation.op_overload
            name = str(getattr(overload, "overloadpacket", overload))
            if not _CHOSEN.match(name):
                names.append(name)
    return names


def count_fallbacks(operators: "List[str]") -> "Dict[str, int]":
    """Count `operators`, and add what Dynamo's counters say that it left to eager."""
    counts = Counter(operators)
    for _ in graph_breaks():
        counts[GRAPH_BREAK] += 1
    if not graph_count():
        counts[WHOLE_MODEL] += 1
    return dict(counts)


def graph_count() -> int:
    return int(counters["stats"]["unique_graphs"])


def graph_breaks() -> "List[str]":
    """List the reason for each graph break, and for each frame that Dynamo gave up on."""
    reasons = [*counters["graph_break"].elements(), *counters["unimplemented"].elements()]
    if not any(reason.startswith(_BRANCH) for reason in reasons):
        # Up to 2.10, the counters leave out an `if` on a tensor.
        for broken in graph_break_reasons:
            if str(broken.reason).startswith("generic_jump"):
                reasons.append(_BRANCH)
    return [reason.strip().partition("\n")[0] for reason in reasons]
