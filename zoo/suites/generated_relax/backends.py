"""Small networks for the partitioners of TVM's own backends.

After partitioning, TVM compiles the regions itself. So the outputs show whether a region still
means what it did, on a machine that has none of the vendors' libraries.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from .calls import Call
from .operators import attended

PARTITIONERS = {
    "coreml": "metal.coreml.partition_for_coreml",
    "cublas": "cuda.cublas.partition_for_cublas",
    "cudnn": "cuda.cudnn.partition_for_cudnn",
    "cutlass": "cuda.cutlass.partition_for_cutlass",
    "hipblas": "rocm.hipblas.partition_for_hipblas",
    "nnapi": "contrib.nnapi.partition_for_nnapi",
    "tensorrt": "contrib.tensorrt.partition_for_tensorrt",
}


def passes_for(backend: str) -> list[str]:
    return [f"relax.backend.{PARTITIONERS[backend]}", "relax.transform.LambdaLift"]


def _residual(pixels: Any, filters_square: Any) -> Any:
    image = pixels.movedim(-1, 1)
    inner = functional.conv2d(image, filters_square, padding=1).relu()
    return (functional.conv2d(inner, filters_square, padding=1) + image).relu().movedim(1, -1)


def _attention(query: Any, key: Any, value: Any) -> Any:
    return attended(query, key, value) + query


_CONVOLUTION = 'op.conv2d({}, filters_square, padding=1, data_layout="NHWC")'
_INNER = f"op.relu({_CONVOLUTION.format('pixels')})"

NETWORKS = [
    Call(
        "dense",
        "op.gelu(op.matmul(op.relu(op.matmul(image, square) + long_row), op.permute_dims(square)))",
        lambda image, square, long_row: functional.gelu(
            (image @ square + long_row).relu() @ square.T
        ),
    ),
    Call(
        "convolution",
        "op.relu(op.conv2d(image, filters_2d, row))",
        lambda image, filters_2d, row: functional.conv2d(image, filters_2d, row).relu(),
    ),
    Call("residual", f"op.relu({_CONVOLUTION.format(_INNER)} + pixels)", _residual),
    Call("attention", "op.scaled_dot_product_attention(query, key, value) + query", _attention),
    Call(
        "branches",
        "op.softmax(op.relu(x) * y) + op.layer_norm(op.relu(x), 6, row, offsets), x + y",
        lambda x, y, row, offsets: (
            torch.softmax(x.relu() * y, -1) + functional.layer_norm(x.relu(), [6], row, offsets),
            x + y,
        ),
    ),
]
