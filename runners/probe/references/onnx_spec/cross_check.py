"""Decides what a model's outputs are expected to be, when no single reference is trusted.

ONNX Runtime's outputs stand if the second reference agrees. If it does not, its own outputs stand
only where the whole difference comes from operators on which ONNX Runtime is known to depart from
the spec. So every other operator of the model has still been confirmed by both.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from zoowatch_probe.formats.cases import Value, flatten
from zoowatch_probe.formats.onnx_files import all_graphs
from zoowatch_probe.formats.reader import NoReference, is_quantized
from zoowatch_probe.outputs.rounding import Precision
from zoowatch_probe.references.onnx_spec.evaluation import evaluate
from zoowatch_probe.references.onnx_spec.operator import ML

# Add an operator only after reading its spec against both references. Its class in this package
# says what ONNX Runtime gets wrong. For the trees, that also approximates PROBIT.
SPEC_DECIDES = {
    ("", "Gather"),  # ONNX Runtime copies only the first string of each slice.
    ("", "RoiAlign"),
    (ML, "SVMRegressor"),
    (ML, "TreeEnsemble"),
    (ML, "TreeEnsembleClassifier"),
    (ML, "TreeEnsembleRegressor"),
}
# ONNX Runtime's own operators have no spec but ONNX Runtime.
_RUNTIMES_DOMAIN = "com.microsoft"

# The references may differ by this share of an output's largest value. It is loose, as it looks for
# another meaning, and not for rounding.
_SHARE = 1e-4
_COARSE_SHARE = 0.05


def outputs_by_the_spec(
    model: Any, feeds: dict[str, Value], outputs: list[Value], dtypes: list[str]
) -> list[Value] | None:
    """Return what replaces ONNX Runtime's `outputs` for `feeds`, or None if they are confirmed.

    `dtypes` are those in `model`. Raises NoReference if nothing says which outputs are right.
    """
    operators = _operators(model)
    runtimes_own = {operator for operator in operators if operator[0] == _RUNTIMES_DOMAIN}
    precision = Precision(dtypes, is_quantized([name for _, name in operators]))
    share = _COARSE_SHARE if precision.is_coarse else _SHARE

    second = _evaluated(model, feeds, runtimes_own)
    if agree(outputs, second, share):
        return None
    if decided := operators & SPEC_DECIDES:
        with_runtimes_faults = _evaluated(model, feeds, runtimes_own | decided)
        if agree(outputs, with_runtimes_faults, share):
            return [np.asarray(right, wrong.dtype) for right, wrong in zip(second, outputs)]
    raise NoReference("ONNX Runtime and onnx's evaluator disagree on this model")


def _operators(model: Any) -> set[tuple[str, str]]:
    operators = set()
    for graph in all_graphs(model):
        operators.update([(node.domain, node.op_type) for node in graph.node])
    return operators


def _evaluated(
    model: Any, feeds: dict[str, Value], left_to_runtime: set[tuple[str, str]]
) -> list[Value]:
    try:
        return evaluate(model, feeds, left_to_runtime)
    except MemoryError:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:  # The evaluator wraps an operator's error in one that says less.
            cause = cause.__cause__
        reason = " ".join(str(cause).split())[:200].rstrip(".")
        raise NoReference(f"onnx's evaluator cannot confirm ONNX Runtime ({reason})") from error


def agree(first: list[Value], second: list[Value], share: float) -> bool:
    """Say whether the outputs `first` and `second` differ by at most `share` of their sizes."""
    ones, others = flatten(first), flatten(second)
    if len(ones) != len(others):
        return False
    return all(_arrays_agree(one, other, share) for one, other in zip(ones, others))


def _arrays_agree(one: Any, other: Any, share: float) -> bool:
    if one.shape != other.shape:
        return False
    if one.dtype.kind in "OU":
        return bool(np.array_equal(one.astype(str), other.astype(str)))
    if one.dtype.kind in "biu" and one.dtype.itemsize > 2:  # Too wide for the codes of a quantizer.
        return bool(np.array_equal(one, other))
    one, other = one.astype(np.float64), other.astype(np.float64)
    largest = np.abs(one[np.isfinite(one)]).max(initial=0)
    return bool(np.allclose(one, other, rtol=0, atol=share * largest + 1e-6, equal_nan=True))
