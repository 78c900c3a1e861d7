"""Chooses the few harnesses of a group that show all of its variety, and names them.

A harness is chosen if it is the first with some value of a parameter, or with some kind of dtype.
Each group takes one dtype of each kind, and the groups take turns among a kind's widths.
"""

from __future__ import annotations

import zlib
from collections import Counter
from typing import Any, Iterator, NamedTuple

import numpy as np

from .harnesses import Harness, RandArg, StaticArg, operands_of

PREFIX = "stablehlo."
# A group varies its parameters in the first of these kinds that it has.
_KINDS = (
    ("float32",),
    ("int32", "int8", "int16", "int64"),
    ("uint32", "uint8", "uint16", "uint64"),
    ("float16", "bfloat16"),
    ("float64", "complex64", "complex128"),
    ("bool",),
)
_KIND_OF = {dtype: number for number, kind in enumerate(_KINDS) for dtype in kind}
_FEW_VALUES = 2


class Case(NamedTuple):
    name: str
    harness: Harness
    form: str | None = None  # "batched", "looped" or "constant"


def cases_of(group: str, harnesses: list[Harness]) -> Iterator[Case]:
    """Yield the cases to make of `harnesses`, which are all of `group`.

    The number in a name is the harness's place among those of its group and dtype.
    """
    turn = zlib.crc32(group.encode())
    counts: Counter[str] = Counter()
    numbered = []
    for harness in harnesses:
        dtype = _dtype_of(harness)
        counts[dtype] += 1
        numbered.append(Case(f"{PREFIX}{group}-{dtype}-{counts[dtype]}", harness))
    numbered.sort(key=lambda case: _rank_of(_dtype_of(case.harness), turn))

    first = numbered[0]
    seen: set[tuple[str, str]] = set()
    for case in numbered:
        features = _features_of(case.harness)
        if features <= seen:
            continue
        seen |= features
        is_for_its_dtype = _dtype_of(case.harness) != _dtype_of(first.harness)
        if is_for_its_dtype and _has_few_values(case.harness):
            yield _in_form(case, "batched")
        else:
            yield case
    if operands_of(first.harness):
        yield _in_form(first, "constant")
        yield _in_form(first, "looped" if turn % 2 else "batched")


def _in_form(case: Case, form: str) -> Case:
    return Case(f"{case.name}-{form}", case.harness, form)


def _dtype_of(harness: Harness) -> str:
    return str(np.dtype(harness.dtype).name)


def _rank_of(dtype: str, turn: int) -> tuple[int, int]:
    kind = _KIND_OF[dtype]
    widths = _KINDS[kind]
    return kind, (widths.index(dtype) + turn) % len(widths)


def _has_few_values(harness: Harness) -> bool:
    """Say whether `harness` draws so few values that a wrong kernel may well get them right."""
    sizes = []
    for operand in operands_of(harness):
        if isinstance(operand, RandArg):
            sizes.append(np.prod(operand.shape))
    return bool(sizes) and bool(max(sizes) <= _FEW_VALUES)


def _features_of(harness: Harness) -> set[tuple[str, str]]:
    """Return each parameter and argument of `harness` with its value, and its kinds of dtypes."""
    settings = dict(harness.params)
    settings.pop("init_value", None)  # It follows from the dtype.
    for position, argument in enumerate(harness.arg_descriptors):
        settings[f"argument {position}"] = argument
    features = set()
    kinds = [_KIND_OF[_dtype_of(harness)]]
    for name, value in settings.items():
        if isinstance(value, StaticArg):
            value = value.value
        if not _is_a_dtype(value):
            features.add((name, _described(value)))
            continue
        dtype = np.dtype(value).name
        if dtype != _dtype_of(harness):
            features.add((name, dtype))
            kinds.append(_KIND_OF[dtype])
    features.add(("kinds", str(kinds)))
    return features


def _is_a_dtype(value: Any) -> bool:
    return isinstance(value, (type, np.dtype))


def _described(value: Any) -> str:
    """Describe `value` without its dtype, and without any address."""
    if isinstance(value, RandArg):
        return str(value.shape)
    if isinstance(value, (np.ndarray, np.generic)):
        return str(value.astype(np.complex64).tolist())
    if hasattr(value, "make"):  # It draws its values by a function of its own.
        return "drawn"
    return str(getattr(value, "__name__", value))
