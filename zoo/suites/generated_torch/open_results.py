"""Tells which calls have one right result. No compiler may be blamed for the others."""

from __future__ import annotations

import math
import re
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .calls import Step, Trial, attempt, tensors_in

_NARROW_INTEGERS = (torch.int8, torch.uint8, torch.int16)
# A call with a tensor of any other dtype, such as a complex one, is left out.
_DTYPES = (
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.bool, torch.int32, torch.int64, *_NARROW_INTEGERS),
)
_LARGEST_TENSOR = 10_000  # values
_LARGEST_INTEGER = 2**31

# The indices that these return depend on how they break ties.
_BREAKS_TIES = re.compile(
    r"(arg)?sort|topk|kthvalue|(nan)?median|mode|(cum|arg)?(max|min)|.*max_pool.*"
)
# Signs, pivots or the bits of a hash are for the implementation to choose.
_HAS_A_CHOICE = re.compile(
    r"_?(linalg_)?(svd|eigh?|eigvals|qr|geqrf|lu|lu_factor|ldl_factor|lu_with_info|lstsq)(_ex)?"
    r"|hash_tensor|resize(_as)?"
)
# It is not said how these round a mean of integers.
_AVERAGES = re.compile(r"_?upsample_.*(linear|cubic).*|.*avg_pool.*")
_UNINITIALISED = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
_SHORTEST_MOVED = 9  # The reference's other inputs move the values of tensors this large.


def has_no_fixed_values(trial: Trial) -> bool:
    """Says whether the outputs are random or uninitialised, so that the model is only compiled."""
    if _UNINITIALISED.fullmatch(trial.steps[-1].name):
        return True
    return any(step.is_random for step in trial.steps)


def is_sound(trial: Trial) -> bool:
    """Says whether `trial` is small, has plain tensors, and leaves nothing open but chance."""
    tensors = trial.call.tensors + tensors_in([step.result for step in trial.steps])
    for tensor in tensors:
        is_plain = tensor.layout == torch.strided and tensor.dtype in _DTYPES
        if not is_plain or tensor.numel() > _LARGEST_TENSOR:
            return False
    if any(map(_leaves_a_choice, trial.steps)):
        return False
    if has_no_fixed_values(trial):
        return True
    return _stays_in_range(trial) and not _overflows_narrow_integers(trial)


def _leaves_a_choice(step: Step) -> bool:
    arguments = step.arguments
    if _HAS_A_CHOICE.fullmatch(step.name) or arguments.get("sorted") is False:
        return True
    if _AVERAGES.fullmatch(step.name):
        return not step.operand.is_floating_point()
    if step.name == "hardtanh":
        return bool(arguments.get("min_val", -1) > arguments.get("max_val", 1))
    if step.name in ("bucketize", "searchsorted"):
        sequence = arguments["boundaries" if step.name == "bucketize" else "sorted_sequence"]
        return sequence.numel() >= _SHORTEST_MOVED or bool((sequence.diff() < 0).any())
    if _BREAKS_TIES.fullmatch(step.name) and not arguments.get("stable"):
        results = tensors_in(step.result)
        has_indices = len(results) > 1 or step.name.startswith("arg")
        return has_indices and step.operand.unique().numel() < step.operand.numel()
    return _writes_a_place_twice(step)


def _writes_a_place_twice(step: Step) -> bool:
    """Says whether `step` overwrites one element with two values, of which either may win."""
    arguments = step.arguments
    writes = ("scatter", "index_copy", "put", "index_put")
    if step.name not in writes or arguments.get("accumulate") or "reduce" in arguments:
        return False
    places = torch.arange(step.operand.numel()).reshape(step.operand.shape)
    if step.name == "index_put":
        written = torch.ops.aten.index(places, arguments["indices"])
    elif step.name == "put":
        written = places.take(arguments["index"])
    elif step.name == "index_copy":
        written = arguments["index"]
    else:
        written = places.gather(arguments["dim"], arguments["index"])
    return bool(written.unique().numel() < written.numel())


def _stays_in_range(trial: Trial) -> bool:
    """Says whether no value leaves the domain of a function, or the range of its dtype."""
    inputs = trial.call.tensors
    arguments = pytree.tree_leaves([step.arguments for step in trial.steps])
    if not all(map(_is_finite, inputs)):
        # What a comparison or a test makes of a NaN is settled. Its place in an order is not.
        is_test = trial.is_pointwise and trial.outputs[0].dtype == torch.bool
        if not is_test and "nan" not in trial.steps[0].name:
            return False
    asks_for_infinity = any(isinstance(value, float) and math.isinf(value) for value in arguments)
    has_negative_floats = any(_is_negative_float(value) for value in arguments)
    for output in trial.outputs:
        if output.is_floating_point():
            is_in_range = not output.isnan().any() and (asks_for_infinity or _is_finite(output))
        elif output.dtype == torch.bool:
            is_in_range = True
        else:
            wraps = output.dtype == torch.uint8 and has_negative_floats
            is_huge = bool((output.double().abs() >= _LARGEST_INTEGER).any())
            is_in_range = not (wraps or is_huge or asks_for_infinity)
        if not is_in_range:
            return False
    return True


def _is_finite(tensor: Any) -> bool:
    return bool(tensor.isfinite().all())


def _is_negative_float(value: Any) -> bool:
    if torch.is_tensor(value):
        return value.is_floating_point() and bool((value < 0).any())
    return isinstance(value, float) and value < 0


def _overflows_narrow_integers(trial: Trial) -> bool:
    """Says whether the integer outputs would be others if the integer inputs had 64 bits."""
    narrow = (*_NARROW_INTEGERS, torch.int32)
    inputs = trial.call.tensors
    if not any(tensor.dtype in narrow for tensor in inputs):
        return False
    widened = [tensor.long() if tensor.dtype in narrow else tensor for tensor in inputs]
    wide = attempt(trial.call.with_operands(widened))
    if wide is None:
        return False
    for output, wide_output in zip(trial.outputs, wide.outputs):
        if output.dtype in narrow and not torch.equal(output.long(), wide_output.long()):
            return True
    return False
