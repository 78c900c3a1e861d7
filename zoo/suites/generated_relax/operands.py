"""The tensors that calls take, by name. Floats are drawn in float64."""

from __future__ import annotations

import zlib
from typing import Any, Callable

import numpy as np

BATCH = 3  # An operand's first axis is the batch if it has this size.
_TOKENS = 40


def _uniform(*shape: int, low: float = -2) -> Callable[[Any], Any]:
    return lambda random: random.uniform(low, 2, shape)


def _distinct(random: Any) -> Any:
    """Draws values that differ in every dtype, so that they have one order."""
    return (random.permutation(BATCH * 4 * 6).reshape(BATCH, 4, 6) - 30) / 16


def _ranks(random: Any) -> Any:
    return np.stack([random.permutation(_TOKENS) for _ in range(BATCH)])


def _probabilities(random: Any) -> Any:
    """Draws rows of binary fractions, whose running sums are exact in every dtype."""
    return np.take_along_axis(_falling(random), _ranks(random), axis=1)


def _falling(random: Any) -> Any:
    shares = np.arange(_TOKENS, 0, -1, dtype=np.float64)
    shares[0] += 1024 - shares.sum()
    return np.tile(shares / 1024, (BATCH, 1))


def _column(*values: float, dtype: str = "float64") -> Callable[[Any], Any]:
    return lambda random: np.array(values, dtype).reshape(-1, 1)


OPERANDS: dict[str, Callable[[Any], Any]] = {
    "x": _distinct,
    "y": lambda random: np.where(random.rand(BATCH, 4, 6) < 0.3, _distinct(seeded("x")), 0.75),
    "positive": _uniform(BATCH, 4, 6, low=0.25),
    "row": _uniform(6),
    "offsets": _uniform(6),
    "channel_row": _uniform(4),
    "channel_offsets": _uniform(4),
    "column": _uniform(BATCH, 4, 1),
    "matrix": _uniform(6, 5),
    "square": _uniform(8, 8),
    "long_row": _uniform(8),
    "condition": lambda random: random.rand(BATCH, 4, 6) < 0.5,
    "indices": lambda random: random.randint(0, 4, (BATCH, 2)).astype(np.int32),
    "steps": _uniform(BATCH, low=0),
    "image": _uniform(BATCH, 4, 6, 8),
    "pixels": _uniform(BATCH, 6, 8, 4),
    "volume": _uniform(BATCH, 4, 4, 5, 6),
    "filters_1d": _uniform(4, 4, 2),
    "filters_2d": _uniform(6, 4, 3, 3),
    "filters_3d": _uniform(2, 4, 2, 2, 2),
    "filters_square": _uniform(4, 4, 3, 3),
    # They have the axes batch, token, head and depth.
    "query": _uniform(BATCH, 5, 2, 8),
    "key": _uniform(BATCH, 7, 2, 8),
    "value": _uniform(BATCH, 7, 2, 8),
    "probabilities": _probabilities,
    "falling": _falling,
    "tokens": _ranks,
    "tokens_int32": lambda random: _ranks(random).astype(np.int32),
    # None is near a running sum of the probabilities, also after those are cut and scaled.
    "draws": _column(0.1001, 0.5513, 0.9204),
    "top_p": _column(0.3003, 0.9009, 0.7007),
    "top_k": _column(20, 5, 40, dtype="int64"),
    "top_k_int32": _column(20, 5, 40, dtype="int32"),
    "rows": _column(2, 0, 2, dtype="int64"),
    "rows_int32": _column(2, 0, 2, dtype="int32"),
}


def seeded(name: str) -> Any:
    return np.random.RandomState(zlib.crc32(name.encode()))


def operand(name: str) -> Any:
    return OPERANDS[name](seeded(name))


def weight(name: str, shape: tuple[int, ...]) -> Any:
    return seeded(name).uniform(-1, 1, shape)
