"""Operators that slide a window, or sample a region. onnx's are wrong at the borders."""

from __future__ import annotations

import math
from itertools import product
from typing import Any

import numpy as np

from zoowatch_probe.references.onnx_spec.operator import Array, Operator, padded


class _Windowed(Operator):
    def along(self, name: str, axis: int, default: int) -> int:
        """Return the item for `axis` of the attribute `name`."""
        values = self.given.get(name)
        return int(values[axis]) if values else default

    def stated_pads(self, axis: int, rank: int) -> tuple[int, int]:
        return self.along("pads", axis, 0), self.along("pads", rank + axis, 0)

    def split(self, total: int) -> tuple[int, int]:
        """Share `total` padding between the two ends of an axis."""
        if self.given["auto_pad"] == "SAME_UPPER":
            return total // 2, total - total // 2
        return total - total // 2, total // 2


class MaxPool(_Windowed):
    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        sizes = x.shape[2:]
        order: Any = "F" if self.given["storage_order"] else "C"
        wide = x.astype(np.float64)
        values = []
        indices = []
        for places in product(*[self._taps(axis, sizes) for axis in range(len(sizes))]):
            grid = np.meshgrid(*places, indexing="ij")
            inside = [(place >= 0) & (place < size) for place, size in zip(grid, sizes)]
            clipped = tuple(place.clip(0, size - 1) for place, size in zip(grid, sizes))
            values.append(np.where(np.all(inside, axis=0), wide[(..., *clipped)], -np.inf))
            indices.append(np.ravel_multi_index(clipped, sizes, order=order))
        planes = np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2] + (1,) * len(sizes))
        candidates = np.stack([planes * math.prod(sizes) + index for index in indices])
        winners = np.take_along_axis(candidates, np.argmax(values, axis=0)[None], axis=0)[0]
        return [np.max(values, axis=0).astype(x.dtype), winners]

    def _taps(self, axis: int, sizes: tuple[int, ...]) -> Array:
        """Return where along `axis` each tap of the kernel reads, for each window."""
        size = sizes[axis]
        stride = self.along("strides", axis, 1)
        taps = np.arange(self.given["kernel_shape"][axis]) * self.along("dilations", axis, 1)
        span = taps[-1] + 1
        if self.given["auto_pad"].startswith("SAME"):
            count = math.ceil(size / stride)
            before, after = self.split(max((count - 1) * stride + span - size, 0))
        else:
            before, after = self.stated_pads(axis, len(sizes))
            rounded = math.ceil if self.given["ceil_mode"] else math.floor
            count = rounded((before + size + after - span) / stride) + 1
            if self.given["ceil_mode"] and (count - 1) * stride >= before + size:
                count -= 1  # That window would start in the padding at the end.
        return taps[:, None] + np.arange(count) * stride - before


class ConvTranspose(_Windowed):
    def compute(self, *inputs: Any) -> list[Any]:
        x, weights, bias = padded(inputs, 3)
        full = self._unpadded(x.astype(np.float64), weights.astype(np.float64))
        rank = x.ndim - 2
        for axis in range(rank):
            size = full.shape[2 + axis]
            if self.given["output_shape"]:
                before, after = self.split(size - self.given["output_shape"][axis - rank])
            elif self.given["auto_pad"].startswith("SAME"):
                wanted = x.shape[2 + axis] * self.along("strides", axis, 1)
                before, after = self.split(size - wanted)
            else:
                before, after = self.stated_pads(axis, rank)
            if before < 0 or after < 0:  # The spec's formula fails, and its examples add zeros.
                widths = [(0, 0)] * full.ndim
                widths[2 + axis] = (0, -before - after)
                full = np.pad(full, widths)
            else:
                full = full.take(range(before, size - after), axis=2 + axis)
        if bias is not None:
            full += bias.astype(np.float64).reshape([-1] + [1] * rank)
        return [full.astype(x.dtype)]

    def _unpadded(self, x: Array, weights: Array) -> Array:
        """Return the whole result, from which the pads are yet to be cut."""
        groups = self.given["group"]
        batch, channels, *sizes = x.shape
        kernel = weights.shape[2:]
        strides = [self.along("strides", axis, 1) for axis in range(len(sizes))]
        dilations = [self.along("dilations", axis, 1) for axis in range(len(sizes))]
        full_sizes = []
        for axis, size in enumerate(sizes):
            last = strides[axis] * (size - 1) + dilations[axis] * (kernel[axis] - 1)
            full_sizes.append(last + 1 + self.along("output_padding", axis, 0))
        x = x.reshape(batch, groups, channels // groups, *sizes)
        weights = weights.reshape(groups, channels // groups, *weights.shape[1:])
        full = np.zeros((batch, groups, weights.shape[2], *full_sizes))
        for tap in np.ndindex(*kernel):
            places = []
            for axis, size in enumerate(sizes):
                places.append(tap[axis] * dilations[axis] + np.arange(size) * strides[axis])
            added = np.einsum("ngc...,gcm->ngm...", x, weights[(..., *tap)])
            full[(..., *np.ix_(*places))] += added
        return full.reshape(batch, groups * weights.shape[2], *full_sizes)


class RoiAlign(Operator):
    """Each sample is interpolated, and then the samples are pooled.

    For `max`, ONNX Runtime and onnx take the largest of a sample's four weighted terms instead.
    """

    def compute(self, *inputs: Any) -> list[Any]:
        x, boxes, images = inputs
        height, width = self.given["output_height"], self.given["output_width"]
        pool = np.max if self.given["mode"] == "max" else np.mean
        pooled = np.zeros((len(boxes), x.shape[1], height, width))
        for index, box in enumerate(boxes.astype(np.float64) * self.given["spatial_scale"]):
            rows = self._interpolation(box[1], box[3], height, x.shape[2])
            columns = self._interpolation(box[0], box[2], width, x.shape[3])
            image = x[images[index]].astype(np.float64)
            samples = np.einsum("isy,cyx,jtx->cijst", rows, image, columns, optimize=True)
            pooled[index] = pool(samples, axis=(3, 4))
        return [pooled.astype(x.dtype)]

    def _interpolation(self, start: float, end: float, bins: int, size: int) -> Array:
        """Return the weight of each of `size` pixels, for each sample of each of the `bins`."""
        length = end - start
        if self.given["coordinate_transformation_mode"] == "half_pixel":
            start -= 0.5
        else:
            length = max(length, 1)
        count = self.given["sampling_ratio"] or math.ceil(length / bins)
        places = start + (np.arange(bins * count) + 0.5) * length / (bins * count)
        places = places.reshape(bins, count, 1)
        weights = np.maximum(1 - np.abs(places.clip(0, size - 1) - np.arange(size)), 0)
        # As in Mask R-CNN, which the spec cites, a sample over a pixel outside the image is 0.
        return weights * ((places >= -1) & (places <= size))


class MaxRoiPool(Operator):
    """As in Fast R-CNN, a box is rounded to whole pixels, and includes its last ones."""

    def compute(self, *inputs: Any) -> list[Any]:
        x, boxes = inputs
        height, width = self.given["pooled_shape"]
        pooled = np.zeros((len(boxes), x.shape[1], height, width), x.dtype)
        for index, box in enumerate(boxes.astype(np.float32)):
            left, top, right, bottom = np.floor(box[1:] * self.given["spatial_scale"] + 0.5)
            for row, column in np.ndindex(height, width):
                rows = _bin(top, bottom, row, height)
                columns = _bin(left, right, column, width)
                region = x[int(box[0]), :, rows, columns]
                if region.size:
                    pooled[index, :, row, column] = region.max(axis=(1, 2))
        return [pooled]


def _bin(first: float, last: float, index: int, count: int) -> slice:
    length = max(last - first + 1, 1) / count
    start = math.floor(first + index * length)
    end = math.ceil(first + (index + 1) * length)
    return slice(max(start, 0), max(end, 0))
