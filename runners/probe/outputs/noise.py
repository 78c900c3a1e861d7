"""How much a right compiler may round, and inputs that are moved by that much."""

from __future__ import annotations

import re
from typing import Any, Sequence

import numpy as np

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.stand_ins import name_of
from zoowatch_probe.outputs.drift import wide

HALVES = ("bfloat16", "float16")
# The RMS error of one operator, as a share of its result. For bfloat16 that is one rounding. For
# float16 it is three, as compilers keep short sums in float16. A sum of a thousand terms can then
# be a mismatch. For wider floats it is some 70 of float32's, to leave room for long sums and for
# approximated functions.
_UNITS = {"bfloat16": 2.0**-9, "float16": 3 * 2.0**-12}
_WIDE_UNIT = 2.0**-19
# A sum of n values in float32 is off by about the square root of n times this share.
SUM_UNIT = 2.0**-25
# The RMS error of rounding to an integer.
STEP_UNIT = 12**-0.5
# Uniform noise that reaches so far has an RMS of 1.
REACH = 3**0.5
# Noise inside a model is made this much larger than rounding, and its effect is then divided by as
# much. So a few runs show each value that rounding can tip over an edge, such as an argmax.
GAIN = 4.0
# Shorter inputs are likely to be an operator's settings, such as scales or a shape.
SHORTEST_DATA = 9

# These match an operator's name in lower case, with no underscores, in any format.
# Operators that only move or choose values add no error.
_EXACT = re.compile(
    r"(unsafe)?(abs|neg|relu|clip|clamp|hardtanh|sign|floor|ceil|round|where|maskedfill|a?max|a?min"
    r"|maximum|minimum|reducemax|reducemin|topk|sort|identity|clone|copy|detach|alias|lift.*"
    r"|reshape|view|flatten|(un)?squeeze|transpose|permute|expand|tile|repeat|flip|roll|trilu?|triu"
    r"|concat|cat|stack|split|slice|select|gather.*|index|indexselect|embedding|pad|constant.*"
    r"|(global)?maxpool.*|depthtospace|spacetodepth|dropout|if|loop|scan|sequenceat|dequantizelinear"
    r"|(new)?(empty|zeros|ones|full).*|scalartensor)"
)
# These are commonly computed by way of numbers near 1, so their error does not shrink with them.
_APPROXIMATED = re.compile(
    r".*([gcs]elu|hardsigmoid|logsigmoid|logsoftmax|loss)|elu|erfc?|softplus|mish|silu|swish|log.*"
    r"|hardswish|expm1|a?(sin|cos|tan)h?|reducelogsum(exp)?|lstm|gru|rnn|.*window|.*[dtf]ft.*"
)
# These round on the way, even if their operands are integers.
_MIXING = re.compile(
    r".*(matmul|mm|norm).*|conv(transpose|olution)?|einsum|linear|.*mean|a.*pool.*"
)
# These may sum over all of their first operand.
_SUMMING = re.compile(
    r"reduce.*|(?!.*batchnorm).*norm.*|.*softmax|(global|adaptive).*|sum|mean|var.*|std.*|cumsum"
)
# TFLite's kernels for these operators interpolate int16 in a table, or with weights of 10 bits.
_TFLITE_INTERPOLATED = re.compile(r"exp|log|logistic|tanh|gelu|rsqrt|softmax|resizebilinear")


def unit_of(dtypes: Sequence[str]) -> float:
    """Return the relative error of one rounding, in the coarsest float among `dtypes`."""
    return max([_WIDE_UNIT, *(_UNITS.get(name, 0.0) for name in dtypes)])


def is_exact_operator(name: str) -> bool:
    return _is_among(_EXACT, name)


def is_mixing(name: str) -> bool:
    return _is_among(_MIXING, name)


def is_summing(name: str) -> bool:
    return _is_among(_SUMMING, name)


def absolute_unit(name: str, unit: float) -> float:
    """Return the error that the operator `name` has however small its result is."""
    if name.lower() == "sigmoid":  # Only its kernels for float32 take a way that loses small ones.
        return _WIDE_UNIT
    return unit if _is_among(_APPROXIMATED, name) else 0.0


def tflite_coarseness(operators: Sequence[str], dtype: str) -> float:
    """Return to how many steps of `dtype` TFLite rounds, in a quantized model with `operators`."""
    if dtype == "int16" and any(_is_among(_TFLITE_INTERPOLATED, name) for name in operators):
        return 64.0
    return 2.0 if "SQRT" in operators else 1.0  # Its kernel cuts the fraction off.


def _is_among(operators: re.Pattern[str], name: str) -> bool:
    return bool(operators.fullmatch(name.lower().replace("_", "")))


def is_float(value: Value) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind == "f" or name_of(value.dtype) in HALVES


def nudged(value: Value, unit: float, random: Any) -> Value:
    """Return the input `value` with each of its floats moved by about `unit` of its size.

    Round numbers stay, as rounding would leave them. They are often ties that a model aims at.
    """
    if not is_float(value) or value.size < SHORTEST_DATA:
        return value
    values = value.astype(np.float64)
    with np.errstate(all="ignore"):
        is_round = values * 4 == np.floor(values * 4)
        noise = random.uniform(-REACH, REACH, value.shape) * unit
        return (values * np.where(is_round, 1.0, 1 + noise)).astype(value.dtype)


def nudged_by_steps(value: Value, random: Any) -> Value:
    """Return the input `value` of a quantized model, with a tenth of it moved by about a step."""
    if not isinstance(value, np.ndarray) or value.size < SHORTEST_DATA:
        return value
    steps = random.choice([-1, 0, 1], value.shape, p=[0.05, 0.9, 0.05])
    if value.dtype.name in ("int8", "uint8", "int16"):
        limits = np.iinfo(value.dtype)
        return np.clip(value + steps, limits.min, limits.max).astype(value.dtype)
    if is_float(value):
        return (value + steps * typical_size(value) / 32).astype(value.dtype)
    return value


def typical_size(array: Any) -> float:
    """Return about the RMS of `array`, from its smaller values: most may be a mask's -1e9."""
    sizes = np.abs(wide(array))
    sizes = np.unique(sizes[np.isfinite(sizes) & (sizes > 0)])
    if not sizes.size:
        return 0.0
    return float(min(sizes[-1], 8 * sizes[sizes.size // 10]))
