"""The weights and the bias of a product, in each way that a TFLite file can store them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..generated.values import Array, spread
from ..tflite_graph import schema, table
from .quantization import Quantization, calibrated, symmetric
from .sketch import Shape, Sketch
from .tensors import Tensor

FLOAT_STORAGES = ("constant", "fed", "float16", "dequantized", "hybrid", "sparse")


def weights(
    s: Sketch, name: str, shape: Shape, axis: int = 0, storages: tuple[str, ...] = ("constant",)
) -> Tensor:
    """Adds weights whose output channels lie along `axis`, and offers to store them otherwise.

    `storages` are some of FLOAT_STORAGES, or "int4", which is for quantized data. "hybrid" weights
    are quantized though the data is not, and "dequantized" ones pass a DEQUANTIZE.
    """
    fan_in = math.prod(shape) // shape[axis]
    drawn = spread(s.seed, name, tuple(shape), "float32", -2.5, 3) / math.sqrt(fan_in)
    # Channels of different sizes get different scales, so a wrong one shows.
    sizes = np.resize([1.0, 0.45, 1.4], shape[axis]).reshape([-1] + [1] * (len(shape) - 1 - axis))
    value = (drawn * sizes).astype(np.float32)

    if s.is_quantized:
        offered = [storage for storage in storages if storage in ("constant", "fed", "int4")]
    else:
        offered = [storage for storage in storages if storage != "int4"]
    storage = s.pick("weights", *offered)

    quantization = None
    if s.dtype == "uint8":
        quantization = calibrated(value, "uint8")
    elif s.is_quantized or storage in ("dequantized", "hybrid"):
        channel_axis = axis if s.flag("per_channel", about="channels") else None
        quantization = symmetric(value, channel_axis, "int4" if storage == "int4" else "int8")
    else:
        value = value.astype(s.dtype)

    if storage == "fed":
        return s.fed(name, value, quantization)
    if storage == "float16":
        return s.dequantize(s.constant(value.astype(np.float16)))
    if storage == "dequantized":
        return s.dequantize(s.constant(value, quantization))
    if storage == "sparse":
        return _densified(s, value)
    return s.constant(value, quantization)


def bias(s: Sketch, x: Tensor, kernel: Tensor, size: int, kind: str = "constant") -> Tensor:
    """Adds a bias of `size` for the product of `x` and `kernel`.

    Its `kind` is "constant", "fed", or "unscaled", for integers whose scale the file leaves out.
    """
    name = f"bias{kernel.index}"
    value = spread(s.seed, name, (size,), "float32", -2, 2)
    quantization = None
    if x.quantization and kernel.quantization:
        scales = np.float32(x.quantization.scales[0]) * np.array(
            kernel.quantization.scales, np.float32
        )
        quantization = Quantization("int64" if x.dtype == "int16" else "int32", tuple(scales))
    else:
        value = value.astype(s.dtype)
    if kind == "fed":
        return s.fed(name, value, quantization)
    if quantization and kind == "unscaled":
        return Tensor(s.constant(quantization.codes(value)).index, value, quantization.dtype)
    return s.constant(value, quantization)


def optional_bias(s: Sketch, x: Tensor, kernel: Tensor, size: int) -> list[Tensor | None]:
    """Returns the last inputs of a product: a bias, the mark of an absent one, or nothing."""
    kinds = ["constant", "fed"]
    if x.quantization:
        kinds.append("unscaled")
    if s.name not in ("CONV_2D", "DEPTHWISE_CONV_2D"):  # Their kernels need one, and may crash.
        kinds += ["absent", "omitted"]
    kind = s.pick("bias", *kinds, about="channels" if x.quantization else None)
    if kind == "omitted":
        return []
    if kind == "absent":
        return [None]
    return [bias(s, x, kernel, size, kind)]


def _densified(s: Sketch, value: Array) -> Tensor:
    """Adds `value` with most of it zero, as a sparse constant and a DENSIFY.

    The last axis is compressed. It may be cut into blocks, which are kept or dropped whole.
    """
    block = s.pick("block", 1, 2)
    blocks = value.reshape(-1, value.shape[-1] // block, block)
    is_kept = spread(s.seed, "kept", blocks.shape[:2], "bool", 0, 1)
    vector = s.pick("index", "Int32", "Uint16", "Uint8") + "Vector"

    def dense(size: int) -> Any:
        return table(schema.DimensionMetadataT, denseSize=size)

    def indices(numbers: Array) -> Any:
        return table(getattr(schema, f"{vector}T"), values=numbers.tolist())

    compressed = table(
        schema.DimensionMetadataT,
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=getattr(schema.SparseIndexVector, vector),
        arraySegments=indices(np.cumsum([0, *is_kept.sum(1)])),
        arrayIndicesType=getattr(schema.SparseIndexVector, vector),
        arrayIndices=indices(np.nonzero(is_kept)[1]),
    )
    axes = [*map(dense, value.shape[:-1]), compressed]
    block_map = []
    if block > 1:
        axes.append(dense(block))
        block_map.append(value.ndim - 1)
    sparsity = table(
        schema.SparsityParametersT,
        traversalOrder=list(range(len(axes))),
        blockMap=block_map,
        dimMetadata=axes,
    )
    whole = np.where(is_kept[..., None], blocks, 0).reshape(value.shape)
    index = s.graph.tensor(value.shape, s.dtype, values=blocks[is_kept], sparsity=sparsity)
    return s.computed("DENSIFY", [Tensor(index, whole, s.dtype)], [whole])[0]
