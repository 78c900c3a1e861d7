"""Normalizations, spelled out in primitives as exporters write them."""

from __future__ import annotations

from ..sketch import Sketch, require
from ..values import with_uneven_rows
from .registry import pattern


def _rows(s: Sketch) -> tuple[str, tuple[int, ...]]:
    shape = s.shape(least=1, empty=False)
    require(shape[-1] > 1)  # Else every output is the bias.
    return s.fed("x", with_uneven_rows(s.values("x", shape, -0.8, 1))), shape


def _normalized(s: Sketch, x: str, rank: int, centers: bool) -> str:
    """Divides `x` by its root mean square. If it `centers`, it subtracts the mean first."""
    axes = s.named("axes", last=[-1], counted=[rank - 1], two=[-2, -1], first=[0])
    require(len(axes) <= rank)
    if s.flag("axes_as_input"):
        s.needs(18)

    def mean(tensor: str) -> str:
        if s.opsets[""] < 18:
            return s.op("ReduceMean", tensor, axes=axes)
        return s.op("ReduceMean", tensor, axes)

    numerator = deviation = x
    if centers:
        average = mean(x)
        numerator = deviation = s.op("Sub", x, average)
        if s.flag("two_subtractions"):
            numerator = s.op("Sub", x, average)
    power = s.pick("power", 2.0, None, 4.0)
    if power:
        squares = s.op("Pow", deviation, s.setting("exponent", power))
    else:
        squares = s.op("Mul", deviation, deviation)
    epsilon = s.setting("epsilon", s.pick("epsilon", 1e-3, 1e-5, 0.01, 0.5, about="epsilon"))
    if s.dtype == "float16":
        require(power != 4 and s.operands[epsilon].value > 1e-4)
    root = s.op("Sqrt", s.commuted("Add", mean(squares), epsilon))
    how = s.pick("divides", "div", "reciprocal", "one_over")
    if how == "div":
        return s.op("Div", numerator, root)
    if how == "reciprocal":
        return s.op("Mul", numerator, s.op("Reciprocal", root))
    return s.op("Mul", numerator, s.op("Div", 1.0, root))


def _norm(s: Sketch, x: str, shape: tuple[int, ...], centers: bool) -> str:
    dtype = s.dtype
    inner_dtype = s.pick("computed_in", None, "float32", "float64")
    require(inner_dtype != dtype)
    if inner_dtype:
        x = s.cast(x, inner_dtype)
        s.dtype = inner_dtype
    y = _normalized(s, x, len(shape), centers)
    if inner_dtype:
        y = s.cast(y, dtype)
        s.dtype = dtype
    if s.flag("no_scale"):
        return y
    y = s.commuted("Mul", y, s.weights("scale", s.broadcast("scale", shape), low=0.5))
    # By default a layer norm has a bias, and an RMS norm has none.
    has_bias = not s.flag("no_bias") if centers else s.flag("biased")
    if not has_bias:
        return y
    return s.commuted("Add", y, s.weights("bias", s.broadcast("bias", shape)))


@pattern
def layer_norm(s: Sketch) -> str:
    s.typed()
    x, shape = _rows(s)
    return _norm(s, x, shape, centers=True)


@pattern
def rms_norm(s: Sketch) -> str:
    s.typed()
    x, shape = _rows(s)
    return _norm(s, x, shape, centers=False)


@pattern
def skip_layer_norm(s: Sketch) -> str:
    s.typed()
    shape = s.named("shape", usual=(2, 3, 8), matrix=(3, 8), rank4=(2, 2, 3, 8), long=(1, 2, 67))
    x = s.fed("x", with_uneven_rows(s.values("x", shape, -0.8, 1)))
    skip_shape = s.broadcast("skip", shape, "full")
    skip = s.fed("skip", with_uneven_rows(s.values("skip", skip_shape, -1, 1)))
    if s.flag("added_bias"):
        x = s.op("Add", x, s.weights("added", shape[-1:], 64))
    y = s.commuted("Add", x, skip)
    axis = s.pick("axis", -1, -2)
    scale = s.weights("scale", shape[axis:])
    epsilon = s.pick("epsilon", None, 0.01)
    if s.flag("rms"):
        s.needs(23)
        return s.op("RMSNormalization", y, scale, axis=axis, epsilon=epsilon)
    bias = None if s.flag("no_bias") else s.weights("bias", shape[axis:])
    return s.op("LayerNormalization", y, scale, bias, axis=axis, epsilon=epsilon)


@pattern
def embed_layer_norm(s: Sketch) -> str:
    s.typed()
    batch = s.pick("batch", 2, 1)
    steps = 4
    ids = s.data("ids", (batch, steps), 0, 9, s.pick("ids", "int64", "int32"))
    places = s.named("positions", rising=[0, 1, 2, 3], shifted=[2, 3, 4, 5])
    words = s.op("Gather", s.weights("words", (10, 8)), ids)
    positions = s.op(
        "Gather", s.weights("places", (6, 8)), s.setting("positions", [places] * batch)
    )
    y = s.commuted("Add", words, positions)
    if not s.flag("no_segments"):
        segments = s.data("segments", (batch, steps), 0, 1, "int64")
        y = s.op("Add", y, s.op("Gather", s.weights("kinds", (2, 8)), segments))
    operands = s.weights("scale", [8]), s.weights("bias", [8])
    return s.op("LayerNormalization", y, *operands, epsilon=s.pick("epsilon", None, 0.01))


@pattern
def group_norm(s: Sketch) -> str:
    """Builds a group norm as PyTorch exports it."""
    s.typed()
    x = s.data("x", (2, 4, 3, 5))
    groups = s.pick("groups", 2, 1, 4)
    grouped = s.op("Reshape", x, [0, groups, -1])
    operands = s.constant([1.0] * groups), s.constant([0.0] * groups)
    y = s.op("InstanceNormalization", grouped, *operands, epsilon=s.pick("epsilon", None, 0.01))
    y = s.op("Reshape", y, s.op("Shape", x))
    y = s.op("Add", s.op("Mul", y, s.weights("scale", (4, 1, 1))), s.weights("bias", (4, 1, 1)))
    if s.flag("swish"):
        return s.op("Mul", y, s.op("Sigmoid", y))
    return y
