"""Other inputs for a model, on which code that has kept something of its first call goes wrong."""

from __future__ import annotations

import numpy as np

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.outputs.noise import SHORTEST_DATA, is_float


def other_inputs(inputs: list[Value]) -> list[Value] | None:
    """Return `inputs` with their rows in another order, or None if that changes nothing.

    So each value stays in its range, and each row stays a box, a mask or whatever it was. Wide
    integers may be sizes or indices, and move only if the model has no other data.
    """
    long = [_is_long(value) for value in inputs]
    chosen = [is_it and _is_data(value) for is_it, value in zip(long, inputs)]
    if not any(chosen):
        chosen = long
    others = []
    for value, is_chosen in zip(inputs, chosen):
        if is_chosen:
            first_axis = [length > 1 for length in value.shape].index(True)
            value = np.roll(value, 1, first_axis)
        others.append(value)
    for value, other in zip(inputs, others):
        if other is not value and other.tobytes() != value.tobytes():
            return others
    return None


def _is_long(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.size >= SHORTEST_DATA and value.dtype != object


def _is_data(value: Value) -> bool:
    return is_float(value) or value.dtype.name in ("int8", "uint8")
