"""Draws a case's operands, and moves them to where its result is defined."""

from __future__ import annotations

import zlib
from typing import Any, Callable, Iterator

import jax.numpy as jnp
import numpy as np

from .harnesses import Harness, RandArg, operands_of
from .variety import Case

Array = Any
Move = Callable[[Array, int], Array]  # It also gets the operand's position.

_ROWS = 3
_ROWS_OF_SMALL = 17  # It fills a vector, and leaves a rest.
_SMALL = 32  # values
_NARROWEST = 8  # bits

_FLOAT_MOVES: tuple[Move, ...] = (
    lambda value, position: value,
    lambda value, position: np.abs(value),
    lambda value, position: 1 + np.abs(value),
    lambda value, position: np.abs(value) / (1 + np.abs(value)),
)
_INTEGER_MOVES: tuple[Move, ...] = (
    lambda value, position: value,
    lambda value, position: np.abs(value),
    lambda value, position: value if position else value + 32,  # for a difference with no sign
    lambda value, position: 1 + (value % 3 == 0),  # for a long product
)


def candidates(case: Case, number: int) -> Iterator[list[Array]]:
    """Yield operands for the data set `number` of `case`, the most telling first.

    The harness's own are small numbers. So a later data set first tries integers of every size,
    on which a mistaken sign or width shows.
    """
    random = np.random.RandomState([zlib.crc32(case.name.encode()), number])
    harness = case.harness
    drawn = _drawn(case, random)

    def anywhere(value: Array, position: int) -> Array:
        limits = np.iinfo(value.dtype)  # The lowest value has no absolute value.
        return random.randint(limits.min + 1, limits.max, value.shape, value.dtype)

    moves = list(zip(_FLOAT_MOVES, _INTEGER_MOVES))
    if number and jnp.issubdtype(harness.dtype, np.integer):
        moves.insert(0, (_FLOAT_MOVES[0], anywhere))
    for float_move, integer_move in moves:
        yield _moved(harness, drawn, float_move, integer_move)


def _drawn(case: Case, random: Any) -> list[Array]:
    def draw() -> list[Array]:
        return [np.array(value) for value in case.harness.dyn_args_maker(random)]

    first = draw()
    if case.form not in ("batched", "looped"):
        return first
    is_small = sum(value.size for value in first) <= _SMALL
    rows = [draw() for _ in range(_ROWS_OF_SMALL if is_small else _ROWS)]
    return [np.stack(values) for values in zip(*rows)]


def _moved(harness: Harness, drawn: list[Array], float_move: Move, integer_move: Move) -> list[Any]:
    """Move those of the `drawn` operands for which `harness` takes any values."""
    operands = []
    for position, (value, operand) in enumerate(zip(drawn, operands_of(harness))):
        if isinstance(operand, RandArg) and value.dtype != np.bool_:
            move = integer_move if value.dtype.kind in "iu" else float_move
            value = np.array(move(value, position), value.dtype)
        operands.append(value)
    if harness.group_name.startswith("shift_"):  # The spec says nothing of longer shifts.
        operands[1] %= _NARROWEST
    if harness.group_name.startswith("igamma"):  # The interpreter takes long over their series.
        operands = [value[..., :1] for value in operands]
    if "op_name" in harness.params and operands[0].size > 1:  # Comparisons differ only on ties.
        left, right = operands
        if left.shape == right.shape:
            right.flat[::3] = left.flat[::3]
    return operands
