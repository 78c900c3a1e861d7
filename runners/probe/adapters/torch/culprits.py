"""Finds the pass behind wrong outputs, by compiling again without each."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple, Optional

from zoowatch_probe.adapters.torch.options import INDUCTOR
from zoowatch_probe.adapters.torch.recording import AOT_AUTOGRAD, DYNAMO, FUSION

VECTORIZATION = "vectorization"
# Each backend does what the one before it does, and the step that is named.
_BACKENDS = [
    (DYNAMO, "eager"),
    (AOT_AUTOGRAD, "aot_eager"),
    ("decompositions", "aot_eager_decomp_partition"),
]


class Change(NamedTuple):
    """How a trial compiles differently from the job."""

    disabled: tuple[str, ...] = ()
    backend: str | None = None


# Tells whether the outputs are right with a change. None means that the trial has no answer.
Trial = Callable[[Change], Optional[bool]]


def behind_wrong_outputs(changed: Mapping[str, bool], backend: str, is_right: Trial) -> str | None:
    """Return the step of `backend` without which the outputs are right, if `is_right` can tell.

    `changed` has the FX passes in their order, and whether each one changed the graph.
    """
    changing = [name for name in changed if changed[name]]
    if guilty := _last_that_mends(changing, is_right):
        return guilty
    if backend != INDUCTOR:
        return _behind_other_backend(backend, is_right)

    # No fingerprint shows a change to a constant, or to a node's strides.
    idle = [name for name in changed if not changed[name]]
    if idle and is_right(Change(disabled=tuple(idle))):
        return _last_that_mends(idle, is_right)
    for step, lesser_backend in _BACKENDS:
        answer = is_right(Change(backend=lesser_backend))
        if answer is None:
            return None
        if not answer:
            return step
    if is_right(Change(disabled=tuple(changed))) is not False:
        return None  # Several FX passes may be wrong.
    for step in (FUSION, VECTORIZATION):
        answer = is_right(Change(disabled=(step,)))
        if answer is None:
            return None
        if answer:
            return step
    # No trial tells the lowering from the code generation, or from the C++ compiler.
    return INDUCTOR


def _last_that_mends(passes: list[str], is_right: Trial) -> str | None:
    """Try without each of `passes`, the last first: an earlier one may only prepare its pattern."""
    for name in reversed(passes):
        if is_right(Change(disabled=(name,))):
            return name
    return None


def _behind_other_backend(backend: str, is_right: Trial) -> str | None:
    """Decide between Dynamo and `backend`, which is not Inductor."""
    answer = is_right(Change(backend="eager"))
    if answer is None:
        return None
    if not answer:
        return DYNAMO
    steps = {name: step for step, name in _BACKENDS}
    return steps.get(backend, backend)
