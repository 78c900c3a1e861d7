"""Sums up the outputs of a model that has no reference, so that the next build has one.

A sample would miss a fault in one row, so every value goes into one of a few hundred sums. Each
sum comes with how far rounding can move it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import RandomState

from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.outputs.drift import wide
from zoowatch_probe.protocol import Checksums

_MOST_SUMS = 256  # of one output
_MOST_SUMS_OF_A_JOB = 2048
_OWN_ERROR = 1e-12  # of these sums themselves, which two builds make with different NumPys


def checksums_of(calls: list[tuple[list[Any], list[Any]]]) -> list[Checksums]:
    """Sum up each output over several `calls`.

    A call is its outputs, and how far each of their values may move. That is None for an output
    that holds no numbers.
    """
    first, _ = calls[0]
    most = max(1, min(_MOST_SUMS, _MOST_SUMS_OF_A_JOB // max(1, len(first))))
    checksums = []
    for index, array in enumerate(first):
        checksum = Checksums(type=f"{name_of(array.dtype)}{list(array.shape)}", sums=[], allowed=[])
        values = []
        allowed = []
        for outputs, bounds in calls:
            is_alike = len(outputs) == len(first) and outputs[index].shape == array.shape
            if is_alike and bounds[index] is not None:
                values.append(wide(outputs[index]).ravel())
                allowed.append(bounds[index])
        if values:
            sums = _sums(np.concatenate(values), np.concatenate(allowed), most)
            checksum["sums"], checksum["allowed"] = sums
        checksums.append(checksum)
    return checksums


def _sums(values: Any, allowed: Any, most: int) -> tuple[list[float], list[float]]:
    values = np.real(values) + np.imag(values) / 2
    # On this scale, a mask's -1e9 does not drown the other values. The rest is beyond any number.
    terms = np.nan_to_num(np.arcsinh(values), nan=1e3, posinf=2e3, neginf=-2e3)
    with np.errstate(all="ignore"):
        slack = np.nan_to_num(allowed / np.hypot(1, values), nan=0.0, posinf=0.0)
    slack = np.minimum(slack, 1e4) + _OWN_ERROR * np.abs(terms)

    # Random weights keep errors from cancelling, and show values that have changed places.
    random = RandomState(0)
    weights = random.uniform(0.5, 1, values.size) * random.choice([-1, 1], values.size)
    groups = np.arange(values.size) % most
    sums = np.bincount(groups, weights * terms)
    bounds = np.sqrt(np.bincount(groups, np.square(weights * slack)))
    return sums.tolist(), bounds.tolist()
