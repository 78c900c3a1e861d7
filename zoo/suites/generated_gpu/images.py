"""Convolutions and pools, and the kernels that only move values."""

from __future__ import annotations

from typing import Any

from .kernel import Kernel, Size

_CHANNELS = 64


def convolution(kernel: Kernel) -> str:
    kernel.needs_opset(22, "bfloat16")
    batch_sizes: dict[str, Size] = {"": 1, "batch_8": 8, "symbolic_batch": "batch"}
    batch = kernel.choose("batch", batch_sizes)
    rank = kernel.choose("rank", {"": 2, "1d": 1, "3d": 3})
    groups = kernel.mode("groups", {"": 1, "grouped": 4, "depthwise": _CHANNELS})
    # With a window of 1 it is a product of matrices, and on one pixel that of a vector.
    side, window = kernel.mode("window", {"": (28, 3), "pointwise": (28, 1), "one_pixel": (1, 1)})
    operator = kernel.choose("operator", {"": "Conv", "transposed": "ConvTranspose"})
    attributes: dict[str, Any] = {"group": groups, "pads": [window // 2] * 2 * rank}
    attributes["strides"] = [kernel.choose("stride", {"": 1, "strided": 2})] * rank
    x = kernel.tensor("x", [batch, _CHANNELS, *[side] * rank])
    weights = kernel.tensor("weights", [_CHANNELS, _CHANNELS // groups, *[window] * rank])
    return kernel.op("Relu", kernel.op(operator, x, weights, **attributes))


def pool(kernel: Kernel) -> str:
    kernel.needs_opset(22, "bfloat16")
    batch_sizes: dict[str, Size] = {"": 1, "symbolic_batch": "batch"}
    batch = kernel.mode("batch", batch_sizes)
    x = kernel.tensor("x", [batch, _CHANNELS, 56, 56])
    operators = {"": "MaxPool", "average": "AveragePool", "global": "GlobalAveragePool"}
    operator = kernel.mode("operator", operators)
    if operator == "GlobalAveragePool":
        return kernel.op(operator, x)
    return kernel.op(operator, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])


def movement(kernel: Kernel) -> str:
    row_counts: dict[str, Size] = {"": 512, "rows_symbolic": "rows"}
    rows = kernel.mode("rows", row_counts)
    x = kernel.tensor("x", [rows, 4096])
    kinds = ["", "gather", "scatter", "concat", "pad"]
    kind = kernel.mode("kind", {label: label for label in kinds})
    if kind == "gather":
        return kernel.op("Gather", x, kernel.tensor("indices", [128], "int64"))
    if kind == "scatter":
        indices = kernel.tensor("indices", [128, 1], "int64")
        return kernel.op("ScatterND", x, indices, kernel.tensor("updates", [128, 4096]))
    if kind == "concat":
        return kernel.op("Concat", x, kernel.tensor("more", [1, 4096]), axis=0)
    if kind == "pad":
        return kernel.op("Pad", x, kernel.ints(0, 1, 0, 2))
    return kernel.op("Transpose", x)


TEMPLATES = [convolution, pool, movement]
