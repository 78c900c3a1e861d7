"""Matrix products, and what optimizers fold into them."""

from __future__ import annotations

import math

from ..sketch import FLOATS, Sketch, require
from .registry import pattern


def activated(s: Sketch, y: str, usual: str = "Relu") -> str:
    """With each activation that is folded into a product or a convolution."""
    others = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip", "Softplus", "Elu")
    name = s.pick("then", usual, *(n for n in (*others, "HardSwish", "Selu") if n != usual))
    if name == "Clip":
        low, high = s.named("bounds", both=(-0.5, 1.0), no_min=(None, 1.0), no_max=(-0.5, None))
        return s.op("Clip", y, low and s.setting("min", low), high and s.setting("max", high))
    has_alpha = name in ("LeakyRelu", "HardSigmoid", "Elu", "Selu")
    return s.op(name, y, alpha=s.pick("alpha", None, 0.7) if has_alpha else None)


def _operands(s: Sketch) -> tuple[str, str, tuple[int, ...]]:
    """With the shape of their product."""
    a, b, product = s.named(
        "shapes",
        matrices=((3, 5), (5, 4), (3, 4)),
        square=((4, 4), (4, 4), (4, 4)),
        batch_by_matrix=((2, 3, 5), (5, 4), (2, 3, 4)),
        batched=((2, 3, 5), (2, 5, 4), (2, 3, 4)),
        vector_first=((5,), (5, 4), (4,)),
        vector_last=((3, 5), (5,), (3,)),
        one_row=((1, 5), (5, 4), (1, 4)),
        empty_rows=((0, 5), (5, 4), (0, 4)),
    )
    return s.data("a", a), s.weights("b", b, a[-1]), product


@pattern
def matmul_add(s: Sketch) -> str:
    s.typed(*FLOATS, "int32")
    a, b, shape = _operands(s)
    return s.commuted("Add", s.op("MatMul", a, b), s.weights("bias", s.broadcast("bias", shape)))


@pattern
def matmul_scale(s: Sketch) -> str:
    s.typed(*FLOATS, "int32")
    a, b, _ = _operands(s)
    operator, place = s.pick("by", "Mul", "Div", "dividing"), s.pick("scales", "y", "a", "b", "all")
    value = s.named("factor", "factor", scalar=2, size1=[2], rank4=[[[[2]]]], negative=-2)
    factor = s.setting("factor", value, s.dtype)

    def scaled(x: str, name: str) -> str:
        if place not in (name, "all"):
            return x
        if operator == "dividing":
            return s.op("Div", factor, s.op("Add", s.op("Abs", x), s.constant(1, s.dtype)))
        return s.commuted("Mul", x, factor) if operator == "Mul" else s.op("Div", x, factor)

    return scaled(s.op("MatMul", scaled(a, "a"), scaled(b, "b")), "y")


def _permuted(s: Sketch, x: str, rank: int, usual: str) -> str:
    """For tensors whose axes are all equally long."""
    axes = list(range(rank))
    perms = {
        "swapping": [*axes[:-2], *axes[-2:][::-1]],
        "identity": axes,
        "default": None,
        "rolled": [*axes[1:], 0],
        "batch_inward": [*axes[1:-1], 0, rank - 1] if rank > 1 else axes,
    }
    return s.op("Transpose", x, perm=s.named("perm", **{usual: perms[usual], **perms}))


@pattern
def matmul_transpose(s: Sketch) -> str:
    s.typed()
    ranks = s.pick("ranks", (3, 3), (2, 2), (4, 4), (3, 2), (2, 3), (1, 2), (2, 1))
    place = s.pick("transposes", "a", "b", "both", "product")
    a, b = s.data("a", [3] * ranks[0]), s.data("b", [3] * ranks[1], -1, 1)
    a = _permuted(s, a, ranks[0], "swapping") if place in ("a", "both") else a
    b = _permuted(s, b, ranks[1], "swapping") if place in ("b", "both") else b
    if s.flag("cast_after"):
        a, b = s.cast(a, "float32"), s.cast(b, "float32")
    y = s.op("MatMul", a, b)
    return _permuted(s, y, max(ranks) - (1 in ranks), "swapping") if place == "product" else y


@pattern
def matmul_chain(s: Sketch) -> str:
    """Its sizes make one order of the products cheaper than the other."""
    s.typed()
    inner, batch = s.pick("inner", 2, 12), s.named("batch", none=(), two=(6,))
    x, a, b = (
        s.data("x", (*batch, 6, 6)),
        s.weights("a", (6, inner), 6),
        s.weights("b", (inner, 6), inner),
    )
    between = s.pick("between", None, "swapping", "identity", "default")

    def passed(y: str, rank: int) -> str:
        return _permuted(s, y, rank, between) if between else y

    if s.flag("data_first"):
        require(not between)
        return s.op("MatMul", s.op("MatMul", x, a), b)
    product = passed(s.op("MatMul", a, b), 2)
    return s.op("MatMul", product, x) if s.flag("data_last") else s.op("MatMul", x, product)


@pattern
def matmul_of_sum(s: Sketch) -> str:
    s.typed()
    x, a = s.data("x", (3, 4)), s.weights("a", (4, 4), 4)
    total = s.commuted("Add", a, s.weights("b", s.broadcast("b", (4, 4), "full"), 4))
    return s.op("MatMul", x, total)


@pattern
def matmul_of_parts(s: Sketch) -> str:
    """Weights that are picked from a table, or joined from transposed halves."""
    s.typed()
    x, axis = s.data("x", (2, 3, 4)), s.pick("axis", -1, 0)
    if s.flag("joined"):
        halves = [s.weights(name, (2, 4) if axis else (4, 2), 4) for name in "ab"]
        weights = s.op("Concat", *(s.op("Transpose", each) for each in halves), axis=axis)
    else:
        table = s.weights("table", (3, 4, 4) if s.flag("of_matrices") else (4, 4), 4)
        indices = [2, 0] if s.operands[table].value.ndim == 3 and not axis else [2, 0, 3, 1]
        require(axis == 0 or s.operands[table].value.ndim == 2)
        weights = s.op("Gather", table, s.setting("indices", indices), axis=axis)
    return s.op("MatMul", x, weights)


@pattern
def parallel_matmuls(s: Sketch) -> list[str]:
    s.typed()
    shape, is_last = s.named("shape", matrix=(4, 4), batch=(2, 4, 4)), s.flag("data_last")
    x, widths = s.data("x", shape), s.pick("widths", (4, 4), (4, 2, 3))
    biases, outputs = s.pick("biases", None, "all", "first", "size1"), []
    for index, width in enumerate(widths):
        w = s.weights(f"w{index}", (width, 4) if is_last else (4, width), 4)
        y = s.op("MatMul", w, x) if is_last else s.op("MatMul", x, w)
        if biases and not (biases == "first" and index):
            size = 1 if biases == "size1" else 4 if is_last else width
            y = s.op("Add", y, s.constant(s.values(f"bias{index}", [size])))
        outputs.append(s.op("Relu", y) if s.flag("activated") else y)
    return outputs


@pattern
def matmul_batch_norm(s: Sketch) -> str:
    s.typed()
    shape = s.named("shape", matrix=(3, 4), batch=(2, 4, 4))
    y = s.op("MatMul", s.data("x", shape), s.weights("w", (4, 4), 4))
    if between := s.pick("between", None, "Reshape", "Transpose"):
        y = (
            s.op("Reshape", y, [-1, 4])
            if between == "Reshape"
            else s.op("Transpose", s.op("Transpose", y))
        )
    return batch_normalized(s, y, 4)


def batch_normalized(s: Sketch, x: str, channels: int) -> str:
    operands = [s.weights("gamma", [channels]), s.constant(s.values("beta", [channels]))]
    operands += [s.constant(s.values(n, [channels], low, 1)) for n, low in [("m", -1), ("v", 0.1)]]
    return s.op("BatchNormalization", x, *operands, epsilon=s.pick("epsilon", None, 0.1))


def _gemm(s: Sketch, a: str, b: str, biased: bool) -> str:
    c = None
    if biased != s.flag("no_C" if biased else "C"):
        c = s.weights("c", s.broadcast("c", (4, 4)))
        require(s.operands[c].value.ndim <= 2)
    switches = {name: s.pick(name, None, 1) for name in ("transA", "transB")}
    factors = {name: s.pick(name, None, 0.7, 0.0) for name in ("alpha", "beta")}
    return s.op("Gemm", a, b, c, **switches, **factors)


@pattern
def gemm_sum(s: Sketch) -> str:
    s.typed()
    y = _gemm(s, s.data("a", (4, 4)), s.weights("b", (4, 4), 4), biased=False)
    added = s.weights("added", s.broadcast("added", (4, 4)))
    return s.commuted(s.pick("by", "Sum", "Add"), y, added)


@pattern
def gemm_transpose(s: Sketch) -> str:
    s.typed()
    place = s.pick("transposes", "a", "b", "product")
    a, b = s.data("a", (4, 4)), s.data("b", (4, 4), -1, 1)
    a, b = (_permuted(s, x, 2, "swapping") if x == place else x for x in (a, b))
    y = _gemm(s, a, b, biased=False)
    return _permuted(s, y, 2, "swapping") if place == "product" else y


@pattern
def gemm_activation(s: Sketch) -> str:
    s.typed()
    return activated(s, _gemm(s, s.data("a", (4, 4)), s.weights("b", (4, 4), 4), biased=True))


@pattern
def flattened_gemm(s: Sketch) -> str:
    s.typed()
    shape = s.shape(least=2)
    flat = s.op("Reshape", s.data("x", shape), [math.prod(shape[:-1]), shape[-1]], allowzero=1)
    y = s.op("Gemm", flat, s.weights("w", (shape[-1], 4), shape[-1]), s.weights("bias", [4]))
    return activated(s, s.op("Reshape", y, [*shape[:-1], 4], allowzero=1))
