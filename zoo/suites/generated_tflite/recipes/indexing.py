"""Operators that read or write at given indices. Every index is within its bounds."""

from __future__ import annotations

import numpy as np

from ...generated.values import Array, spread
from ...tflite_graph import schema, type_code
from ..sketch import ALL_DTYPES, INDICES, Shape, Sketch
from ..templates import Outputs, recipe
from ..weights import weights


def indices_below(s: Sketch, bound: int, shape: Shape) -> Array:
    return spread(s.seed, "indices", tuple(shape), "int32", 0, bound - 1)


def places_in(s: Sketch, sizes: Shape, shape: Shape) -> Array:
    """Returns different places in a tensor of `sizes`, with their coordinates on a last axis."""
    flat = indices_below(s, int(np.prod(sizes)), shape)
    return np.stack(np.unravel_index(flat, sizes), axis=-1)


@recipe("GATHER")
def gather(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", s.shape(1))
    axis = s.pick("axis", 0, 1, 2, -1)
    shape = s.pick("indices", (4,), (), (1,), (3, 2))
    batch_axes = 0
    if axis != 0:
        batch_axes = s.pick("batch_dims", 0, 1, -1)
    if batch_axes:
        shape = (x.shape[0], 2)
    indices = s.setting("indices", indices_below(s, x.shape[axis], shape), *INDICES, "int16")
    return s.op(s.name, x, indices, axis=axis, batchDims=batch_axes)


@recipe("GATHER_ND")
def gather_nd(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", (3, 4, 5))
    depth = s.pick("depth", 2, 1, 3, about="indices")
    places = places_in(s, x.shape[:depth], s.pick("places", (3,), (), (2, 2), about="indices"))
    return s.op(s.name, x, s.setting("indices", places, *INDICES))


@recipe("SCATTER_ND")
def scatter_nd(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64", "int8", "bool", quantizes=False)
    shape = (4, 4, 4)
    depth = s.pick("depth", 1, 2, 3, about="indices")
    places = places_in(s, shape[:depth], s.pick("places", (3,), (1,), (2, 2), about="indices"))
    if s.flag("repeated"):  # Their updates are summed.
        places[-1] = places[0]
    updates = s.data("updates", (*places.shape[:-1], *shape[depth:]))
    return s.op(s.name, s.setting("indices", places), updates, s.setting("shape", shape))


@recipe("SPARSE_TO_DENSE")
def sparse_to_dense(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64", "int8", "uint8", quantizes=False)
    shape, places = s.named(
        "places", matrix=((3, 4), [[0, 1], [1, 3], [2, 0]]), vector=((7,), [1, 4, 5])
    )
    values = s.data("values", s.pick("values", (3,), ()))
    dtype = s.form("index", {"": "int32", "index_int64": "int64"})
    return s.op(
        s.name,
        s.setting("indices", places, dtype),
        s.setting("shape", shape, dtype),
        values,
        s.setting("default", 9, s.dtype),
        validateIndices=s.flag("validated"),
    )


@recipe("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(s: Sketch) -> Outputs:
    s.typed(*ALL_DTYPES)
    x = s.data("x", (3, 4, 5))
    update = s.data("update", s.pick("update", (2, 2, 3), (1, 1, 1), (3, 4, 5)), like=x)
    start = s.named("start", inside=(1, 0, 2), clamped=(-1, 3, 9))
    return s.op(s.name, x, update, s.setting("start", start, *INDICES))


@recipe("ONE_HOT")
def one_hot(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64", "int8", "uint8", "bool", quantizes=False)
    values = indices_below(s, 4, s.pick("indices", (2, 3), (5,), ()))
    if s.flag("outside"):  # Such an index gives a row that is all off.
        values = values * 2 - 1
    indices = s.fed(
        "indices", values.astype(s.form("index", {"": "int32", "index_int64": "int64"}))
    )
    on = s.setting("on", 3, s.dtype)
    off = s.setting("off", 0 if s.dtype == "bool" else 1, s.dtype)
    return s.op(s.name, indices, s.setting("depth", 4), on, off, axis=s.pick("axis", -1, 0, 1))


@recipe("WHERE")
def where(s: Sketch) -> Outputs:
    s.typed("bool", "float32", "int32")
    return s.op(s.name, s.data("x", s.shape(1), -1, 1), dtype="int64")


@recipe("UNIQUE")
def unique(s: Sketch) -> Outputs:
    s.typed("float32", "int32", "int64", "int8", "int16", quantizes=False)
    x = s.operand("x", np.floor(s.values("x", (s.pick("length", 12, 1),))))
    dtype = s.pick("index", *INDICES)
    return s.many(s.name, [x], [s.dtype, dtype], idxOutType=type_code(dtype))


@recipe("SEGMENT_SUM")
def segment_sum(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", s.form("shape", {"": (5, 3), "rank1": (5,), "rank3": (5, 2, 3)}))
    segments = s.named("segments", several=[0, 0, 1, 2, 2], one=[0] * 5)
    return s.op(s.name, x, s.setting("segments", segments))


@recipe(*(f"UNSORTED_SEGMENT_{name}" for name in ("MAX", "MIN", "PROD", "SUM")))
def unsorted_segment(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    x = s.data("x", (4, 2, 3))
    segments = s.named(
        "segments",
        unsorted=[2, 0, 1, 0],
        with_empty=[2, 0, 0, 2],
        with_dropped=[2, -1, 1, 0],
        matrix=[[2, 0], [1, 1], [0, 2], [2, 2]],
    )
    return s.op(s.name, x, s.setting("segments", segments), s.setting("count", 3))


@recipe("EMBEDDING_LOOKUP")
def embedding_lookup(s: Sketch) -> Outputs:
    indices = s.fed("indices", indices_below(s, 6, (s.pick("count", 4, 1),)))
    shape = s.pick("table", (6, 4), (6, 2, 4))
    return s.op(s.name, indices, weights(s, "table", shape, 0, ("constant", "fed", "hybrid")))


@recipe("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(s: Sketch) -> Outputs:
    places, shape = s.named(
        "places",
        matrix=([[0, 0], [0, 1], [1, 0], [2, 1]], [3, 2]),
        with_empty_row=([[0, 0], [0, 1], [2, 0], [2, 1]], [3, 2]),
        rank3=([[0, 0, 0], [1, 1, 1]], [2, 2, 2]),
    )
    table = s.data("table", s.pick("table", (5, 3), (5, 2, 3)))
    combiner = s.pick("combiner", "sum", "mean", "sqrtn")
    return s.op(
        s.name,
        s.setting("ids", indices_below(s, 5, (len(places),))),
        s.setting("places", places),
        s.setting("shape", shape),
        s.data("weights", (len(places),), 0.5, 2),
        table,
        combiner=getattr(schema.CombinerType, combiner.upper()),
    )


@recipe("HASHTABLE_LOOKUP")
def hashtable_lookup(s: Sketch) -> Outputs:
    s.typed("float32", "int32")
    wanted = s.fed("wanted", np.array([7, -5, 2, 30, 11, 3], np.int32))
    keys = s.setting("keys", [-5, 3, 7, 11])
    values = s.data("values", s.pick("values", (4, 3), (4,), (4, 2, 3)))
    return s.many(s.name, [wanted, keys, values], [s.dtype, "uint8"])


@recipe("LSH_PROJECTION")
def lsh_projection(s: Sketch) -> Outputs:
    x = s.fed("x", indices_below(s, 999, (4, 2)))
    inputs = [s.constant(s.values("seeds", (3, 2))), x]
    if s.flag("weighted"):
        inputs.append(s.data("weights", (4,)))
    kind = getattr(schema.LSHProjectionType, s.pick("type", "dense", "sparse").upper())
    return s.op(s.name, *inputs, dtype="int32", type=kind)


@recipe("SKIP_GRAM")
def skip_gram(s: Sketch) -> Outputs:
    return s.op(
        s.name,
        s.fed("text", np.array(["the quick brown fox jumps"], object)),
        dtype="object",
        ngramSize=s.pick("size", 2, 3),
        maxSkipSize=s.pick("skip", 0, 2),
        includeAllNgrams=s.flag("all_sizes"),
    )
