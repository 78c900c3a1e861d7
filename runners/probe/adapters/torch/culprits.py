"""Finds the pass behind wrong outputs, by compiling again without each."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple

from zoowatch_probe.adapters.torch.options import INDUCTOR
from zoowatch_probe.adapters.torch.recording import AOT_AUTOGRAD, DYNAMO, FUSION, LOWERING

VECTORIZATION = "vectorization"
# Each backend does what the one before it does, and the step that is named.
_BACKENDS = [
    (DYNAMO, "eager"),
    (AOT_AUTOGRAD, "aot_eager"),
    ("decompositions", "aot_eager_decomp_partition"),
]


class Change(NamedTuple):
    disabled: tuple[str, ...] = ()
    backend: str | None = None


def behind_wrong_outputs(
    changed: Mapping[str, bool], backend: str, is_right: Callable[[Change], bool | None]
) -> str | None:
    """`changed` has the FX passes in their order. `is_right` is None for a trial with no answer."""
    # The last first, as an earlier one may only have prepared its pattern.
    for name in reversed([name for name in changed if changed[name]]):
        if is_right(Change((name,))):
            return name
    if backend != INDUCTOR:
        own = next((name for name, each in _BACKENDS if each == backend), backend)
        return {True: own, False: DYNAMO, None: None}[is_right(Change(backend="eager"))]
    # No fingerprint shows a change to a constant, or to a node's strides.
    idle = [name for name in changed if not changed[name]]
    if idle and is_right(Change(tuple(idle))):
        return next((name for name in reversed(idle) if is_right(Change((name,)))), None)
    for name, each in _BACKENDS:
        if not (right := is_right(Change(backend=each))):
            return None if right is None else name
    if is_right(Change(tuple(changed))) is not False:
        return None  # Several FX passes may be wrong.
    for name in (FUSION, VECTORIZATION):
        if (right := is_right(Change((name,)))) is not False:
            return name if right else None
    return LOWERING
