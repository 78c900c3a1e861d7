"""Matrix products, and what optimizers fold into them."""

from __future__ import annotations

import math

from ..sketch import FLOATS, Sketch, require
from .registry import pattern

_ACTIVATIONS = (
    "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip", "Softplus", "Elu", "HardSwish",
    "Selu",
)  # fmt: skip


def activated(s: Sketch, y: str) -> str:
    """Applies to `y` one of the activations that are folded into a product or a convolution."""
    name = s.pick("then", *_ACTIVATIONS)
    if name == "Clip":
        low, high = s.named("bounds", both=(-0.5, 1.0), no_min=(None, 1.0), no_max=(-0.5, None))
        minimum = None if low is None else s.setting("min", low)
        maximum = None if high is None else s.setting("max", high)
        return s.op("Clip", y, minimum, maximum)
    if name in ("LeakyRelu", "HardSigmoid", "Elu", "Selu"):
        return s.op(name, y, alpha=s.pick("alpha", None, 0.7))
    return s.op(name, y)


def _operands(s: Sketch) -> tuple[str, str, tuple[int, ...]]:
    """Adds the two operands of a MatMul, and returns them with the shape of their product."""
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
    operator = s.pick("by", "Mul", "Div", "dividing")
    place = s.pick("scales", "y", "a", "b", "all")
    value = s.named("factor", "factor", scalar=2, size1=[2], rank4=[[[[2]]]], negative=-2)
    factor = s.setting("factor", value, s.dtype)

    def scaled(x: str, name: str) -> str:
        if place not in (name, "all"):
            return x
        if operator == "dividing":
            return s.op("Div", factor, s.op("Add", s.op("Abs", x), s.constant(1, s.dtype)))
        if operator == "Mul":
            return s.commuted("Mul", x, factor)
        return s.op("Div", x, factor)

    return scaled(s.op("MatMul", scaled(a, "a"), scaled(b, "b")), "y")


def _permuted(s: Sketch, x: str, rank: int, usual: str) -> str:
    """Transposes `x`, whose axes must all be equally long. `usual` is the default permutation."""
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
    a = s.data("a", [3] * ranks[0])
    b = s.data("b", [3] * ranks[1], -1, 1)
    if place in ("a", "both"):
        a = _permuted(s, a, ranks[0], "swapping")
    if place in ("b", "both"):
        b = _permuted(s, b, ranks[1], "swapping")
    if s.flag("cast_after"):
        a = s.cast(a, "float32")
        b = s.cast(b, "float32")
    y = s.op("MatMul", a, b)
    if place != "product":
        return y
    product_rank = max(ranks)
    if 1 in ranks:  # A vector's axis is summed away.
        product_rank -= 1
    return _permuted(s, y, product_rank, "swapping")


@pattern
def matmul_chain(s: Sketch) -> str:
    """Multiplies three matrices, whose sizes make one order of the products the cheaper one."""
    s.typed()
    inner = s.pick("inner", 2, 12)
    batch = s.named("batch", none=(), two=(6,))
    x = s.data("x", (*batch, 6, 6))
    a = s.weights("a", (6, inner), 6)
    b = s.weights("b", (inner, 6), inner)
    between = s.pick("between", None, "swapping", "identity", "default")

    if s.flag("data_first"):
        require(not between)
        return s.op("MatMul", s.op("MatMul", x, a), b)
    product = s.op("MatMul", a, b)
    if between:
        product = _permuted(s, product, 2, between)
    if s.flag("data_last"):
        return s.op("MatMul", product, x)
    return s.op("MatMul", x, product)


@pattern
def matmul_of_sum(s: Sketch) -> str:
    s.typed()
    x = s.data("x", (3, 4))
    a = s.weights("a", (4, 4), 4)
    total = s.commuted("Add", a, s.weights("b", s.broadcast("b", (4, 4), "full"), 4))
    return s.op("MatMul", x, total)


@pattern
def matmul_of_parts(s: Sketch) -> str:
    """Multiplies by weights that are picked from a table, or joined from transposed halves."""
    s.typed()
    x = s.data("x", (2, 3, 4))
    axis = s.pick("axis", -1, 0)
    if s.flag("joined"):
        half_shape = (4, 2) if axis == 0 else (2, 4)
        first = s.op("Transpose", s.weights("a", half_shape, 4))
        second = s.op("Transpose", s.weights("b", half_shape, 4))
        return s.op("MatMul", x, s.op("Concat", first, second, axis=axis))
    if s.flag("of_matrices"):
        require(axis == 0)
        table = s.weights("table", (3, 4, 4), 4)
        indices = [2, 0]
    else:
        table = s.weights("table", (4, 4), 4)
        indices = [2, 0, 3, 1]
    return s.op("MatMul", x, s.op("Gather", table, s.setting("indices", indices), axis=axis))


@pattern
def parallel_matmuls(s: Sketch) -> list[str]:
    s.typed()
    shape = s.named("shape", matrix=(4, 4), batch=(2, 4, 4))
    is_last = s.flag("data_last")
    x = s.data("x", shape)
    widths = s.pick("widths", (4, 4), (4, 2, 3))
    biases = s.pick("biases", None, "all", "first", "size1")
    outputs = []
    for index, width in enumerate(widths):
        if is_last:
            y = s.op("MatMul", s.weights(f"w{index}", (width, 4), 4), x)
            columns = 4
        else:
            y = s.op("MatMul", x, s.weights(f"w{index}", (4, width), 4))
            columns = width
        if biases in ("all", "size1") or (biases == "first" and index == 0):
            size = 1 if biases == "size1" else columns
            y = s.op("Add", y, s.constant(s.values(f"bias{index}", [size])))
        if s.flag("activated"):
            y = s.op("Relu", y)
        outputs.append(y)
    return outputs


@pattern
def matmul_batch_norm(s: Sketch) -> str:
    s.typed()
    shape = s.named("shape", matrix=(3, 4), batch=(2, 4, 4))
    y = s.op("MatMul", s.data("x", shape), s.weights("w", (4, 4), 4))
    between = s.pick("between", None, "Reshape", "Transpose")
    if between == "Reshape":
        y = s.op("Reshape", y, [-1, 4])
    elif between == "Transpose":
        y = s.op("Transpose", s.op("Transpose", y))
    return batch_normalized(s, y, 4)


def batch_normalized(s: Sketch, x: str, channels: int) -> str:
    scale = s.weights("gamma", [channels])
    bias = s.constant(s.values("beta", [channels]))
    mean = s.constant(s.values("m", [channels], -1, 1))
    variance = s.constant(s.values("v", [channels], 0.1, 1))
    epsilon = s.pick("epsilon", None, 0.1)
    return s.op("BatchNormalization", x, scale, bias, mean, variance, epsilon=epsilon)


def _gemm(s: Sketch, a: str, b: str, biased: bool) -> str:
    """Adds a Gemm of `a` and `b`. `biased` says whether it has the operand C by default."""
    has_c = not s.flag("no_C") if biased else s.flag("C")
    c = None
    if has_c:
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
    a = s.data("a", (4, 4))
    b = s.data("b", (4, 4), -1, 1)
    if place == "a":
        a = _permuted(s, a, 2, "swapping")
    elif place == "b":
        b = _permuted(s, b, 2, "swapping")
    y = _gemm(s, a, b, biased=False)
    if place == "product":
        return _permuted(s, y, 2, "swapping")
    return y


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
