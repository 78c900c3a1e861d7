"""Operators whose results depend on shapes or settings alone."""

from __future__ import annotations

import numpy as np

from ...tflite_graph import type_code
from ..sketch import ALL_DTYPES, INDICES, Sketch
from ..templates import Outputs, recipe


@recipe("SHAPE")
def shape(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "bool")
    dtype = s.pick("to", *INDICES)
    return s.op(s.name, s.data("x", s.shape(1)), dtype=dtype, outType=type_code(dtype))


@recipe("RANK")
def rank(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "bool")
    return s.op(s.name, s.data("x", s.shape(0)), dtype="int32")


@recipe("ZEROS_LIKE")
def zeros_like(s: Sketch) -> Outputs:
    s.typed("float32", *INDICES)
    return s.op(s.name, s.data("x", s.shape(0)))


@recipe("FILL")
def fill(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    value = s.operand("value", np.array(2.5, np.float32))
    if s.flag("value_constant"):
        filler = s.constant(value.value + 1, value.quantization)
        return s.op("ADD", s.op(s.name, s.setting("shape", (3, 4)), filler), value)
    return s.op(s.name, s.setting("shape", s.pick("shape", (3, 4), (1,), ()), *INDICES), value)


@recipe("RANGE")
def range_(s: Sketch) -> Outputs:
    dtype = s.typed("int32", "int64", "float32")
    bounds = s.named(
        "steps", "steps", up=(2, 12, 3), down=(7, -4, -2), exact=(0, 6, 2), one=(3, 4, 5)
    )
    numbers = np.array(bounds) / 4 if dtype == "float32" else np.array(bounds)
    inputs = []
    for name, number in zip(("start", "limit", "delta"), numbers.astype(dtype)):
        # Fed bounds are tried with each kind of steps, and a float is tried with each too.
        topic = "float_source" if dtype == "float32" else "source"
        if s.pick(topic, "constant", "fed", about="steps") == "fed":
            inputs.append(s.fed(name, number))
        else:
            inputs.append(s.constant(number))
    return s.op(s.name, *inputs)


@recipe("BROADCAST_ARGS")
def broadcast_args(s: Sketch) -> Outputs:
    s.typed(*INDICES)
    first, second = s.named(
        "shapes",
        crossed=([3, 1, 5], [1, 4, 5]),
        shorter_first=([5], [3, 4, 1]),
        shorter_second=([3, 1, 5], [4, 1]),
        with_zero=([0, 1], [1, 0]),
    )
    return s.op(s.name, s.operand("first", first), s.operand("second", second))


def _seeds(s: Sketch) -> dict[str, int]:
    return s.named("seeds", given={"seed": 3, "seed2": 5}, none={})


@recipe("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def random(s: Sketch) -> Outputs:
    return s.op(s.name, s.setting("shape", s.pick("shape", (3, 4), (1,))), **_seeds(s))


@recipe("MULTINOMIAL")
def multinomial(s: Sketch) -> Outputs:
    logits = s.data("logits", (s.pick("batch", 2, 1), 5))
    count = s.setting("count", s.pick("count", 3, 1))
    return s.op(s.name, logits, count, dtype=s.pick("to", "int64", "int32"), **_seeds(s))
