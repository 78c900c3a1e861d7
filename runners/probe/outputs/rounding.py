"""Measures what rounding explains in a model's outputs.

The model is run several times with noise of the size of its roundings. Each such run is as right
as any other, so how far they scatter is how far a right compiler may be off.

Where a reader can put the noise after every operator, nothing else is assumed. Otherwise only the
inputs are moved, and a margin stands for what the operators add. Any value may then be off
by a small share of the typical size, so small values can be lost unseen. That holds for all formats
but ONNX and PyTorch, for ONNX below opset 10 or with operators that onnx does not know, and for
quantized PyTorch.

A model that amplifies rounding gets wide bounds. So a few percent of error can pass in a deep
quantized model with few outputs, and so can wrong indices where many scores nearly tie.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Any, Callable, Iterator, List, Optional, Sequence

import numpy as np
from numpy.random import RandomState  # NumPy would import it late, and so in every fork.

from zoowatch_probe.formats.cases import DataSet, Value, flatten, have_same_shapes
from zoowatch_probe.formats.reader import Invalid, NoReference, Rejected
from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.outputs import noise
from zoowatch_probe.outputs.compare import has_numbers, is_exact
from zoowatch_probe.outputs.drift import VALUE_LIMIT, Rounding, error_of, leans, scores_of, wide

Array = Any
Run = Callable[[List[Value]], List[Value]]
Roundings = List[Optional[Rounding]]  # for each output; None where it holds no numbers

_RUNS = 8
_MARGIN = 4  # roundings, for the operators of a model whose inside we cannot reach
_STEPLESS_SHARE = 0.0025  # of the largest value, for a quantized model's output with no step
_SMALLEST = {"float16": 2.0**-24}
_SMALLEST_WIDE = 2.0**-126  # Smaller ones may be flushed to zero.


@dataclass(frozen=True)
class Precision:
    """How coarsely a model computes."""

    dtypes: Sequence[str]
    is_quantized: bool = False
    steps: Sequence[float | None] = ()  # of each output, where it has one

    @property
    def is_coarse(self) -> bool:
        """Whether rounding is so large that only a lean of the errors shows a small fault."""
        return self.is_quantized or any(name in noise.HALVES for name in self.dtypes)


def measure_inside(
    noisy_run: Run,
    inputs: list[Value],
    outputs: list[Value],
    precise: list[Value],
    precision: Precision,
) -> Roundings | None:
    """Measure by `noisy_run`, which adds noise after each operator. None if it never works.

    `outputs` are the reference's for `inputs`, and `precise` those of a run at higher precision.
    """
    random = RandomState(0)

    def nudge(value: Value) -> Value:
        if not noise.is_float(value):
            return value
        return noise.nudged(value, noise.GAIN * noise.unit_of([value.dtype.name]), random)

    arrays = flatten(outputs)
    runs = _runs(noisy_run, inputs, nudge, arrays)
    if not runs:
        return None
    exact = flatten(precise) if have_same_shapes(flatten(precise), arrays) else arrays
    roundings: Roundings = []
    for index, array in enumerate(arrays):
        if has_numbers(array):
            least = _last_rounding(array, _step_of(index, arrays, precision))
            others = [run[index] for run in runs]
            roundings.append(_rounding(array, exact[index], others, noise.GAIN, least, precision))
        else:
            roundings.append(None)
    return roundings


def measure_outside(
    run: Run | None, inputs: list[Value], outputs: list[Value], precision: Precision
) -> Roundings:
    """Measure by moving the `inputs` for which `run` gave `outputs`. With no `run`, only assume."""
    random = RandomState(0)
    arrays = flatten(outputs)
    unit = noise.unit_of([*precision.dtypes, *(name_of(array.dtype) for array in arrays)])

    def nudge(value: Value) -> Value:
        if precision.is_quantized:
            return noise.nudged_by_steps(value, random)
        return noise.nudged(value, unit, random)

    runs = _runs(run, inputs, nudge, arrays) if run else []
    roundings: Roundings = []
    for index, array in enumerate(arrays):
        if not has_numbers(array):
            roundings.append(None)
            continue
        step = _step_of(index, arrays, precision)
        least = _last_rounding(array, step)
        if not is_exact(array.dtype):
            sizes = _sizes(array)
            largest = float(sizes.max(initial=0.0))
            typical = max(noise.typical_size(array), min(largest, 1.0))
            least = np.maximum(least, _MARGIN * unit * (sizes + typical))
            if precision.is_quantized and not step:
                least = np.maximum(least, _STEPLESS_SHARE * min(largest, 10 * typical))
        roundings.append(
            _rounding(array, array, [run[index] for run in runs], 1.0, least, precision)
        )
    return roundings


def around(outputs: list[Value], roundings: Roundings) -> Roundings | None:
    """Return `roundings` for other right `outputs` of their model. None if the shapes differ."""
    arrays = flatten(outputs)
    if len(arrays) != len(roundings):
        return None
    moved: Roundings = []
    for array, rounding in zip(arrays, roundings):
        if rounding is None or not has_numbers(array):
            moved.append(None)
        elif array.shape == rounding.exact.shape:
            moved.append(rounding._replace(exact=array))
        else:
            return None
    return moved


def stored_roundings(data_set: DataSet) -> Roundings | None:
    """Return what the reference measured for `data_set`, if it could run it."""
    if "rounding" not in data_set:
        return None
    return [Rounding(*arrays) if arrays else None for arrays in data_set["rounding"]]


def store_roundings(data_set: DataSet, roundings: Roundings) -> None:
    data_set["rounding"] = [list(rounding) if rounding else None for rounding in roundings]


def _runs(
    run: Run, inputs: list[Value], nudge: Callable[[Value], Value], like: list[Array]
) -> list[list[Array]]:
    """Return the outputs of several runs on nudged `inputs`, where they are shaped `like` that."""
    runs = []
    for _ in range(_RUNS):
        try:
            arrays = flatten(run(list(map(nudge, inputs))))
        except (Invalid, NoReference, Rejected):
            continue
        if have_same_shapes(arrays, like):
            runs.append(arrays)
    return runs


def _step_of(index: int, arrays: list[Array], precision: Precision) -> float | None:
    return precision.steps[index] if len(precision.steps) == len(arrays) else None


def _sizes(array: Array) -> Array:
    return np.nan_to_num(np.abs(wide(array)), nan=0.0, posinf=0.0)


def _last_rounding(array: Array, step: float | None) -> Array:
    """Return the error of storing each value of `array`, in its dtype or in quantized steps."""
    least = np.full(array.shape, noise.STEP_UNIT * (step or 0.0))
    if is_exact(array.dtype):
        return least
    name = name_of(array.dtype)
    stored = noise.unit_of([name]) * _sizes(array) + _SMALLEST.get(name, _SMALLEST_WIDE)
    return np.maximum(least, stored)


def _rounding(
    own: Array, precise: Array, runs: list[Array], gain: float, least: Array, precision: Precision
) -> Rounding:
    """Sum up the `runs` of one output, whose noise was `gain` times that of rounding.

    `own` is the reference's output, which is right by definition. No spread is below `least`.
    """
    exact = own
    if precise is not own and not is_exact(own.dtype):
        exact = np.where(np.isfinite(wide(own)) & np.isfinite(precise), precise, own)
        # Where only the narrow dtype overflows, a compiler may well not.
        with np.errstate(over="ignore"):
            may_overflow = np.isfinite(wide(precise.astype(own.dtype))) != np.isfinite(wide(own))
        least = np.where(may_overflow, np.inf, least)
    own_error = error_of(own, exact)

    with np.errstate(over="ignore"):
        variance = np.zeros(own.shape)
        largest = 2 * np.abs(own_error)
        for error in _errors(runs, exact):
            variance = variance + np.square(np.abs(error) / gain) / len(runs)
            largest = np.maximum(largest, 1.25 * np.abs(error))
        has_scattered = bool(variance.any())
        if not is_exact(own.dtype) or least.any():  # Indices do not share their errors.
            own_variance = _pooled(np.square(np.abs(own_error)), exact)
            variance = np.maximum(np.maximum(variance, _pooled(variance, exact)), own_variance)
        spread = np.maximum(np.sqrt(variance), least)
        allowed = np.maximum(VALUE_LIMIT * spread, largest)
        narrow = np.float64 if own.dtype.name in ("float64", "complex128") else np.float32
        rounding = Rounding(
            exact, np.asarray(spread, narrow), np.asarray(allowed, narrow), np.zeros(0)
        )
    if not has_scattered or not precision.is_coarse:
        return rounding
    return rounding._replace(lean=_usual_leans(runs, gain, own_error, rounding))


def _errors(runs: list[Array], exact: Array) -> Iterator[Array]:
    """Yield the errors of each of `runs`. Noise that leads out of a function's domain is none."""
    for run in runs:
        yield np.nan_to_num(error_of(run, exact), posinf=0.0, neginf=0.0)


def _pooled(variance: Array, exact: Array) -> Array:
    """Return the mean `variance` of the values of about the same size as each one of `exact`.

    A few runs say little of one value. Values of other sizes may be a mask, or far more precise.
    """
    sizes = _sizes(exact).ravel()
    if sizes.any():  # A zero may be a small value that was cut off.
        sizes = np.maximum(sizes, sizes[sizes > 0].min())
    _, exponents = np.frexp(sizes)
    groups = exponents - exponents.min()
    means = np.bincount(groups, np.ravel(variance)) / np.maximum(np.bincount(groups), 1)
    return means[groups].reshape(exact.shape)


def _usual_leans(runs: list[Array], gain: float, own_error: Array, rounding: Rounding) -> Array:
    """Return how far right runs lean. That is far where one early rounding moves many values."""
    by_run = []
    noisy_errors = (error / gain for error in _errors(runs, rounding.exact))
    for error in chain(noisy_errors, [own_error]):
        scores = scores_of(error, rounding.spread)
        by_run.append([lean for _, _, lean, _ in leans(scores, rounding)])
    usual = []
    for *noisy, own in zip(*by_run):
        # What all runs share is an effect of the gain, as at the edge of a Relu.
        variance = np.var(noisy, axis=0) * _RUNS / (_RUNS - 1)
        variance = np.maximum(np.maximum(variance, variance.mean()), np.square(own / 3))
        usual.append(np.sqrt(np.maximum(variance, 1.0)))
    return np.concatenate(usual).astype(np.float32)
