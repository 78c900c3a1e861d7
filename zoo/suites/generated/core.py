"""Which models make `generated-core`, for a compiler that has no time for all.

A frontend has a branch for each of an operator's own choices and versions, and for operands that
are constant, fed or symbolic. Lowering goes wrong at the edges: of ranks, sizes and dtypes. So the
core has each model whose choices are all of those kinds. It leaves out what mostly tests optimizers
and tables of kernels: surroundings, further dtypes, and the near misses of fusions.
"""

from __future__ import annotations

from .choices import Kind
from .sketch import Sketch
from .versions import MODERN_OPSET

CORE = "core"  # the tag of those models
_OPERANDS = {"all_fed", "folded", "stated_defaults", "symbolic", "weights_kept"}
_DTYPES = {"bool", "float16", "int32", "int32_indices", "int64", "uint8"}
_SHAPES = {"rank0", "rank1", "ones", "empty", "large"}
# They go with most other choices, and lead no converter down another path.
_ONLY_ALONE = {"float16", "non_finite"}
# These modules of `patterns/` spell out what optimizers fuse, in operators that have models of
# their own. Only their defaults are in the core.
_FUSIONS = {"activations", "convolutions", "norms", "products", "transformers"}


def is_core(family: str, module: str, sketch: Sketch) -> bool:
    """Says whether the core has the model in `sketch`, by its template's `family` and `module`."""
    choices = sketch.choices
    if module.rpartition(".")[2] in _FUSIONS:
        return not choices.taken
    if family == "pair" or sketch.opsets[""] < MODERN_OPSET:
        return False
    if len(choices.taken) > 1 and _ONLY_ALONE.intersection(choices.taken):
        return False
    for label in choices.taken:
        is_own = choices.offers[label].kind is Kind.OWN or label in choices.crossed
        if not (is_own or (family == "operator" and _is_core_form(sketch, label))):
            return False
    return True


def _is_core_form(sketch: Sketch, label: str) -> bool:
    if label in _SHAPES:
        return sketch.minds_shapes or label == "rank0"
    offer = sketch.choices.offers[label]
    is_source = offer.operand is not None
    return is_source or offer.topic == "opset" or label in _OPERANDS or label in _DTYPES
