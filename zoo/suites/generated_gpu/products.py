"""Products of matrices, from one row of a decoding step to a whole prompt, and attention."""

from __future__ import annotations

from typing import Callable

from .kernel import Kernel, Shape, Size

_ROWS: dict[str, Size] = {"": 1, "rows_4": 4, "rows_512": 512, "rows_symbolic": "rows"}
_FORMS = {label: label for label in ("", "transposed", "weights_first", "spelled_out")}
# Sizes that a schedule's tiles divide, that they do not, and that are smaller than one.
_RESIZINGS: dict[str, Callable[[int], int]] = {
    "": lambda size: size,
    "odd_sizes": lambda size: size | 1,
    "small_sizes": lambda size: min(size, 3),
}
_WIDTH = 4096
_GROUP = 32  # weights that share a scale


def _product(kernel: Kernel, form: str, weights: str, sizes: Shape) -> tuple[str, Shape]:
    """Multiplies a new input by `weights`, and returns the product with its shape.

    `sizes` are the rows, the depth and the units. The weights have the units first, unless `form`
    is the default.
    """
    rows, depth, units = sizes
    if form == "weights_first":
        return kernel.op("MatMul", weights, kernel.tensor("x", [depth, rows])), [units, rows]
    if form == "spelled_out":  # As a sum, it also takes in what computes the weights.
        terms = kernel.op("Mul", kernel.tensor("x", [rows, 1, depth]), weights)
        return kernel.op("ReduceSum", terms, kernel.ints(-1), keepdims=0), [rows, units]
    if form == "transposed":
        weights = kernel.op("Transpose", weights)
    return kernel.op("MatMul", kernel.tensor("x", [1, rows, depth]), weights), [1, rows, units]


def linear(kernel: Kernel) -> str:
    rows = kernel.mode("rows", _ROWS)
    sizes: dict[str, tuple[int, Size]] = {
        "": (_WIDTH, _WIDTH),
        "vocabulary": (_WIDTH, 32000),
        "deep": (11008, _WIDTH),
        "odd_sizes": (1001, 333),
        "few_units": (_WIDTH, 8),
        "symbolic_units": (_WIDTH, "units"),
    }
    depth, units = kernel.choose("sizes", sizes)
    form = kernel.mode("form", _FORMS)
    weights = kernel.tensor("weights", [units, depth] if form else [depth, units])
    return kernel.epilogue(*_product(kernel, form, weights, [rows, depth, units]))


def matmul(kernel: Kernel) -> str:
    """Products of two tensors that both vary, and of vectors."""
    shapes: dict[str, tuple[Shape, Shape]] = {
        "": ([1024, 1024], [1024, 1024]),
        "batched": ([32, 128, 64], [32, 64, 128]),
        "symbolic_batch": (["batch", 128, 64], ["batch", 64, 128]),
        "shared_second": ([8, 128, 64], [64, 128]),
        "symbolic_depth": ([32, 1, "depth"], [32, "depth", 128]),
        "symbolic_columns": ([32, 1, 128], [32, 128, "columns"]),
        "vector_first": ([1024], [1024, 512]),
        "vector_last": ([512, 1024], [1024]),
        "batched_vector_first": ([1024], [8, 1024, 512]),
        "batched_vector_last": ([8, 512, 1024], [1024]),
        "dot": ([_WIDTH], [_WIDTH]),
        "outer": ([512, 1], [1, 512]),
    }
    first, second = kernel.mode("shapes", shapes)
    resize = kernel.mode("sizes", _RESIZINGS)
    first, second = _resized(first, resize), _resized(second, resize)
    if kernel.mode("integers", {"": False, "int8": True}):
        operands = kernel.tensor("a", first, "int8"), kernel.tensor("b", second, "int8")
        return kernel.op("MatMulInteger", *operands)
    return kernel.op("MatMul", kernel.tensor("a", first), kernel.tensor("b", second))


def _resized(shape: Shape, resize: Callable[[int], int]) -> Shape:
    return [size if isinstance(size, str) else resize(size) for size in shape]


def quantized_linear(kernel: Kernel) -> str:
    """A layer that decodes its weights as it uses them."""
    rows = kernel.mode("rows", _ROWS)
    form = kernel.mode("form", _FORMS)
    codes = kernel.mode("weights", {"": "int4", "int8": "int8", "float8": "float8_e4m3fn"})
    if codes == "int4":
        weights = _packed_int4(kernel, bool(form))
    else:
        weights = _scaled_by_channel(kernel, codes, bool(form))
    return _product(kernel, form, weights, [rows, _WIDTH, _WIDTH])[0]


def _scaled_by_channel(kernel: Kernel, dtype: str, has_units_first: bool) -> str:
    if dtype != "int8":
        kernel.needs_opset(19)
    codes = kernel.cast(kernel.tensor("codes", [_WIDTH, _WIDTH], dtype), kernel.dtype)
    scales = kernel.tensor("scales", [_WIDTH, 1] if has_units_first else [_WIDTH])
    return kernel.op("Mul", codes, scales)


def _packed_int4(kernel: Kernel, has_units_first: bool) -> str:
    """Decodes eight weights from each word, along the last axis, with a scale for each group."""
    groups = _WIDTH // _GROUP
    words = kernel.tensor("words", [_WIDTH, _WIDTH // 8, 1], "uint32")
    shifts = kernel.constant(range(0, 32, 4), "uint32")
    shifted = kernel.op("BitShift", words, shifts, direction="RIGHT")
    codes = kernel.op("Mod", shifted, kernel.constant(16, "uint32"))
    centred = kernel.op("Sub", kernel.cast(codes, kernel.dtype), kernel.number(7))
    if has_units_first:
        grouped_shape, scales_shape = (_WIDTH, groups, _GROUP), (_WIDTH, groups, 1)
    else:
        grouped_shape, scales_shape = (groups, _GROUP, _WIDTH), (groups, 1, _WIDTH)
    grouped = kernel.op("Reshape", centred, kernel.ints(*grouped_shape))
    scaled = kernel.op("Mul", grouped, kernel.tensor("scales", scales_shape))
    return kernel.op("Reshape", scaled, kernel.ints(_WIDTH, _WIDTH))


def attention(kernel: Kernel) -> str:
    lengths: dict[str, tuple[Size, Size]] = {
        "": (1, "cached"),
        "fixed_cache": (1, 2048),
        "prefill": (512, 512),
        "symbolic_prefill": ("tokens", "tokens"),
    }
    queries, keys = kernel.mode("lengths", lengths)
    batch_sizes: dict[str, Size] = {"": 1, "symbolic_batch": "batch"}
    batch = kernel.choose("batch", batch_sizes)
    depth = kernel.choose("depth", {"": 128, "depth_80": 80})
    # In grouped attention, several heads of queries share one of keys.
    groups, heads = kernel.mode("heads", {"": (32, 1), "grouped": (8, 4)})
    query = kernel.tensor("query", [batch, groups, heads, queries, depth])
    key = kernel.tensor("key", [batch, groups, 1, keys, depth])
    value = kernel.tensor("value", [batch, groups, 1, keys, depth])

    scores = kernel.op("MatMul", query, kernel.op("Transpose", key, perm=[0, 1, 2, 4, 3]))
    scores = kernel.op("Mul", scores, kernel.number(depth**-0.5))
    if kernel.mode("mask", {"": False, "masked": True}):
        mask = kernel.tensor("mask", [queries, keys], "bool")
        scores = kernel.op("Where", mask, scores, kernel.number(-60000))
    return kernel.op("MatMul", kernel.op("Softmax", scores), value)


TEMPLATES = [linear, matmul, quantized_linear, attention]
