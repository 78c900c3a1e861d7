"""Other inputs for a model, on which code that has kept something of its first call goes wrong."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from zoowatch_probe.formats.cases import Value, are_identical
from zoowatch_probe.outputs.noise import SHORTEST_DATA, is_float


def other_inputs(inputs: list[Value]) -> Iterator[list[Value]]:
    """Yield variations of `inputs`: one that changes all it can, and then a cautious one.

    Rows move and floats shrink. So a value keeps its sign, and a row stays a box, a mask or
    whatever it was.
    """
    bold = [_shrunk(_rolled(value)) for value in inputs]
    for variation in (bold, with_data_moved(inputs)):
        if not are_identical(variation, inputs):
            yield variation


def with_data_moved(inputs: list[Value]) -> list[Value]:
    """Return `inputs` with the rows of their data moved, and none that may be sizes or indices."""
    return [_rolled(value) if _is_data(value) else value for value in inputs]


def _rolled(value: Value) -> Value:
    if not isinstance(value, np.ndarray) or value.size < SHORTEST_DATA or value.dtype == object:
        return value
    first_axis = [length > 1 for length in value.shape].index(True)
    return np.roll(value, 1, first_axis)


def _shrunk(value: Value) -> Value:
    """Make the floats in `value` smaller, unless all are round, and so may be counts or flags."""
    if not is_float(value):
        return value
    values = value.astype(np.float64)
    if np.array_equal(values, np.round(values)):
        return value
    return np.asarray(values * 0.875).astype(value.dtype)


def _is_data(value: Value) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return is_float(value) or value.dtype.name in ("int8", "uint8")
