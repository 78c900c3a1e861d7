"""Operators that work on each element by itself."""

from __future__ import annotations

import numpy as np

from ..schemas import DTYPES, Call, call, recipe
from ..sketch import Sketch, code_of, require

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
_NARROW = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
_NARROW += ("int4", "uint4", "float4_e2m1fn", "float8_e8m0fnu", "int2", "uint2")  # type: ignore[assignment]
_NARROW_SINCE = {"float8_e8m0": 24, "float8": 19, "int4": 21, "float4": 23, "int2": 25}


@recipe(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor "
    "HardSigmoid HardSwish Identity LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu "
    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
def unary(s: Sketch) -> Call:
    s.is_continuous = s.template not in _STEPS
    s.takes_any_value = s.template not in {*_DOMAINS, *_GROWING}
    if s.takes_any_value and "float" in s.dtype and s.flag("edge_values"):
        return call(s.fed("x", np.array(_EDGES, s.dtype)))
    return call(s.data("x", s.shape(), *_DOMAINS.get(s.template, (-4, 4))))


@recipe("Gelu")
def gelu(s: Sketch) -> Call:
    return call(*unary(s).inputs, approximate=s.pick("approximate", None, "tanh"))


@recipe("GeGLU SwiGLU")
def gated(s: Sketch) -> Call:
    shape = s.shape()
    more = {"approximate": s.pick("approximate", None, "tanh")} if s.template == "GeGLU" else {}
    return call(s.data("a", shape), s.data("b", shape), **more)


@recipe("IsInf IsNaN")
def special_values(s: Sketch) -> Call:
    s.is_continuous = False
    values = np.resize([np.inf, 1.0, np.nan, -np.inf, 0.0], s.shape())
    return call(s.fed("x", values.astype(s.dtype)))


def _pair(s: Sketch, low: float = -3, high: float = 3) -> tuple[str, str]:
    shape = s.shape()
    other = s.named("b", full=shape, last=shape[-1:], scalar=(), column=(*shape[:-1], 1))
    a = s.data("a", shape, -5, 5)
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
    s.is_continuous = False
    return call(*_pair(s))


@recipe("Div Mod")
def division(s: Sketch) -> Call:
    is_negative = not s.dtype.startswith("u") and s.flag("negative_divisor")
    a, b = _pair(s, 1, 4)
    if is_negative:
        s.operands[b].value = np.asarray(-s.operands[b].value)
    if s.template == "Div":
        return call(a, b)
    s.is_continuous = False
    return call(a, b, fmod=1 if "float" in s.dtype else s.pick("fmod", None, 1))


@recipe("BitShift")
def shift(s: Sketch) -> Call:
    return call(*_pair(s, 0, 4), direction=s.pick("direction", "LEFT", "RIGHT"))


@recipe("Pow")
def power(s: Sketch) -> Call:
    s.takes_any_value = False
    shape, exponent = s.shape(), s.pick("exponent", None, 2, 3, 1, 0, 0.5, -1)
    dtype = s.pick("exponent_dtype", None, "float32", "float16", "int32", "int64") or s.dtype
    is_whole = exponent in (0, 1, 2, 3)
    require(exponent is None or is_whole or "int" not in s.dtype + dtype)
    x = s.data("x", shape, -3 if is_whole else 1, 3)
    if exponent is None:
        return call(x, s.data("y", shape, 0, 3, dtype))
    return call(x, s.setting("y", exponent, dtype))


@recipe("Max Mean Min Sum")
def variadic(s: Sketch) -> Call:
    shape, count = s.shape(), s.pick("inputs", 2, 1, 3)
    other = shape[-1:] if s.flag("broadcast") else shape
    s.needs(8 if other != shape else 1)
    return call(*(s.data(f"x{n}", other if n == 1 else shape) for n in range(count)))


@recipe("PRelu")
def prelu(s: Sketch) -> Call:
    shape = s.shape(least=1)
    slope = s.named("slope", last=shape[-1:], size1=(1,), full=shape, channel=(*shape[1:2], 1))
    require(len(shape) == 3 or slope[-1:] == shape[-1:] or slope == (1,))
    return call(s.data("x", shape), s.weights("slope", slope))


@recipe("Clip")
def clip(s: Sketch) -> Call:
    low, high = s.named("bounds", usual=(1, 2), relu6=(0, 6), crossed=(2, 1), equal=(1, 1))
    low = low if s.dtype.startswith("u") or low != 1 or high == 1 else -low
    x = s.data("x", s.shape(), -8, 8)
    return call(x, min=np.array(low, s.dtype), max=np.array(high, s.dtype))


@recipe("Where", typed_by=1)
def where(s: Sketch) -> Call:
    shape = s.shape()
    mask = s.named("condition", full=shape, last=shape[-1:], scalar=())
    other = s.named("y", full=shape, last=shape[-1:], scalar=())
    return call(s.data("condition", mask, dtype="bool"), s.data("x", shape), s.data("y", other))


@recipe("Cast CastLike")
def cast(s: Sketch) -> Call:
    s.is_continuous = False
    to = s.pick("to", "int32", *(n for n in [*DTYPES, *_NARROW] if n not in ("int32", "string")))
    # Only values that every dtype holds are cast exactly alike by all.
    values = s.values("x", s.shape(), 0, 2, "int32") if to in _NARROW else None
    if values is not None or s.dtype == "object":
        values = s.values("x", s.shape(), 0, 1, "int32") + (to == "float8_e8m0fnu")
        x = s.fed("x", values.astype(str if s.dtype == "object" else s.dtype).astype(s.dtype))
    else:
        x = s.data("x", s.shape(), 0 if to.startswith("u") else -6, 6)
    s.needs(next((n for name, n in _NARROW_SINCE.items() if name in to), 1))
    rounding = s.pick("round_mode", None, "down", "nearest") if to == "float8_e8m0fnu" else None
    saturate = s.pick("saturate", None, 0) if to.startswith("float8") else None
    if s.template == "Cast":
        made = call(x, to=code_of(to), round_mode=rounding, saturate=saturate)
    else:
        made = call(
            x, s.cast(s.constant(0.0, "float32"), to), round_mode=rounding, saturate=saturate
        )
    is_readable = to not in (*_NARROW, "bfloat16")
    return made if is_readable else made._replace(after=lambda y: s.cast(y, "float32"))


@recipe("BitCast")
def bit_cast(s: Sketch) -> Call:
    s.is_continuous = False
    require(s.dtype != "object")
    return call(s.data("x", s.shape()), to=code_of(f"uint{8 * np.dtype(s.dtype).itemsize}"))


@recipe("Dropout")
def dropout(s: Sketch) -> Call:
    x, seed = s.data("x", s.shape()), s.pick("seed", None, 1)
    if s.opsets[""] < 12:
        return call(x, ratio=0.25)
    return call(x, np.float32(0.25), np.array(False), seed=seed)
