"""The parts of a transformer, in primitives and as ONNX Runtime's own operators."""

from __future__ import annotations

import numpy as np

from ..sketch import END, MICROSOFT, Sketch
from .registry import pattern


@pattern
def attention(s: Sketch) -> str:
    s.typed()
    batch = s.pick("batch", 2, 1)
    heads = s.named("heads", all=2, shared=1)
    x = s.data("x", (batch, 3, 8), -1, 1)
    if is_block := s.flag("in_block"):
        x = s.op("LayerNormalization", x, s.values("scale", [8], 0.5, 1.5), s.values("shift", [8]))

    def projected(name: str, count: int, perm: list[int]) -> str:
        y = s.op("MatMul", x, s.values(f"w{name}", (8, 4 * count), -0.5, 0.5))
        if not s.flag("no_bias"):
            y = s.op("Add", y, s.values(f"b{name}", [4 * count], -1, 1))
        return s.op("Transpose", s.op("Reshape", y, [0, 0, count, 4]), perm=perm)

    queries = projected("q", 2, [0, 2, 1, 3])
    keys = projected("k", heads, [0, 2, 3, 1])
    values = projected("v", heads, [0, 2, 1, 3])
    factor = s.setting("root", s.pick("root", 2.0, 0.7))
    if s.flag("scales_queries"):
        scores = s.op("MatMul", s.op("Div", queries, factor), keys)
    else:
        scores = s.op(s.pick("by", "Div", "Mul"), s.op("MatMul", queries, keys), factor)
    masking = s.pick("mask", "padding", "causal", "bias", None)
    if masking == "padding":
        given = s.fed("mask", np.array([[1, 0, 1], [1, 1, 0]])[:batch])
        wide = s.op("Unsqueeze", s.op("Unsqueeze", given, [1]), [2])
        hidden = s.op("Sub", 1.0, s.cast(wide, s.dtype))
        scores = s.op("Add", scores, s.op("Mul", hidden, s.pick("penalty", -10000.0, -1.0)))
    elif masking == "causal":
        scores = s.op("Where", np.tril(np.ones((3, 3), bool)), scores, -10000.0)
    elif masking:
        scores = s.op("Add", scores, s.data("bias", (1, 2, 3, 3)))
    y = s.op("MatMul", s.op("Softmax", scores, axis=s.pick("axis", 3, -1, 2)), values)
    y = s.op("Reshape", s.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, 8])
    if not is_block:
        return y
    y = s.op("Add", s.op("MatMul", y, s.values("wo", (8, 8), -0.5, 0.5)), s.values("bo", [8]))
    return s.op(
        "LayerNormalization", s.op("Add", y, x), s.values("last", [8]), s.values("end", [8])
    )


@pattern
def rotary_embedding(s: Sketch) -> str:
    s.typed()
    steps = s.pick("steps", 3, 1)
    x = s.data("x", (2, 2, steps, 8))
    positions = s.data("positions", (2, steps), 0, 5, "int64")
    cos = s.op("Unsqueeze", s.op("Gather", s.weights("cos", (6, 8), 2), positions), [1])
    sin = s.op("Unsqueeze", s.op("Gather", s.weights("sin", (6, 8), 2), positions), [1])
    if s.flag("split"):
        first, second = s.many("Split", 2, x, axis=-1)
    else:
        first = s.op("Slice", x, [0], [4], [3])
        second = s.op("Slice", x, [4], [END], [3])
    turned = s.op("Concat", s.op("Neg", second), first, axis=-1)
    return s.commuted("Add", s.op("Mul", x, cos), s.op("Mul", turned, sin))


@pattern
def repeated_cache(s: Sketch) -> list[str]:
    """Adds keys to a cache, and repeats them for each query head of their group."""
    s.typed()
    past = s.pick("past", 2, 0)
    steps = s.pick("steps", 1, 3)
    cache = s.op("Concat", s.data("past", (1, 2, past, 4)), s.data("new", (1, 2, steps, 4)), axis=2)
    wide = s.op("Expand", s.op("Unsqueeze", cache, [2]), s.setting("repeats", [1, 1, 2, 1, 1]))
    keys = s.op("Transpose", s.op("Reshape", wide, [1, 4, -1, 4]), perm=[0, 1, 3, 2])
    return [s.op("MatMul", s.data("q", (1, 4, steps, 4), -1, 1), keys), cache]


@pattern
def fused_operator(s: Sketch) -> str:
    """Uses an operator that ONNX Runtime's tools write into models, and other compilers import."""
    s.typed("float32", "float16")
    gelus = ("BiasGelu", "FastGelu", "Gelu", "QuickGelu")
    norms = ("SkipLayerNormalization", "EmbedLayerNormalization")
    name = s.pick("of", *gelus, *norms, "Attention", "FusedMatMul", "MatMulInteger16")
    operator = f"{MICROSOFT}.{name}"
    bias = s.weights("bias", [8])
    if name == "MatMulInteger16":
        operands = s.data("x", (2, 3, 8), -99, 99, "int16"), s.values("w", (8, 4), -99, 99, "int16")
        return s.declare(s.op(operator, *operands), 3, "int32")
    if name == "EmbedLayerNormalization":
        ids = [s.data(kind, (2, 3), 0, 1, "int32") for kind in ("ids", "segments")]
        tables = [s.weights(table, (3, 8)) for table in ("words", "places", "kinds")]
        y = s.many(operator, 2, *ids, *tables, s.weights("scale", [8]), bias, epsilon=0.01)[0]
        return s.declare(y, 3)
    x = s.data("x", (2, 3, 8))
    if name == "Attention":
        operands = s.weights("w", (8, 24), 32), s.weights("b", [24])
        mask = None
        if not s.flag("no_mask"):
            mask = s.fed("mask", np.array([[1, 0, 1], [1, 1, 0]], "int32"))
        causal = s.pick("causal", None, 1)
        y = s.op(operator, x, *operands, mask, num_heads=2, unidirectional=causal)
    elif name == "SkipLayerNormalization":
        y = s.op(
            operator, x, s.data("skip", (2, 3, 8)), s.weights("scale", [8]), bias, epsilon=0.01
        )
    elif name == "FusedMatMul":
        y = s.op(operator, x, s.weights("w", (4, 8), 8), transB=1, alpha=0.7)
    elif name in ("BiasGelu", "FastGelu"):
        y = s.op(operator, x, bias)
    else:
        y = s.op(operator, x)
    return s.declare(y, 3)
