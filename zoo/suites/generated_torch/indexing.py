"""Python's indexing of tensors: every kind of index, alone and in pairs, to read and to write."""

from __future__ import annotations

from itertools import product
from typing import Any, Iterator

import torch

from .calls import Call
from .choosing import sound_trials
from .forms import Case
from .operands import resized
from .subjects import Wanted, seed_for, uniform

_SHAPE = (4, 4, 4)  # A cube, so that each mask fits each axis.
_BASIC = {
    "int": 1,
    "last": -1,
    "all": slice(None),
    "range": slice(1, 3),
    "tail": slice(-3, None),
    "head": slice(None, -1),
    "beyond": slice(2, 100),
    "step": slice(1, None, 2),
    "new": None,
}
_TENSORS = {
    "vector": [2, 0, 3],
    "negative": [-1, 0, -2],
    "single": [2],
    "scalar": 2,
    "column": [[3], [1]],
    "row": [[1, 3, 0]],
    "matrix": [[0, 2, 1], [3, 0, 2]],
    "mask": [True, False, True, True],
}
_SEVERAL = ("vector", "single", "column", "matrix")  # These are tried with each other.


def _spellings() -> Iterator[tuple[str, ...]]:
    """Yields the kinds of the indices, axis by axis."""
    for kind in [*_BASIC, *_TENSORS]:
        yield (kind,)
        yield ("all", kind)
        yield ("ellipsis", kind)
    for one, other in product(_SEVERAL, ("vector", "row")):
        yield (one, other)
        yield ("all", one, other)
        yield (one, "all", other)
    for basic in ("int", "range", "new"):
        yield (basic, "vector")
        yield ("vector", basic)
        yield (basic, "step", "last")
    yield ("vector", "vector", "vector")
    yield ("whole_mask",)


def _index(kind: str) -> Any:
    if kind == "ellipsis":
        return ...
    if kind == "whole_mask":
        return uniform(_SHAPE) > 0
    if kind in _TENSORS:
        return torch.tensor(_TENSORS[kind])
    return _BASIC[kind]


def _read(tensor: Any, indices: tuple[Any, ...]) -> Any:
    return tensor[indices]


def _assign(tensor: Any, indices: tuple[Any, ...], values: Any) -> Any:
    copy = tensor.clone()
    copy[indices] = values
    return copy


def _add_to(tensor: Any, indices: tuple[Any, ...], values: Any) -> Any:
    copy = tensor.clone()
    copy[indices] += values
    return copy


def cases(is_wanted: Wanted) -> Iterator[tuple[str, Case]]:
    """Yields the cases whose subjects are wanted, each with its subject's name."""
    for number, kinds in enumerate(_spellings()):
        label = "_".join(kinds)
        seed_for(label)
        tensor = uniform(_SHAPE)
        indices = tuple(map(_index, kinds))
        if is_wanted("indexing.read"):
            for case in _variants(Call(label, _read, (tensor, indices)), number):
                yield "indexing.read", case
        if is_wanted("indexing.write"):
            for case in _writes(label, tensor, indices, number):
                yield "indexing.write", case
            for case in _writes_along_every_axis(kinds):
                yield "indexing.write", case


def _writes(label: str, tensor: Any, indices: tuple[Any, ...], number: int) -> Iterator[Case]:
    """Yields an assignment of as many values as places, and in turn one of the other kinds."""
    shape = tensor[indices].shape
    values = uniform(shape)
    others = [
        Call(f"{label}-number", _assign, (tensor, indices, 2.5)),
        Call(f"{label}-broadcast", _assign, (tensor, indices, uniform(shape[-1:]))),
        Call(f"{label}-add", _add_to, (tensor, indices, values)),
        Call(f"{label}-int32", _assign, (tensor.int(), indices, values.int())),
    ]
    # Whole, a write through a view reaches its base only by aliasing, which compilers leave to
    # the decomposition. An index tensor makes no view.
    is_whole = all(torch.is_tensor(index) or index == slice(None) for index in indices)
    for trial in sound_trials([Call(label, _assign, (tensor, indices, values))]):
        yield Case(trial, is_whole=is_whole)
    for trial in sound_trials([others[number % len(others)]]):
        yield Case(trial, is_whole=False)
    if number % len(others) == 0:
        yield from _dynamic(others[0])


def _writes_along_every_axis(kinds: tuple[str, ...]) -> Iterator[Case]:
    """Yields an assignment to a vector or a matrix, which `kinds` index with no axis left over."""
    is_advanced = kinds[-1] in _TENSORS and kinds[0] in ("all", *_TENSORS)
    if not is_advanced or len(kinds) >= len(_SHAPE):
        return
    tensor = uniform(_SHAPE[: len(kinds)])
    indices = tuple(map(_index, kinds))
    label = f"{'_'.join(kinds)}-rank{len(kinds)}"
    call = Call(label, _assign, (tensor, indices, uniform(tensor[indices].shape)))
    for trial in sound_trials([call]):
        yield Case(trial, is_whole=False)


def _variants(call: Call, number: int) -> Iterator[Case]:
    """Yields the case of `call`, and in turn one with dynamic axes or an axis of size 1."""
    for trial in sound_trials([call]):
        yield Case(trial, is_whole=False)
    if number % 2:
        yield from _dynamic(call)
        return
    for axis in (-1, 0):
        narrow, *_ = resized(call, axis, 1, "unit_axis")
        for trial in sound_trials([narrow]):
            yield Case(trial, is_whole=False)
            return


def _dynamic(call: Call) -> Iterator[Case]:
    _, larger, _ = resized(call, 0, _SHAPE[0] + 2, "larger")
    for trial, later in zip(sound_trials([call.varied("dynamic")]), sound_trials([larger])):
        yield Case(trial, later=later, is_whole=False)
