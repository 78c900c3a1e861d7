"""The builtins from StableHLO that TFLite's interpreter lacks.

The converter can write them. NumPy computes their expected outputs, as StableHLO's spec has them.
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ...generated.values import Array
from ...tflite_graph import schema
from ..sketch import Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor
from .stablehlo_with_kernels import reducer

_Build = Callable[[Sketch], Outputs]
_USUAL = (3, 4, 5)
_OF_ANY = {"ABS": np.abs, "NEGATE": np.negative}
_OF_FLOATS = {
    "CBRT": np.cbrt,
    "COSINE": np.cos,
    "EXPONENTIAL": np.exp,
    "FLOOR": np.floor,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
}
_OF_POSITIVES = {"LOG": np.log, "RSQRT": lambda x: x**-0.5}
_BINARY = {"SUBTRACT": np.subtract, "DIVIDE": np.divide, "REMAINDER": np.fmod, "POWER": np.power}
_DIRECTIONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


def _recipe(*names: str) -> Callable[[_Build], _Build]:
    return recipe(*(f"STABLEHLO_{name}" for name in names))


def _given(s: Sketch, inputs: Sequence[Tensor], value: Array, /, **fields: Any) -> list[Tensor]:
    """Adds the sketch's operator, whose result is `value`. Wide floats take the sketch's dtype."""
    s.has_kernels = False
    value = np.asarray(value)
    if value.dtype == np.float64:
        value = value.astype(s.dtype)  # It cuts off an integer's fraction, as a division must.
    return s.computed(s.name, inputs, [value], **fields)


def _wide(x: Tensor) -> Array:
    """Returns the value of `x` as float64, whose last bits a float32 result does not show."""
    return x.value.astype(np.float64)


@_recipe(*_OF_ANY, *_OF_FLOATS, *_OF_POSITIVES)
def unary(s: Sketch) -> Outputs:
    name = s.name.partition("_")[2]
    if name in _OF_ANY:
        s.typed("float32", "int32")
    x = s.data("x", _USUAL, 0.5 if name in _OF_POSITIVES else -3)
    functions: dict[str, Any] = {**_OF_ANY, **_OF_FLOATS, **_OF_POSITIVES}
    return _given(s, [x], functions[name](_wide(x)))


@_recipe(*_BINARY)
def binary(s: Sketch) -> Outputs:
    name = s.name.partition("_")[2]
    s.typed("float32", "int32")
    if name == "POWER":
        x = s.data("x", _USUAL, 1, 4)
        y = s.data("y", _USUAL, 0, 3)
    else:
        x = s.data("x", _USUAL, -9, 9)
        y = s.operand("y", s.values("y", _USUAL, 1, 4) * np.resize([1, -1], _USUAL))
    return _given(s, [x, y], _BINARY[name](_wide(x), _wide(y)))


@_recipe("OR")
def or_(s: Sketch) -> Outputs:
    s.typed("int32", "uint8", "bool", quantizes=False)
    x = s.data("x", _USUAL, -99, 99)
    y = s.data("y", _USUAL, -99, 99)
    return _given(s, [x, y], x.value | y.value)


def _comparison(s: Sketch, direction: str) -> dict[str, int]:
    kind = "FLOAT" if s.dtype == "float32" else "SIGNED"
    name = f"STABLEHLO_COMPARISON_DIRECTION_{direction.upper()}"
    return {
        "comparisonDirection": getattr(schema.StablehloComparisonDirection, name),
        "compareType": getattr(schema.StablehloComparisonType, f"STABLEHLO_COMPARISON_TYPE_{kind}"),
    }


@_recipe("COMPARE")
def compare(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.operand("x", np.floor(s.values("x", _USUAL, -2, 2)))
    y = s.operand("y", np.floor(s.values("y", _USUAL, -2, 2)))
    direction = s.pick("direction", *_DIRECTIONS)
    return _given(s, [x, y], _DIRECTIONS[direction](x.value, y.value), **_comparison(s, direction))


@_recipe("SELECT")
def select(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    condition = s.fed("condition", s.values("c", s.named("condition", full=_USUAL, scalar=())) > 0)
    x = s.data("x", _USUAL)
    y = s.data("y", _USUAL)
    return _given(s, [condition, x, y], np.where(condition.value, x.value, y.value))


@_recipe("CLAMP")
def clamp(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", _USUAL)
    shape = s.named("bounds", scalar=(), full=_USUAL)
    low = s.data("low", shape, -2, 1)
    high = s.data("high", shape, 0, 3)
    return _given(s, [low, x, high], np.minimum(np.maximum(x.value, low.value), high.value))


@_recipe("CONVERT")
def convert(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "bool")
    x = s.data("x", _USUAL)
    return _given(s, [x], x.value.astype(s.pick("to", "int64", "float16", "bool")))


@_recipe("RESHAPE")
def reshape(s: Sketch) -> Outputs:
    x = s.data("x", _USUAL)
    return _given(s, [x], x.value.reshape(6, 10))


@_recipe("TRANSPOSE")
def transpose(s: Sketch) -> Outputs:
    x = s.data("x", _USUAL)
    return _given(s, [x], x.value.transpose(2, 0, 1), permutation=[2, 0, 1])


@_recipe("CUSTOM_CALL")
def custom_call(s: Sketch) -> Outputs:
    """JAX marks a tensor's place on devices with this call, which returns its operand."""
    x = s.data("x", _USUAL)
    return _given(s, [x], x.value, callTargetName="Sharding", backendConfig="")


@_recipe("CONCATENATE")
def concatenate(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    parts = [s.data(f"x{number}", _USUAL) for number in range(s.pick("parts", 2, 1, 3))]
    axis = s.pick("axis", 0, 2)
    return _given(s, parts, np.concatenate([part.value for part in parts], axis), dimension=axis)


@_recipe("BROADCAST_IN_DIM")
def broadcast_in_dim(s: Sketch) -> Outputs:
    axes = s.pick("axes", [0, 2], [1], [], [2, 0])
    x = s.data("x", [1 if s.flag("ones") else _USUAL[axis] for axis in axes])
    in_order = x.value.transpose(np.argsort(axes))
    others = tuple(axis for axis in range(3) if axis not in axes)
    value = np.broadcast_to(np.expand_dims(in_order, others), _USUAL)
    return _given(s, [x], value, broadcastDimensions=axes)


@_recipe("IOTA")
def iota(s: Sketch) -> Outputs:
    s.typed("int32", "float32")
    axis = s.pick("axis", 0, 1, 2)
    return _given(s, [], np.indices(_USUAL, s.dtype)[axis], iotaDimension=axis)


@_recipe("SLICE")
def slice_(s: Sketch) -> Outputs:
    x = s.data("x", (4, 5))
    step = s.pick("stride", 1, 2)
    fields = {"startIndices": [1, 0], "limitIndices": [3, 5], "strides": [1, step]}
    return _given(s, [x], x.value[1:3, ::step], **fields)


@_recipe("DYNAMIC_SLICE", "DYNAMIC_UPDATE_SLICE")
def dynamic_slice(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", (4, 5))
    starts = s.named("start", "start", inside=(1, 2), clamped=(-1, 9))
    if s.flag("start_fed", about="start"):
        indices = [s.fed(f"start{axis}", np.int32(start)) for axis, start in enumerate(starts)]
    else:
        indices = [s.constant(start) for start in starts]
    row, column = np.clip(starts, 0, 2)
    window = np.s_[row : row + 2, column : column + 3]
    if s.name == "STABLEHLO_DYNAMIC_SLICE":
        return _given(s, [x, *indices], x.value[window], sliceSizes=[2, 3])
    update = s.data("update", (2, 3))
    value = x.value.copy()
    value[window] = update.value
    return _given(s, [x, update, *indices], value)


@_recipe("REDUCE")
def reduce(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", _USUAL)
    name, body, identity = reducer(s, "add", "multiply", "maximum", "minimum")
    axes = s.pick("axes", [1], [0, 2], [0, 1, 2])
    value = getattr(np, name).reduce(_wide(x), tuple(axes))
    inputs = [x, s.setting("initial", identity, s.dtype)]
    return _given(s, inputs, value, dimensions=axes, bodySubgraphIndex=body)


@_recipe("SORT")
def sort(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", _USUAL, -60, 90)
    direction = s.pick("direction", "lt", "gt")
    axis = s.pick("axis", 2, 0, -1)

    def comparator(a: Tensor, b: Tensor) -> list[Tensor]:
        fields = _comparison(s, direction)
        return s.computed("STABLEHLO_COMPARE", [a, b], [np.array(False)], **fields)

    scalar = Tensor(0, np.zeros((), s.dtype), s.dtype)
    index, _ = s.subgraph(comparator, scalar, scalar)
    value = np.sort(x.value, axis)
    if direction == "gt":
        value = np.flip(value, axis)
    fields = {"dimension": axis, "isStable": s.flag("stable"), "comparatorSubgraphIndex": index}
    return _given(s, [x], value, **fields)


@_recipe("DOT_GENERAL")
def dot_general(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    # The axis b is a batch, and k is summed over.
    left, right, result = s.named(
        "axes",
        plain=("mk", "kn", "mn"),
        transposed=("km", "nk", "mn"),
        batched=("bmk", "bkn", "bmn"),
        vector=("mk", "k", "m"),
    )
    sizes = {"b": 2, "m": 3, "k": 4, "n": 5}
    x = s.data("x", [sizes[axis] for axis in left])
    y = s.data("y", [sizes[axis] for axis in right])
    batch = [0] if "b" in left else []
    return _given(
        s,
        [x, y],
        np.einsum(f"{left},{right}->{result}", _wide(x), _wide(y)),
        lhsBatchingDimensions=batch,
        rhsBatchingDimensions=batch,
        lhsContractingDimensions=[left.index("k")],
        rhsContractingDimensions=[right.index("k")],
    )


@_recipe("CONVOLUTION")
def convolution(s: Sketch) -> Outputs:
    x = s.data("x", (2, 6, 7, 3))
    kernel = s.data("kernel", (3, 2, 3, 4), -1, 1)
    strides = s.pick("strides", [1, 1], [2, 3])
    dilations = s.pick("dilations", [1, 1], [2, 3])
    padding = s.named("padding", none=[0, 0, 0, 0], uneven=[2, 1, 0, 3])
    padded = np.pad(_wide(x), [(0, 0), padding[:2], padding[2:], (0, 0)])
    span = (2 * dilations[0] + 1, dilations[1] + 1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, span, (1, 2))
    taps = windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    return _given(
        s,
        [x, kernel],
        np.einsum("nhwcij,ijco->nhwo", taps, _wide(kernel)),
        windowStrides=strides,
        padding=padding,
        lhsDilation=[1, 1],
        rhsDilation=dilations,
        windowReversal=[False, False],
        inputFeatureDimension=3,
        inputSpatialDimensions=[1, 2],
        kernelInputFeatureDimension=2,
        kernelOutputFeatureDimension=3,
        kernelSpatialDimensions=[0, 1],
        outputFeatureDimension=3,
        outputSpatialDimensions=[1, 2],
        featureGroupCount=1,
        batchGroupCount=1,
    )
