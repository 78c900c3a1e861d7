"""Varies the call of an ATen operator by its schema, one argument at a time."""

from __future__ import annotations

import math
import re
from typing import Any, Iterator

import torch

from .calls import Call, is_operator_call, tensors_in
from .variety import AXIS_NAMES

# These change how a result is stored or reached, or its gradient, and not what it is.
_MEANINGLESS = re.compile(
    r"device|layout|pin_memory|memory_format|generator|non_blocking|copy|implicit|check_errors"
    r"|cudnn.*|sparse.*|scale_grad_by_freq|momentum|padding_idx|assume_unique|half_to_float"
)
# These count from the end, or from the main diagonal, if they are negative.
_POSITIONS = ("index", "start", "end", "diagonal", "offset", "k", "shifts", "pad", "decimals")
# An operator need not check that these are among the numbers that have a meaning.
_ENUMERATIONS = ("reduction", "mode", "interpolation_mode", "padding_mode")
_INDICES = ("index", "indices")


def other_arguments(call: Call) -> Iterator[Call]:
    """Yields calls that differ from `call` in one argument. PyTorch may refuse many of them."""
    if not is_operator_call(call):
        return
    for argument in call.function._schema.arguments:  # type: ignore[attr-defined]
        name = argument.name
        if _MEANINGLESS.fullmatch(name):
            continue
        value = call.kwargs.get(name, argument.default_value)
        for label, other in _alternatives(call, name, str(argument.real_type), value):
            if label != _text(value):
                yield call.varied(f"{name}_{label}", kwargs={**call.kwargs, name: other})


def with_defaults(call: Call) -> Iterator[Call]:
    """Yields `call` without its options, if it has any. Its tensors and axes stay."""
    if not is_operator_call(call):
        return
    kept = dict(call.kwargs)
    has_options = False
    for argument in call.function._schema.arguments:  # type: ignore[attr-defined]
        name = argument.name
        is_option = argument.has_default_value() and name not in (*AXIS_NAMES, "dtype")
        if is_option and name in kept and not tensors_in(kept[name]):
            is_set = kept.pop(name) != argument.default_value
            has_options |= is_set and not _MEANINGLESS.fullmatch(name)
    if has_options:
        yield call.varied("defaults", kwargs=kept)


def without_dtype(call: Call) -> Iterator[Call]:
    """Yields `call` with its dtype left to PyTorch, if it has one. Every factory's sample does."""
    if call.kwargs.get("dtype"):
        kept = {name: value for name, value in call.kwargs.items() if name != "dtype"}
        yield call.varied("default_dtype", kwargs=kept)


def with_other_output_sizes(call: Call) -> Iterator[Call]:
    """Yields `call`, if it is told its output's size, with one that stays, grows and shrinks."""
    sizes = call.kwargs.get("output_size")
    if not isinstance(sizes, (list, tuple)) or not sizes:
        return
    old_sizes = call.tensors[0].shape[-len(sizes) :]
    for label, factor in (("same", 1), ("doubled", 2), ("halved", 0.5)):
        new_sizes = [math.ceil(size * factor) for size in old_sizes]
        yield call.varied(f"output_{label}", kwargs={**call.kwargs, "output_size": new_sizes})


def _alternatives(call: Call, name: str, kind: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields other values, each with a label, for the argument `name` of the type `kind`."""
    if name in _INDICES and "Tensor" in kind:
        yield "negative", _from_the_end(value)
    optional = re.fullmatch(r"Optional\[(.*)\]", kind)
    plain_kind = optional[1] if optional else kind
    for other in _values(call, name, plain_kind.replace("SymInt", "int"), value):
        yield _text(other), other
    if optional:
        yield "none", None


def _values(call: Call, name: str, kind: str, value: Any) -> list[Any]:
    if kind == "bool":
        return [not value]
    if kind == "ScalarType":
        return [torch.float64, torch.int32]
    if kind == "number":
        return [2, -1.5, 0, -math.inf] if name.endswith("value") else [2, -1.5, 0]
    if kind == "float":
        return [0.25]  # So large that it shows as an epsilon too.
    if kind == "List[float]" and value:
        return [[2.0] * len(value), [3.0, *[2.0] * len(value)][: len(value)]]
    if name in AXIS_NAMES and call.tensors:
        return _axes(call.tensors[0].ndim, kind, value)
    if kind == "int":
        return _integers(name, value or 0)
    if kind == "List[int]" and value:
        lists = [[*value[:-1], value[-1] + 1], [size + 1 for size in value]]
        if name in (*_POSITIONS, "size", "shape"):
            lists.append([*value[:-1], -1])
        return lists
    return []


def _axes(rank: int, kind: str, value: Any) -> list[Any]:
    if kind == "int":
        return [-rank, -1, -2, 0, 1]
    mirrored = [axis - rank if axis >= 0 else axis + rank for axis in value or [0]]
    return [mirrored, [-1, 0], [1], []]


def _integers(name: str, value: int) -> list[int]:
    if name in _ENUMERATIONS:
        return [0, 1, 2]
    if name in _POSITIONS:
        return [-1, -2, 1, 2]
    return [1, value + 1]


def _from_the_end(indices: Any) -> Any:
    if isinstance(indices, (list, tuple)):
        return list(map(_from_the_end, indices))
    if torch.is_tensor(indices) and indices.dtype == torch.int64:
        return -1 - indices
    return indices


def _text(value: Any) -> str:
    """Returns `value` in letters, digits and dots, for a model's name."""
    if torch.is_tensor(value):
        return "tensor"
    if isinstance(value, (list, tuple)):
        return "x".join(map(_text, value)) or "empty"
    return str(value).lower().replace("torch.", "").replace("-", "m")
