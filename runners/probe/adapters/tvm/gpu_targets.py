"""Gives a bare GPU target an architecture, if there is no card. A reproducer holds this text."""

from __future__ import annotations

import json
from typing import Mapping

import tvm

_LIMITS = {"max_shared_memory_per_block": 49152, "max_threads_per_block": 1024}
_MI300 = {"kind": "rocm", "mcpu": "gfx942"}
# TVM's own guesses are sm_50 and gfx900, which today's toolkits have dropped.
_STATED: dict[str, Mapping[str, object]] = {
    "cuda": {"kind": "cuda", "arch": "sm_90", **_LIMITS},
    "nvptx": {"kind": "nvptx", "mcpu": "sm_90"},
    "rocm": _MI300,
    "hip": _MI300,  # TVM has no such name, and other compilers have no other.
}


def with_architecture(target: str) -> str:
    """Return `target` as TVM is to get it. With a card, TVM takes the architecture from that."""
    stated = _STATED.get(target)
    if stated is None:
        return target
    device = tvm.rocm if stated is _MI300 else getattr(tvm, "cuda", None) or tvm.gpu
    if device(0).exist:
        return str(stated["kind"])
    return json.dumps(stated)
