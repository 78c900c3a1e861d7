"""Convolutions and products of matrices."""

from __future__ import annotations

from typing import Any

from ...tflite_graph import schema
from ..quantization import QUANTIZED
from ..sketch import Sketch
from ..templates import Outputs, recipe
from ..weights import FLOAT_STORAGES, optional_bias, weights

_DTYPES = ("float32", *QUANTIZED)
_STORAGES = (*FLOAT_STORAGES, "int4")
_RANGE = (-7, 9)  # of the data, so that the results pass the bounds of each activation


def padding(s: Sketch) -> int:
    return int(getattr(schema.Padding, s.pick("padding", "same", "valid", about="window").upper()))


def _window(s: Sketch, axes: str, dilates: bool = True) -> dict[str, Any]:
    """Chooses the options of a convolution whose spatial axes have the letters `axes`."""
    fields = {"padding": padding(s), "fusedActivationFunction": s.activation()}
    ones = (1,) * len(axes)
    for axis, stride in zip(axes, s.pick("strides", ones, (2, 3, 2)[: len(axes)], about="window")):
        fields[f"stride{axis}"] = stride
    if dilates:
        dilations = s.pick("dilations", ones, (2, 3, 1)[: len(axes)], about="window")
        for axis, dilation in zip(axes, dilations):
            fields[f"dilation{axis}Factor"] = dilation
    return fields


def _image(s: Sketch) -> tuple[int, int, int]:
    """Chooses a batch size, a height and a width."""
    return s.form("shape", {"": (1, 6, 7), "batch2": (2, 7, 6), "one_row": (1, 1, 8)})


@recipe("CONV_2D", crosses_int8=True)
def conv_2d(s: Sketch) -> Outputs:
    s.typed(*_DTYPES)
    s.offer_saturation()
    channels, groups = s.named("channels", "channels", several=(4, 1), one=(1, 1), grouped=(4, 2))
    x = s.data("x", (*_image(s), channels), *_RANGE)
    size = s.pick("kernel", (3, 2), (1, 1))
    kernel = weights(s, "weights", (6, *size, channels // groups), 0, _STORAGES)
    return s.op(s.name, x, kernel, *optional_bias(s, x, kernel, 6), **_window(s, "HW"))


@recipe("DEPTHWISE_CONV_2D", crosses_int8=True)
def depthwise_conv_2d(s: Sketch) -> Outputs:
    s.typed(*_DTYPES)
    channels, multiplier = s.named(
        "channels", "channels", several=(4, 1), multiplied=(3, 2), one=(1, 1), from_one=(1, 4)
    )
    x = s.data("x", (*_image(s), channels), *_RANGE)
    filters = channels * multiplier
    kernel = weights(s, "weights", (1, *s.pick("kernel", (3, 2), (1, 1)), filters), 3, _STORAGES)
    last = optional_bias(s, x, kernel, filters)
    return s.op(s.name, x, kernel, *last, depthMultiplier=multiplier, **_window(s, "HW"))


def _transposed_size(size: int, window: int, axis: str, fields: dict[str, Any]) -> int:
    """Returns the length of the spatial `axis` whose convolution has the length `size`."""
    stride: int = fields[f"stride{axis}"]
    if fields["padding"] == schema.Padding.SAME:
        return size * stride
    dilation: int = fields.get(f"dilation{axis}Factor", 1)
    return (size - 1) * stride + (window - 1) * dilation + 1


@recipe("TRANSPOSE_CONV", crosses_int8=True)
def transpose_conv(s: Sketch) -> Outputs:
    s.typed(*_DTYPES)
    fields = _window(s, "HW", dilates=False)
    batch = s.form("shape", {"": 1, "batch2": 2})
    x = s.data("x", (batch, 3, 4, 2), *_RANGE)
    size = s.pick("kernel", (3, 4), (1, 1), about="window")
    kernel = weights(s, "weights", (5, *size, 2), 0, FLOAT_STORAGES)
    height = _transposed_size(3, size[0], "H", fields)
    width = _transposed_size(4, size[1], "W", fields)
    # With a stride, several sizes convolve to the same one.
    if fields["strideH"] > 1 and s.flag("other_size"):
        height += -1 if fields["padding"] == schema.Padding.SAME else 1
    shape = s.setting("shape", [batch, height, width, 5])
    return s.op(s.name, shape, kernel, x, *optional_bias(s, x, kernel, 5), **fields)


@recipe("CONV_3D")
def conv_3d(s: Sketch) -> Outputs:
    x = s.data("x", (s.form("shape", {"": 1, "batch2": 2}), 4, 7, 5, 2), *_RANGE)
    kernel = weights(s, "weights", (2, 3, 2, 2, 4), 4, ("constant", "fed", "float16", "sparse"))
    return s.op(s.name, x, kernel, *optional_bias(s, x, kernel, 4), **_window(s, "DHW"))


@recipe("CONV_3D_TRANSPOSE")
def conv_3d_transpose(s: Sketch) -> Outputs:
    fields = _window(s, "DHW")
    x = s.data("x", (1, 2, 3, 4, 2), *_RANGE)
    kernel = weights(s, "weights", (3, 2, 3, 3, 2), 3, ("constant", "fed", "float16"))
    sizes = []
    for size, window, axis in zip(x.shape[1:], kernel.shape, "DHW"):
        sizes.append(_transposed_size(size, window, axis, fields))
    shape = s.setting("shape", [1, *sizes, 3])
    return s.op(s.name, shape, kernel, x, *optional_bias(s, x, kernel, 3), **fields)


@recipe("FULLY_CONNECTED", crosses_int8=True)
def fully_connected(s: Sketch) -> Outputs:
    s.typed(*_DTYPES)
    s.offer_saturation()
    shape = s.named(
        "input", "shape", matrix=(7, 8), vector=(8,), rank3=(2, 3, 8), flattened=(3, 2, 2, 2)
    )
    x = s.data("x", shape, *_RANGE)
    units = s.pick("units", 6, 1, 8, about="channels")
    kernel = weights(s, "weights", (units, 8), 0, _STORAGES)
    fields = {
        "keepNumDims": s.flag("keep_dims", about="shape"),
        "fusedActivationFunction": s.activation(),
    }
    if kernel.quantization and not s.is_quantized:
        fields["asymmetricQuantizeInputs"] = s.flag("asymmetric")
    return s.op(s.name, x, kernel, *optional_bias(s, x, kernel, units), **fields)


@recipe("BATCH_MATMUL")
def batch_matmul(s: Sketch) -> Outputs:
    s.typed("float32", "int8", "int16")
    first, second = s.named(
        "batches",
        "shapes",
        equal=((2,), (2,)),
        none=((), ()),
        first=((2, 3), ()),
        second=((), (2,)),
        crossed=((2, 1), (1, 3)),
    )
    fields = {"adjX": s.flag("adj_x", about="shapes"), "adjY": s.flag("adj_y", about="shapes")}
    x = s.data("x", (*first, 4, 3) if fields["adjX"] else (*first, 3, 4))
    y = s.data("y", (*second, 5, 4) if fields["adjY"] else (*second, 4, 5))
    return s.op(s.name, x, y, **fields)


@recipe("RFFT2D")
def rfft_2d(s: Sketch) -> Outputs:
    """The kernel takes powers of two, to which it crops or pads its input."""
    shape, lengths = s.named(
        "size",
        usual=((4, 8), (4, 8)),
        batched=((2, 3, 2, 4), (2, 4)),
        one_row=((3, 1, 8), (1, 8)),
        padded=((3, 5), (4, 8)),
        cropped=((5, 6), (4, 4)),
    )
    spectrum = s.op(s.name, s.data("x", shape), s.setting("lengths", lengths), dtype="complex64")
    return [s.op("REAL", spectrum), s.op("IMAG", spectrum)]
