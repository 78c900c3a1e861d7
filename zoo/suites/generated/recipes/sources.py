"""Operators that make a tensor out of little or nothing."""

from __future__ import annotations

import numpy as np
from onnx import helper, numpy_helper

from ..schemas import Call, call, recipe
from ..sketch import Sketch, code_of, require
from ..versions import DTYPES

_NUMBERS = [dtype for dtype in DTYPES if dtype not in ("bfloat16", "string")]


def _code_or_none(dtype: str | None) -> int | None:
    if dtype is None:
        return None
    return code_of(dtype)


@recipe("Constant", typed_by=None)
def constant(s: Sketch) -> Call:
    s.typed(*_NUMBERS)
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(s.values("x", [2])),
        numpy_helper.from_array(np.array([1, 4])),
        [2, 3],
    )
    name, value = s.named(
        "as",
        tensor=("value", numpy_helper.from_array(s.values("x", s.shape()))),
        sparse=("sparse_value", sparse),
        float=("value_float", 1.5),
        floats=("value_floats", [1.5, -2.0]),
        int=("value_int", 3),
        ints=("value_ints", [3, -2]),
        string=("value_string", "ant"),
        strings=("value_strings", ["ant", "bee"]),
        string_tensor=("value", numpy_helper.from_array(s.values("x", (2, 3), dtype="object"))),
    )
    return call(**{name: value})._replace(after=lambda y: s.op("Identity", y))


@recipe("ConstantOfShape", typed_by=None)
def constant_of_shape(s: Sketch) -> Call:
    s.typed(*_NUMBERS)
    value = None if s.flag("no_value") else numpy_helper.from_array(np.array([3], s.dtype))
    s.together("rank1", "no_value")
    s.together("rank1", "input_of_sizes", "symbolic")
    return call(np.array(s.shape(), np.int64), value=value)


@recipe("EyeLike")
def eye(s: Sketch) -> Call:
    to = s.pick("dtype", None, "int32", "float64", "float32")
    return call(s.data("x", s.sizes(2)), k=s.pick("k", None, 1, -1, 9), dtype=_code_or_none(to))


@recipe("Range")
def range_(s: Sketch) -> Call:
    ends = s.named(
        "of", rising=(1, 8, 2), falling=(5, -2, -3), empty=(4, 1, 1), fractions=(-0.5, 1.6, 0.25)
    )
    require("float" in s.dtype or isinstance(ends[0], int))
    s.cross("int64")
    for name in ("start", "limit", "delta"):
        s.together("int64", f"{name}_fed")
        s.together("int64", f"{name}_of_sizes")
        s.together("int64", f"{name}_of_sizes", "symbolic")
    inputs = [np.array(number, s.dtype) for number in ends]
    return call(*inputs, stash_type=s.pick("stash_type", None, 11))


@recipe("BlackmanWindow HammingWindow HannWindow", typed_by=None)
def window(s: Sketch) -> Call:
    to = s.pick("output_datatype", None, "float64", "float16")
    return call(s.pick("size", 10, 2), output_datatype=_code_or_none(to))


@recipe("MelWeightMatrix", typed_by=None)
def mel(s: Sketch) -> Call:
    to = s.pick("output_datatype", None, "float64")
    return call(4, 32, 8000, 100.0, 3500.0, output_datatype=_code_or_none(to))


def _randomness(s: Sketch, *dtypes: str) -> dict[str, object]:
    to = s.pick("dtype", None, *dtypes)
    return {"seed": s.pick("seed", None, 1.0), "dtype": _code_or_none(to)}


@recipe("RandomNormal RandomUniform", typed_by=None)
def random(s: Sketch) -> Call:
    return call(shape=list(s.sizes(2)), **_randomness(s, "float64"))


@recipe("Bernoulli RandomNormalLike RandomUniformLike", typed_by=None)
def random_like(s: Sketch) -> Call:
    s.typed()
    return call(s.data("x", s.sizes(2), 0, 1), **_randomness(s, "float64"))


@recipe("Multinomial")
def multinomial(s: Sketch) -> Call:
    size = s.pick("sample_size", None, 3)
    return call(s.data("x", (2, 4)), sample_size=size, **_randomness(s, "int64"))


@recipe("ImageDecoder")
def image(s: Sketch) -> Call:
    pixels = b"P6 2 2 255 " + s.values("x", [12], 0, 255).tobytes()
    x = s.fed("x", np.frombuffer(pixels, np.uint8))
    return call(x, pixel_format=s.pick("pixel_format", None, "BGR", "Grayscale"))
