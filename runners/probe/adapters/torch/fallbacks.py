"""Counts what torch.compile leaves to eager. A reproducer holds a copy of this file."""

import re
from collections import Counter
from typing import Any, Dict, List

from torch._dynamo.utils import counters
from torch._inductor import ir

GRAPH_BREAK, WHOLE_MODEL = "graph break", "the whole model"
# Inductor's own passes call these kernels, as faster than the code that it would generate.
_CHOSEN = re.compile(r"aten\._scaled_dot_product|aten\._int_mm|(mkldnn|mkl|onednn|inductor)\w*\.")
_FALLBACKS = tuple(
    getattr(ir, name)
    for name in ("FallbackKernel", "ScatterFallback", "IndexPutFallback")
    if hasattr(ir, name)
)


def fallbacks_in(lowering: Any) -> "List[str]":
    """The operator of each call of an eager kernel, without its overload."""
    calls = (each.op_overload for each in lowering.operations if isinstance(each, _FALLBACKS))
    names = (str(getattr(each, "overloadpacket", each)) for each in calls)
    return [name for name in names if not _CHOSEN.match(name)]


def count_fallbacks(operators: "List[str]") -> "Dict[str, int]":
    """With the graph breaks, by Dynamo's counters."""
    whole = [] if counters["stats"]["unique_graphs"] else [WHOLE_MODEL]
    return dict(Counter([*operators, *(GRAPH_BREAK for _ in graph_breaks()), *whole]))


def graph_breaks() -> "List[str]":
    """The reason for each, and for each frame that Dynamo gave up on."""
    reasons = [*counters["graph_break"].elements(), *counters["unimplemented"].elements()]
    return [reason.strip().partition("\n")[0] for reason in reasons]
