"""Operators that work on each element by itself."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from ..non_finite import ALL, choose_non_finite
from ..schemas import Call, call, recipe
from ..sketch import FLOATS, Sketch, code_of, require
from ..values import integers_as
from ..versions import DTYPES, MODERN_OPSET

_DOMAINS = {
    **dict.fromkeys(["Acos", "Asin", "Atanh"], (-0.9, 0.9)),
    **dict.fromkeys(["Log", "Log1p", "Reciprocal", "Sqrt"], (0.3, 6.0)),
    "Acosh": (1.2, 6.0),
    "Tan": (-1.2, 1.2),
}
_STEPS = {"Ceil", "Floor", "Round", "Sign", "Shrink", "ThresholdedRelu"}
_GROWING = {"Cosh", "Exp", "Expm1", "Sinh"}
# Each is exact as float16, and one that is in doubt at a step has an answer in the standard.
_EDGES = [0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2.5, -2.5, 3, -3, 2**-10, 20, -20, 100, -100]
_UNBOUNDED = ("no_min", "no_max", "only_required_inputs")
# The dtypes that NumPy's files cannot hold, each with the first opset that casts to it.
_NARROW_SINCE = {
    "float8_e4m3fn": 19,
    "float8_e4m3fnuz": 19,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 19,
    "int4": 21,
    "uint4": 21,
    "float4_e2m1fn": 23,
    "float8_e8m0fnu": 24,
    "int2": 25,
    "uint2": 25,
}


@recipe(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor "
    "HardSigmoid HardSwish Identity LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu "
    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
def unary(s: Sketch) -> Call:
    s.minds_shapes = False
    s.is_continuous = s.template not in _STEPS
    s.takes_any_value = s.template not in {*_DOMAINS, *_GROWING}
    if s.takes_any_value and "float" in s.dtype and s.flag("edge_values"):
        return call(s.fed("x", np.array(_EDGES, s.dtype)))
    low, high = _DOMAINS.get(s.template, (-4, 4))
    return call(s.data("x", s.shape(), low, high))


@recipe("Gelu")
def gelu(s: Sketch) -> Call:
    return call(*unary(s).inputs, approximate=s.pick("approximate", None, "tanh"))


@recipe("GeGLU SwiGLU")
def gated(s: Sketch) -> Call:
    shape = s.shape()
    a = s.data("a", shape)
    b = s.data("b", shape)
    if s.template == "GeGLU":
        return call(a, b, approximate=s.pick("approximate", None, "tanh"))
    return call(a, b)


@recipe("IsInf IsNaN")
def special_values(s: Sketch) -> Call:
    s.is_continuous = False
    values = np.resize([np.inf, 1.0, np.nan, -np.inf, 0.0], s.shape())
    return call(s.fed("x", values.astype(s.dtype)))


def _pair(s: Sketch, low: float = -3, high: float = 3) -> tuple[str, str]:
    """Adds two operands that broadcast. `low` and `high` bound the values of the second."""
    shape = s.shape()
    other = s.named(
        "b",
        full=shape,
        last=shape[-1:],
        scalar=(),
        column=(*shape[:-1], 1),
        higher_rank=(2, *[1] * len(shape)),
    )
    for opset in ("opset1", "opset6"):  # They broadcast only when an attribute says so.
        s.together(opset, "b_last")
    a = s.data("a", shape, -5, 5)
    if s.dtype == "int64" and s.template != "Mul" and s.flag("beyond_float64"):
        s.operands[a].value = np.asarray(s.operands[a].value + 2**55)
    if s.flag("same_operand") and low < 0:
        return a, a
    if s.flag("b_constant"):
        return a, s.setting("b", s.values("b", other, low, high))
    return a, s.data("b", other, low, high)


@recipe("Add Mul Sub And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
def binary(s: Sketch) -> Call:
    return call(*_pair(s))


@recipe("Equal Greater GreaterOrEqual Less LessOrEqual")
def comparison(s: Sketch) -> Call:
    for opset in ("opset1", "opset7"):  # Equal took no floats.
        s.together(opset, "int32")
    s.is_continuous = False
    return call(*_pair(s))


@recipe("Div Mod")
def division(s: Sketch) -> Call:
    s.cross("int32")
    s.together("folded", "int64", "negative_divisor")
    s.together("folded", "int64", "beyond_float64")
    is_negative = not s.dtype.startswith("u") and s.flag("negative_divisor")
    a, b = _pair(s, 1, 4)
    if is_negative:
        s.operands[b].value = np.asarray(-s.operands[b].value)
    if s.template == "Div":
        return call(a, b)
    s.is_continuous = False
    if "float" in s.dtype:
        is_floored = s.opsets[""] >= 28 and s.flag("fmod_0")
        return call(a, b, fmod=0 if is_floored else 1)
    return call(a, b, fmod=s.pick("fmod", None, 1))


@recipe("BitShift")
def shift(s: Sketch) -> Call:
    s.cross("uint8")  # Its first version, which most compilers have, took no signed integers.
    return call(*_pair(s, 0, 4), direction=s.pick("direction", "LEFT", "RIGHT"))


@recipe("Pow")
def power(s: Sketch) -> Call:
    s.takes_any_value = False
    shape = s.shape()
    exponent = s.pick("exponent", None, 2, 3, 1, 0, 0.5, -1)
    dtype = s.pick("exponent_dtype", None, "float32", "float16", "int32", "int64") or s.dtype
    is_whole = exponent in (0, 1, 2, 3)
    if "int" in s.dtype or "int" in dtype:
        require(exponent is None or is_whole)
    x = s.data("x", shape, -3 if is_whole else 1, 3)
    if exponent is None:
        return call(x, s.data("y", shape, 0, 3, dtype))
    return call(x, s.setting("y", exponent, dtype))


@recipe("Max Mean Min Sum")
def variadic(s: Sketch) -> Call:
    shape = s.shape()
    count = s.pick("inputs", 2, 1, 3)
    other = shape[-1:] if s.flag("broadcast") else shape
    if other != shape:
        s.needs(8)
    shapes = [shape, other, shape]
    if s.flag("first_is_broadcast"):
        s.needs(8)
        shapes[0] = (*shape[-2:-1], 1)
    s.cross("inputs_3")
    inputs = [s.data(f"x{index}", shapes[index]) for index in range(count)]
    return call(*inputs)


@recipe("PRelu")
def prelu(s: Sketch) -> Call:
    shape = s.shape(least=1)
    if s.opsets[""] < MODERN_OPSET:  # It was not said how a longer slope is broadcast.
        return call(s.data("x", shape), s.weights("slope", (1,)))
    slope = s.named(
        "slope",
        last=shape[-1:],
        size1=(1,),
        full=shape,
        channel=(*shape[1:2], 1),
        scalar=(),
        ones=(1, 1, 1),
        padded_channel=(1, *shape[1:2], 1),
        padded_last=(1, 1, shape[-1]),
    )
    require(len(shape) == 3 or slope in (shape, shape[-1:], (1,), ()))
    return call(s.data("x", shape), s.weights("slope", slope))


@recipe("Clip")
def clip(s: Sketch) -> Call:
    usual = (1, 2) if s.dtype.startswith("u") else (-1, 2)
    low, high = s.named("bounds", usual=usual, relu6=(0, 6), crossed=(2, 1), equal=(1, 1))
    x = s.data("x", s.shape(), -8, 8)
    s.cross("int32", "opset11")
    # A bound that is left out is the largest finite number, which few compilers hold to.
    require("non_finite" not in s.choices.taken or not {*_UNBOUNDED} & {*s.choices.taken})
    return call(x, min=np.array(low, s.dtype), max=np.array(high, s.dtype))


@recipe("Where", typed_by=1)
def where(s: Sketch) -> Call:
    shape = s.shape()
    mask = s.named("condition", full=shape, last=shape[-1:], scalar=())
    other = s.named("y", full=shape, last=shape[-1:], scalar=())
    first = s.named("x", full=shape, column=(*shape[:-1], 1), scalar=())
    return call(s.data("condition", mask, dtype="bool"), s.data("x", first), s.data("y", other))


def _range_to_cast(s: Sketch, to: str) -> tuple[float, float]:
    """Chooses the range of the values to cast: a few units, or nearly all that `to` holds."""
    if "int" in to and s.dtype == "float32" and s.flag("wide_values"):
        require("bfloat16" not in s.choices.taken)
        limits = np.iinfo(to)
        return 0.9 * limits.min, 0.9 * limits.max
    if to.endswith(("int8", "int16")) and s.dtype == "int32":
        return -70000, 70000  # The spec drops an integer's higher bits.
    return 0 if to.startswith("u") else -6, 6


@recipe("Cast CastLike")
def cast(s: Sketch) -> Call:
    s.is_continuous = False
    others = [dtype for dtype in DTYPES if dtype not in ("int32", "string")]
    to = s.pick("to", "int32", *others, *_NARROW_SINCE)
    if to in _NARROW_SINCE or s.dtype == "object":
        # Only values that every dtype holds are cast exactly alike by all.
        values = s.values("x", s.shape(), 0, 1, "int32")
        if to == "float8_e8m0fnu":  # It has no zero.
            values = values + 1
        x = s.fed("x", integers_as(values, s.dtype))
    else:
        x = s.data("x", s.shape(), *_range_to_cast(s, to))
    if to in (*FLOATS, "bool"):
        choose_non_finite(s, ALL)
    s.needs(_NARROW_SINCE.get(to, 1))

    attributes: dict[str, object] = {"round_mode": None, "saturate": None}
    if to == "float8_e8m0fnu":
        attributes["round_mode"] = s.pick("round_mode", None, "down", "nearest")
    if to.startswith("float8"):
        attributes["saturate"] = s.pick("saturate", None, 0)
    if s.template == "Cast":
        s.cross("int32")
        code = code_of(to)
        is_named = s.opsets[""] < 6
        wanted = call(x, to=TensorProto.DataType.Name(code) if is_named else code, **attributes)
    else:
        like = s.cast(s.constant(0.0, "float32"), to)
        wanted = call(x, like, **attributes)
    if to in _NARROW_SINCE or to == "bfloat16":
        return wanted._replace(after=lambda y: s.cast(y, "float32"))
    return wanted


@recipe("BitCast")
def bit_cast(s: Sketch) -> Call:
    s.is_continuous = False
    require(s.dtype != "object")
    return call(s.data("x", s.shape()), to=code_of(f"uint{8 * np.dtype(s.dtype).itemsize}"))


@recipe("Dropout")
def dropout(s: Sketch) -> Call:
    x = s.data("x", s.shape())
    seed = s.pick("seed", None, 1)
    if s.opsets[""] < 12:
        return call(x, ratio=0.25)._replace(outputs=1)  # Its mask had no meaning in inference.
    return call(x, np.float32(0.25), np.array(False), seed=seed)
