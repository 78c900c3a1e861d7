"""Reductions, the norms that are made of them, and scans and sorts."""

from __future__ import annotations

from .kernel import Kernel, Shape, Size

_SHAPES: dict[str, Shape] = {
    "": [512, 4096],
    "one_row": [1, 32000],
    "short_rows": [4096, 7],
    "symbolic_rows": ["rows", 4096],
    "symbolic_columns": [4, "columns"],
}


def reduce(kernel: Kernel) -> str:
    operators = {"": "ReduceMean", "max": "ReduceMax", "l2": "ReduceL2", "argmax": "ArgMax"}
    operator = kernel.choose("operator", operators)
    x = kernel.tensor("x", kernel.mode("shape", _SHAPES))
    axes = kernel.mode("axes", {"": [1], "first_axis": [0], "all_axes": [0, 1]})
    keeps_axes = kernel.choose("kept axes", {"": 0, "keepdims": 1})
    if operator == "ArgMax":
        return kernel.op(operator, x, axis=axes[0], keepdims=keeps_axes)
    return kernel.op(operator, x, axes=axes, keepdims=keeps_axes)


def softmax(kernel: Kernel) -> str:
    x = kernel.tensor("x", kernel.mode("shape", _SHAPES))
    operator = kernel.choose("operator", {"": "Softmax", "log": "LogSoftmax"})
    return kernel.op(operator, x, axis=kernel.mode("axis", {"": 1, "first_axis": 0}))


def norm(kernel: Kernel) -> str:
    row_counts: dict[str, Size] = {"": 1, "rows_512": 512, "rows_symbolic": "rows"}
    rows = kernel.mode("rows", row_counts)
    width = kernel.choose("width", {"": 4096, "odd_width": 1001})
    x = kernel.tensor("x", [1, rows, width])
    scale = kernel.tensor("scale", [width])
    kind = kernel.mode("kind", {"": "layer", "rms": "rms", "instance": "instance"})
    if kind == "layer":
        return kernel.op("LayerNormalization", x, scale, kernel.tensor("bias", [width]))
    if kind == "instance":
        channels_first = kernel.op("Transpose", x, perm=[0, 2, 1])
        bias = kernel.tensor("bias", [width])
        return kernel.op("InstanceNormalization", channels_first, scale, bias)
    mean_square = kernel.op("ReduceMean", kernel.op("Mul", x, x), axes=[-1])
    root = kernel.op("Sqrt", kernel.op("Add", mean_square, kernel.number(1e-3)))
    return kernel.op("Mul", kernel.op("Div", x, root), scale)


def scan(kernel: Kernel) -> str:
    dtype = kernel.choose("integers", {"": kernel.dtype, "int32": "int32"})
    x = kernel.tensor("x", kernel.mode("shape", _SHAPES), dtype)
    axis = kernel.constant(kernel.mode("axis", {"": -1, "first_axis": 0}), "int64")
    attributes = kernel.choose(
        "kind", {"": {}, "exclusive": {"exclusive": 1}, "reverse": {"reverse": 1}}
    )
    return kernel.op("CumSum", x, axis, **attributes)


def top_k(kernel: Kernel) -> str:
    kernel.needs_opset(24, "bfloat16")
    x = kernel.tensor("x", kernel.choose("shape", _SHAPES))
    largest = kernel.choose("order", {"": 1, "smallest": 0})
    values, indices = kernel.many("TopK", 2, x, kernel.ints(4), largest=largest)
    return kernel.choose("output", {"": indices, "values": values})


TEMPLATES = [reduce, softmax, norm, scan, top_k]
