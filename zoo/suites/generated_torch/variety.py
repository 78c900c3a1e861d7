"""Chooses among calls by what they export: their operators, and the kinds of their arguments."""

from __future__ import annotations

import math
from typing import Any, Hashable, Iterable, Iterator

import torch

from .calls import Step, Trial

AXIS_NAMES = ("dim", "dims", "dim0", "dim1", "dim2", "start_dim", "end_dim", "dimension")


class Variety:
    """The features that the calls chosen so far have between them."""

    def __init__(self) -> None:
        self._seen: set[Hashable] = set()

    def add(self, trial: Trial) -> None:
        self._seen |= features_of(trial)

    def choose(self, trials: Iterable[Trial], most: int) -> list[Trial]:
        """Returns at most `most` of `trials`. Each is the first that adds the most features."""
        candidates = [(trial, features_of(trial)) for trial in trials]
        chosen: list[Trial] = []
        while candidates and len(chosen) < most:
            trial, features = max(candidates, key=lambda pair: len(pair[1] - self._seen))
            if features <= self._seen:
                break
            self._seen |= features
            chosen.append(trial)
        return chosen


def features_of(trial: Trial) -> set[Hashable]:
    """Returns what sets `trial` apart for a compiler. Values of one kind count as the same."""
    features: set[Hashable] = set()
    for step in trial.steps:
        features.add(step.operator)
        operand = step.operand
        for name, value in step.arguments.items():
            for kind in _kinds_of_argument(step, operand, name, value):
                features.add((step.operator, name, kind))
    return features


def _kinds_of_argument(step: Step, operand: Any, name: str, value: Any) -> Iterator[Hashable]:
    if isinstance(value, (list, tuple)):
        yield "length", min(len(value), 3)
        if name == "indices":
            yield tuple(member is None for member in value)
        elif not any(map(torch.is_tensor, value)):
            yield "uniform", len(set(value)) == 1
        for member in value:
            yield from _kinds_of_argument(step, operand, name, member)
    elif torch.is_tensor(value):
        yield from _kinds_of_tensor(step, operand, value)
    elif name in AXIS_NAMES and isinstance(value, int) and operand is not None and operand.ndim:
        yield "negative", value < 0
        yield "last", value % operand.ndim == operand.ndim - 1
        yield "of size 1", operand.shape[value % operand.ndim] == 1
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        yield isinstance(value, int), _kind_of_number(value)
    else:
        yield str(value)


def _kinds_of_tensor(step: Step, operand: Any, tensor: Any) -> Iterator[Hashable]:
    yield tensor.dtype
    if tensor is not operand:
        yield "shape", tensor.shape == operand.shape, tensor.ndim == 0, tensor.ndim > operand.ndim
    if torch.Tag.pointwise in step.operator.tags:
        return
    yield "rank", tensor.ndim
    if tensor is operand:
        for axis, size in enumerate(tensor.shape):
            if size == 1:
                yield "size 1", axis == 0, axis == tensor.ndim - 1
    elif tensor.dtype == torch.int64:
        yield "negative", bool((tensor < 0).any())


def _kind_of_number(value: float) -> Hashable:
    if value in (-1, 0, 1) or math.isinf(value):
        return value
    return value < 0, value % 1 == 0, abs(value) < 0.01
