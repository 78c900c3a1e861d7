"""Operators that compute each value from the values at the same place."""

from __future__ import annotations

import numpy as np

from ...generated.choices import require
from ...tflite_graph import type_code
from ..quantization import QUANTIZED, symmetric
from ..sketch import ALL_DTYPES, NUMBERS, REALS, Shape, Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor

_INTEGERS = ("int32", "int8", "uint8", "int16", "uint16", "uint32")
_USUAL = (3, 4, 5)


def _shape(s: Sketch) -> Shape:
    return s.form("shape", {"": _USUAL, "rank0": ()})


def _broadcast(s: Sketch) -> tuple[Shape, Shape]:
    """Chooses the shapes of two operands."""
    options: dict[str, tuple[Shape, Shape]] = {
        "": (_USUAL, _USUAL),
        "scalar_second": (_USUAL, ()),
        "broadcast_first": ((5,), _USUAL),
        "broadcast_both": ((2, 1, 3, 1, 2), (4, 1, 2, 1)),
    }
    return s.form("shapes", options)


@recipe("ELU", "HARD_SWISH", "LOGISTIC", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "TANH")
def activation(s: Sketch) -> Outputs:
    s.typed(*REALS)
    return s.op(s.name, s.data("x", _shape(s), -5, 8))


@recipe("LEAKY_RELU", crosses_int8=True)
def leaky_relu(s: Sketch) -> Outputs:
    s.typed(*REALS)
    return s.op(s.name, s.data("x", _shape(s)), alpha=s.pick("alpha", 0.23, 0.0, 1.7, -0.4))


@recipe("GELU", crosses_int8=True)
def gelu(s: Sketch) -> Outputs:
    s.typed(*REALS)
    return s.op(s.name, s.data("x", _shape(s)), approximate=s.flag("approximate"))


@recipe("PRELU", crosses_int8=True)
def prelu(s: Sketch) -> Outputs:
    s.typed(*REALS)
    x = s.data("x", (2, 3, 4, 5))
    shape = s.named("alpha", channels=(1, 1, 5), vector=(5,), full=(3, 4, 5), rows=(3, 1, 1))
    return s.op(s.name, x, s.data("alpha", shape, -0.5, 0.9))


@recipe("ABS", "COS", "EXP", "NEG", "SIGN", "SIN", "SQUARE")
def unary(s: Sketch) -> Outputs:
    s.typed(*NUMBERS, quantizes=s.name != "NEG")  # Its kernel negates the integers as they are.
    return s.op(s.name, s.data("x", _shape(s), -3, 2))


@recipe("LOG", "RSQRT", "SQRT")
def of_positive(s: Sketch) -> Outputs:
    s.typed(*REALS)
    return s.op(s.name, s.data("x", _shape(s), 0.5, 6))


@recipe("CEIL", "FLOOR", "ROUND")
def rounding(s: Sketch) -> Outputs:
    s.typed("float32", "float16")
    if s.flag("halves"):
        return s.op(s.name, s.operand("x", np.arange(-9, 9) / 2))
    return s.op(s.name, s.data("x", _shape(s)))


@recipe("ADD", "SUB", "MUL", "DIV", crosses_int8=True)
def arithmetic(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    s.offer_saturation()
    first, second = _broadcast(s)
    if s.name == "DIV":
        x = s.data("x", first, -18, 24)
        y = _divisor(s, second)
    else:
        x = s.data("x", first, -7, 9)
        y = s.data("y", second)
    if y.is_constant and s.name != "DIV" and s.flag("swapped"):
        x, y = y, x
    return s.op(s.name, x, y, fusedActivationFunction=s.activation())


def _divisor(s: Sketch, shape: Shape) -> Tensor:
    values = s.values("y", shape, -3, 3)
    return s.operand("y", np.where(values < 0, values - 1, values + 1))


@recipe("FLOOR_DIV", "FLOOR_MOD", "ATAN2")
def quotient(s: Sketch) -> Outputs:
    s.typed("float32", "float16", "int32", "int64", "int8", "int16", quantizes=False)
    first, second = (_USUAL, _USUAL) if s.name == "ATAN2" else _broadcast(s)
    return s.op(s.name, s.data("x", first, -9, 9), _divisor(s, second))


@recipe("POW")
def power(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    first, second = _broadcast(s)
    if s.dtype == "int32" or s.flag("whole_exponents"):
        return s.op(s.name, s.data("x", first), s.operand("y", np.floor(s.values("y", second, 0))))
    return s.op(s.name, s.data("x", first, 0.5, 3), s.data("y", second, -2, 3))


@recipe("SQUARED_DIFFERENCE")
def squared_difference(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    first, second = _broadcast(s)
    return s.op(s.name, s.data("x", first), s.data("y", second))


@recipe("MAXIMUM", "MINIMUM")
def extreme(s: Sketch) -> Outputs:
    s.typed(*NUMBERS)
    first, second = _broadcast(s)
    x = s.data("x", first)
    return s.op(s.name, x, s.data("y", second, like=x))


@recipe("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
def comparison(s: Sketch) -> Outputs:
    """Few different values, so that many are equal."""
    s.typed(*ALL_DTYPES)
    first, second = _broadcast(s)
    x = s.operand("x", np.floor(s.values("x", first, -2, 3) * 1.0))
    others = np.floor(s.values("y", second, -2, 3) * 1.0)
    if s.is_quantized and s.flag("own_scales"):  # Rounding would decide a tie.
        return s.op(s.name, x, s.operand("y", others + 0.5), dtype="bool")
    return s.op(s.name, x, s.operand("y", others, like=x), dtype="bool")


@recipe("LOGICAL_AND", "LOGICAL_OR")
def logical(s: Sketch) -> Outputs:
    s.typed("bool")
    first, second = _broadcast(s)
    return s.op(s.name, s.data("x", first), s.data("y", second))


@recipe("LOGICAL_NOT")
def logical_not(s: Sketch) -> Outputs:
    s.typed("bool")
    return s.op(s.name, s.data("x", _shape(s)))


@recipe("BITWISE_XOR", "RIGHT_SHIFT")
def bitwise(s: Sketch) -> Outputs:
    s.typed(*_INTEGERS, quantizes=False)
    first, second = _broadcast(s)
    return s.op(s.name, s.data("x", first, -120, 120), s.data("y", second, 0, 7))


@recipe("ADD_N")
def add_n(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    shape = _shape(s)
    terms = [s.data(f"x{number}", shape) for number in range(s.pick("terms", 3, 2))]
    if s.flag("repeated"):
        terms.append(terms[0])
    return s.op(s.name, *terms)


@recipe("SELECT", "SELECT_V2")
def select(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    first: Shape
    second: Shape
    shape: Shape
    if s.name == "SELECT":  # Its vector lies along the first axis, and not the last.
        first = second = (4, 3, 4)
        shape = s.named("condition", full=first, scalar=(), vector=(4,))
    else:
        first, second = _broadcast(s)
        shape = s.named("condition", full=first, scalar=(), column=(4, 1))
    x = s.data("x", first)
    y = s.data("y", second, like=x)
    condition = s.fed("condition", np.resize([True, False, False, True, True], shape))
    return s.op(s.name, condition, x, y)


@recipe("CAST")
def cast(s: Sketch) -> Outputs:
    dtypes = (*ALL_DTYPES, "uint16", "uint32", "float64")
    source = s.typed(*dtypes, quantizes=False)
    target = s.pick("to", "int32", *(dtype for dtype in dtypes if dtype != "int32"))
    if source == target == "int32":
        target = "float32"
    # Nothing says what a negative float becomes in an unsigned dtype.
    x = s.data("x", _shape(s), 0 if target.startswith("u") else -100, 100)
    if s.flag("no_options"):  # So the converter writes it.
        return s.op(s.name, x, dtype=target)
    return s.op(
        s.name, x, dtype=target, inDataType=type_code(source), outDataType=type_code(target)
    )


@recipe("BITCAST")
def bitcast(s: Sketch) -> Outputs:
    source, target = s.pick(
        "dtypes",
        ("float32", "int32"),
        ("int32", "uint32"),
        ("int32", "int16"),
        ("int16", "int32"),
        ("float32", "uint8"),
        ("uint8", "int8"),
    )
    s.typed(source, quantizes=False)
    return s.op(s.name, s.data("x", (3, 4, 2), -100, 200), dtype=target)


@recipe("QUANTIZE")
def quantize(s: Sketch) -> Outputs:
    s.typed("float32", *QUANTIZED)
    # It takes many values to show a zero point that is off by one.
    x = s.data("x", s.form("shape", {"": (12, 16, 20), "rank0": ()}))
    # Each source is tried with each target.
    target = s.pick("into" if s.is_quantized else "to", *QUANTIZED)
    if s.flag("saturated"):
        s.reach = 0.47
    if s.flag("per_channel"):
        require(x.shape)
        result = s.tensor(x.value, symmetric(x.value, s.pick("axis", 2, 0, 1)))
        s.connect(s.name, [x], [result])
        return result
    return s.quantize(x, target)


@recipe("DEQUANTIZE")
def dequantize(s: Sketch) -> Outputs:
    s.typed(*QUANTIZED, "float16")
    if s.flag("per_channel"):
        value = s.values("x", _USUAL)
        return s.dequantize(s.fed("x", value, symmetric(value, s.pick("axis", 2, 0, 1))))
    return s.dequantize(s.data("x", _shape(s)))


@recipe("FAKE_QUANT")
def fake_quant(s: Sketch) -> Outputs:
    low, high = s.pick("range", (-2.1, 3.0), (0.0, 3.0), (-2.5, 0.0), (0.7, 3.0))
    x = s.data("x", _shape(s))
    return s.op(s.name, x, min=low, max=high, numBits=s.pick("bits", 8, 2, 16))


@recipe("BUCKETIZE")
def bucketize(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64")
    boundaries = s.named("boundaries", between=[-1.3, 0.1, 2.6], among=[-1.0, 0.0, 2.0], one=[0.1])
    x = s.operand("x", np.round(s.values("x", _shape(s)) * 2) / 2)
    return s.op(s.name, x, dtype="int32", boundaries=boundaries)


@recipe("REAL", "IMAG", "COMPLEX_ABS")
def of_complex(s: Sketch) -> Outputs:
    """Compilers differ in how complex inputs are handed over, so the numbers are made inside."""
    if s.flag("constant"):
        numbers = s.values("real", _USUAL) + 1j * s.values("imag", _USUAL)
        part = s.op(s.name, s.constant(numbers.astype(np.complex64)))
        return s.op("ADD", s.data("x", _USUAL), part)
    spectrum = s.op("RFFT2D", s.data("x", (2, 4)), s.constant([2, 4]), dtype="complex64")
    return s.op(s.name, spectrum)
