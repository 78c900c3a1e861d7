"""What a model's file may hold around its operators: constants, names, inputs and outputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..sketch import Sketch
from .registry import pattern

_DTYPES = ("float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool")


@pattern
def stored_constant(s: Sketch) -> str:
    """Reads a constant of each dtype and size, wherever a file can hold it."""
    s.is_continuous = False
    s.dtype = s.pick("of", *_DTYPES)
    shape = s.named("shape", matrix=(3, 5), scalar=(), vector=(5,), large=(37, 131))
    s.cross("constant_nodes", "typed_fields", "external_data", "reloaded")
    s.cross("constant_attributes", "constants_as_inputs")
    s.together("constant_nodes", "external_data")
    s.together("external_data", "in_Loop")
    w = s.setting("w", s.values("w", shape, -100, 100))
    return s.op("Xor" if s.dtype == "bool" else "Add", s.data("x", shape), w)


@pattern
def interface(s: Sketch) -> list[str]:
    """Has inputs and outputs as exporters write them, and not as a compiler would name them."""
    first, second = s.named(
        "names",
        plain=("x", "y"),
        numbers=("0", "1"),
        dotted=("input.1", "input_1"),
        paths=("model/x:0", "onnx::Sub_0"),
        keywords=("lambda", "main"),
    )
    if s.flag("unused_input"):
        s.data("unused", [2])
    x = s.data(first, (3, 4))
    y = s.data(second, (6, 4))
    stated: Any = s.named(
        "sizes",
        fixed=None,
        named=(["rows", 4], ["more rows", 4]),
        computed=(["rows", 4], ["2*rows", 4]),
        summed=(["rows", 4], ["rows + 3", 4]),
        unnamed=([None, 4], [None, 4]),
        one_unnamed=([None, 4], [6, 4]),
    )
    if stated:
        s.stated_sizes = dict(zip((x, y), stated))
    s.together("reloaded", "sizes_named")
    joined = s.op("Concat", x, s.op("Neg", y), axis=0)
    more = s.pick("also", None, "input", "constant", "copy")
    if more == "input":
        return [joined, s.op("Identity", x)]
    if more == "constant":
        return [s.op("Identity", np.arange(3)), joined]
    if more == "copy":
        return [joined, s.op("Identity", joined)]
    return [joined]
