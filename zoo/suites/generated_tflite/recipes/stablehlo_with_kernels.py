"""The builtins from StableHLO that TFLite's interpreter runs."""

from __future__ import annotations

import numpy as np

from ...tflite_graph import schema
from ..sketch import INDICES, Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor
from .indexing import indices_below, places_in


def reducer(s: Sketch, *names: str) -> tuple[str, int, np.generic]:
    """Chooses one of `names`. Returns it, the index of a graph for it, and its identity."""
    name = s.pick("body", *names)
    if s.dtype == "float32":
        lowest, highest = -np.inf, np.inf
    else:
        lowest, highest = np.iinfo(s.dtype).min, np.iinfo(s.dtype).max
    identities = {"add": 0, "multiply": 1, "maximum": lowest, "minimum": highest}
    scalar = Tensor(0, np.zeros((), s.dtype), s.dtype)

    def body(x: Tensor, y: Tensor) -> list[Tensor]:
        if name == "replace":
            return [y]
        return s.computed(f"STABLEHLO_{name.upper()}", [x, y], [x.value])

    index, _ = s.subgraph(body, scalar, scalar)
    return name, index, np.dtype(s.dtype).type(identities.get(name, 0))


@recipe("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")
def arithmetic(s: Sketch) -> Outputs:
    s.typed("float32", "float16", "int32")
    return s.op(s.name, s.data("x", (3, 4)), s.data("y", (3, 4)))


@recipe("STABLEHLO_AND")
def and_(s: Sketch) -> Outputs:
    s.typed("int32", "int8", "bool", quantizes=False)
    return s.op(s.name, s.data("x", (3, 4), -99, 99), s.data("y", (3, 4), -99, 99))


@recipe("STABLEHLO_SHIFT_LEFT")
def shift_left(s: Sketch) -> Outputs:
    s.typed("int32", "int16", "int8", quantizes=False)
    return s.op(s.name, s.data("x", (3, 4), -7, 7), s.data("y", (3, 4), 0, 4))


@recipe("STABLEHLO_PAD")
def pad(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    return s.op(
        s.name,
        s.data("x", (3, 4)),
        s.setting("value", 7, s.dtype),
        edgePaddingLow=s.pick("low", [1, 2], [-1, 0]),
        edgePaddingHigh=s.pick("high", [0, 3], [1, -2]),
        interiorPadding=s.pick("interior", [0, 0], [1, 2]),
    )


@recipe("STABLEHLO_GATHER")
def gather(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", (3, 4, 5))
    axis = s.pick("axis", 0, 1, 2)
    batch = s.pick("indices", (4,), (2, 3))
    sizes = list(x.shape)
    sizes[axis] = 1
    if s.flag("partial"):
        sizes[axis - 1] = 2
    indices = indices_below(s, x.shape[axis], (*batch, 1))
    return s.computed(
        s.name,
        [x, s.setting("indices", indices, *INDICES)],
        [np.zeros((*sizes[:axis], *batch, *sizes[axis + 1 :]), s.dtype)],
        offsetDims=[*range(axis), *range(axis + len(batch), len(batch) + 2)],
        collapsedSliceDims=[axis],
        startIndexMap=[axis],
        indexVectorDim=len(batch),
        sliceSizes=sizes,
    )


@recipe("STABLEHLO_SCATTER")
def scatter(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", (4, 5))
    depth = s.named("updates", points=2, rows=1)
    places = places_in(s, x.shape[:depth], (3,))
    if s.flag("repeated"):
        places[-1] = places[0]
    indices = s.setting("indices", places, *INDICES)
    updates = s.data("updates", (3, *x.shape[depth:]))
    _, body, _ = reducer(s, "add", "multiply", "maximum", "minimum", "replace")
    return s.computed(
        s.name,
        [x, indices, updates],
        [x.value],
        updateWindowDims=list(range(1, 3 - depth)),
        insertedWindowDims=list(range(depth)),
        scatterDimsToOperandDims=list(range(depth)),
        indexVectorDim=1,
        updateComputationSubgraphIndex=body,
    )


@recipe("STABLEHLO_REDUCE_WINDOW")
def stablehlo_reduce_window(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", (1, 6, 7, 2))
    _, body, identity = reducer(s, "maximum", "minimum", "add", "multiply")
    window = np.array(s.pick("window", (1, 3, 2, 1), (1, 2, 2, 2)))
    strides = np.array(s.pick("strides", (1, 1, 1, 1), (1, 2, 3, 1)))
    dilations = np.array(s.pick("dilations", (1, 1, 1, 1), (1, 2, 3, 1)))
    base = np.array(s.pick("base_dilations", (1, 1, 1, 1), (1, 2, 1, 1)))
    padding = np.array(s.named("padding", none=[0] * 8, uneven=[0, 0, 2, 1, 0, 1, 0, 0]))
    padded = (np.array(x.shape) - 1) * base + 1 + padding[::2] + padding[1::2]
    shape = (padded - (window - 1) * dilations - 1) // strides + 1
    return s.computed(
        s.name,
        [x, s.setting("initial", identity, s.dtype)],
        [np.zeros(shape, s.dtype)],
        windowDimensions=window.tolist(),
        windowStrides=strides.tolist(),
        baseDilations=base.tolist(),
        windowDilations=dilations.tolist(),
        padding=padding.tolist(),
        bodySubgraphIndex=body,
    )


@recipe("REDUCE_WINDOW")
def reduce_window(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    name, identity = s.named(
        "function", add=("ADD", 0), mul=("MUL", 1), max=("MAXIMUM", -99), min=("MINIMUM", 99)
    )
    return s.op(
        s.name,
        s.data("x", (6, 7)),
        s.setting("initial", identity, s.dtype),
        s.constant(np.array([3, 2], np.int64)),
        s.constant(np.array(s.pick("strides", (1, 1), (2, 3)), np.int64)),
        s.constant(np.array(s.pick("dilations", (1, 1), (2, 3)), np.int64)),
        reduceFunction=getattr(schema.ReduceWindowFunction, name),
    )


@recipe("STABLEHLO_RNG_BIT_GENERATOR")
def rng_bit_generator(s: Sketch) -> Outputs:
    """Its bits follow from its state, so they are compared."""
    algorithm, length = s.named(
        "algorithm",
        "bits",
        threefry=("THREEFRY", 2),
        philox=("PHILOX", 2),
        long_philox=("PHILOX", 3),
        default=("DEFAULT", 2),
    )
    state = s.fed("state", np.array([0x1234_5678_9ABC, 2**32 - 2, 77][:length], np.uint64))
    dtype = s.pick("to", "uint32", "int32", "uint64", about="bits")
    bits = np.zeros(s.pick("shape", (3, 5), (1,)), dtype)
    code = getattr(schema.RngAlgorithm, algorithm)
    return s.computed(s.name, [state], [state.value, bits], algorithm=code)
