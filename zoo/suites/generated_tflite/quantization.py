"""Scales and zero points, as TFLite's quantization spec asks for them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..generated.values import Array
from ..tflite_graph import schema, table

QUANTIZED = ("int8", "uint8", "int16")

# The output of these has the scale and the zero point of their data.
KEEP_THE_SCALE = {
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
    *("MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN", "TOPK_V2", "SELECT", "SELECT_V2"),
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2", "REVERSE_SEQUENCE"),
    *("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"),
    *("CONCATENATION", "PACK", "UNPACK", "SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE"),
    *("PAD", "PADV2", "MIRROR_PAD", "DILATE", "TILE", "BROADCAST_TO", "FILL"),
    *("GATHER", "GATHER_ND", "DYNAMIC_UPDATE_SLICE", "MATRIX_SET_DIAG"),
}
# The output of these has a fixed range, which ends one step below the second number.
_FIXED_RANGES = {
    "LOGISTIC": (0.0, 1.0),
    "SOFTMAX": (0.0, 1.0),
    "TANH": (-1.0, 1.0),
    "L2_NORMALIZATION": (-1.0, 1.0),
    "LOG_SOFTMAX": (-255 / 16, 1 / 16),
}


class Quantization(NamedTuple):
    """How integers of `dtype` stand for real numbers. Several scales lie along `axis`."""

    dtype: str
    scales: tuple[float, ...]
    zero: int = 0
    axis: int = 0

    def codes(self, real: Array) -> Array:
        """Returns the integers that stand for the numbers nearest to `real`."""
        dtype = "int8" if self.dtype == "int4" else self.dtype
        limits = np.iinfo(dtype)
        codes = np.round(real / self._steps(real.ndim)) + self.zero
        return np.asarray(np.clip(codes, limits.min, limits.max)).astype(dtype)

    def real(self, codes: Array) -> Array:
        steps = self._steps(codes.ndim)
        return np.asarray((codes.astype(np.float64) - self.zero) * steps, np.float32)

    def as_table(self) -> Any:
        return table(
            schema.QuantizationParametersT,
            scale=list(self.scales),
            zeroPoint=[self.zero] * len(self.scales),
            quantizedDimension=self.axis,
        )

    def _steps(self, rank: int) -> Array:
        if len(self.scales) == 1:
            return self.scales[0]
        return np.reshape(self.scales, [-1] + [1] * (rank - 1 - self.axis))


def _short(scale: float) -> float:
    """Rounds `scale`, so that the last bits of a machine's kernels do not get into a file."""
    return float(np.float32(f"{scale:.3g}"))


def calibrated(real: Array, dtype: str, reach: float = 1.02) -> Quantization:
    """Returns a quantization whose range is `reach` times that of the values `real`, with 0."""
    low = float(real.min(initial=0.0)) * reach
    high = float(real.max(initial=2.0**-6)) * reach
    if dtype == "int16":
        return Quantization(dtype, (_short(max(-low, high) / 32767),))
    scale = _short((high - low) / 255)
    return Quantization(dtype, (scale,), int(np.iinfo(dtype).min) + min(round(-low / scale), 255))


def symmetric(weights: Array, axis: int | None, dtype: str = "int8") -> Quantization:
    """Returns a quantization of `weights` with one scale, or one for each index along `axis`."""
    largest_code = 7 if dtype == "int4" else 126
    if axis is None:
        rows = weights.reshape(1, -1)
    else:
        rows = np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1)
    scales = [_short(largest / largest_code) for largest in np.abs(rows).max(1, initial=2.0**-6)]
    return Quantization(dtype, tuple(scales), axis=axis or 0)


def fixed_for(operator: str, dtype: str) -> Quantization | None:
    """Returns the quantization that the spec prescribes for the output of `operator`, if any."""
    if operator not in _FIXED_RANGES:
        return None
    low, high = _FIXED_RANGES[operator]
    if dtype == "int16":
        return Quantization(dtype, (max(-low, high) / 32768,))
    scale = (high - low) / 256
    return Quantization(dtype, (scale,), int(np.iinfo(dtype).min) + round(-low / scale))
