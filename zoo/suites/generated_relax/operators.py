"""The functions of `nn.op` with their options, and the methods of a tensor."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .calls import Call, operator

_on_gpu = partial(operator, has_gpu_kernel=True)

_UNARY = {
    "exp": torch.exp,
    "floor": torch.floor,
    "gelu": functional.gelu,
    "negative": torch.neg,
    "relu": torch.relu,
    "relu6": functional.relu6,
    "sigmoid": torch.sigmoid,
    "silu": functional.silu,
    "softplus": functional.softplus,
    "square": torch.square,
    "tanh": torch.tanh,
}
_BINARY = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "less": torch.lt,
    "less_equal": torch.le,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "equal": torch.eq,
    "not_equal": torch.ne,
}


def _unary(name: str) -> Call:
    return operator(name, "x", lambda x: _UNARY[name](x))


def _binary(name: str) -> Call:
    return operator(name, "x, y", lambda x, y: _BINARY[name](x, y))


_ELEMENTWISE = [
    *map(_unary, _UNARY),
    *map(_binary, _BINARY),
    operator("log", "positive", lambda positive: positive.log()),
    operator("sqrt", "positive", lambda positive: positive.sqrt()),
    operator("divide", "x, positive", lambda x, positive: x / positive),
    operator("gelu", 'x, approximate="tanh"', lambda x: functional.gelu(x, approximate="tanh")),
    operator("softplus", "x, beta=2.0, threshold=3.0", lambda x: functional.softplus(x, 2, 3)),
    operator("prelu", "x, channel_row", lambda x, channel_row: functional.prelu(x, channel_row)),
    operator("where", "condition, x, y", lambda condition, x, y: x.where(condition, y)),
    operator("astype", 'x, dtype="int32"', lambda x: x.int()),
    operator("astype", 'x, dtype="float16"', lambda x: x.half()),
]

_MOVEMENT = [
    operator("unsqueeze", "x, dim=1", lambda x: x.unsqueeze(1)),
    operator("unsqueeze", "x, dim=-1", lambda x: x.unsqueeze(-1)),
    operator("squeeze", "column", lambda column: column.squeeze(-1)),
    operator("concat", "[x, y], dim=0", lambda x, y: torch.cat([x, y])),
    operator("concat", "[x, column], dim=-1", lambda x, column: torch.cat([x, column], -1)),
    operator("chunk", "x, 2, dim=1", lambda x: x.chunk(2, 1)),
    operator("split", "x, 3, axis=-1", lambda x: x.tensor_split(3, -1)),
    operator("split", "x, [1, 3], axis=1", lambda x: x.tensor_split([1, 3], 1)),
    operator("broadcast_to", "column, x.shape", lambda column, x: column.expand_as(x)),
    operator("permute_dims", "x", lambda x: x.permute(2, 1, 0)),
    operator("permute_dims", "x, axes=[1, -1, 0]", lambda x: x.permute(1, 2, 0)),
    operator("permute", "x, [0, 2, 1]", lambda x: x.mT),
    operator("reshape", "x, [-1, 12]", lambda x: x.reshape(-1, 12)),
    operator("repeat", "x, 2", lambda x: x.repeat_interleave(2)),
    operator("repeat", "x, 2, axis=1", lambda x: x.repeat_interleave(2, 1)),
    operator("take", "row, indices", lambda row, indices: row[indices]),
    operator("take", "x, indices, axis=1", lambda x, indices: x[:, indices]),
    operator("triu", "x", lambda x: x.triu()),
    operator("triu", "x, diagonal=-1", lambda x: x.triu(-1)),
    operator(
        "pad",
        "x, [0, 0, 1, 0, 2, 1], value=1.5",
        lambda x: functional.pad(x, [2, 1, 1, 0], value=1.5),
    ),
]

_SOURCES = [
    operator("zeros", "x.shape, x.dtype", lambda x: torch.zeros_like(x)),
    operator("ones", "x.shape, x.dtype", lambda x: torch.ones_like(x)),
    operator("full", "x.shape, 1.5, x.dtype", lambda x: torch.full_like(x, 1.5)),
    operator("arange", 'x.shape[0], dtype="int32"', lambda x: torch.arange(len(x)).int()),
    operator("arange", "1, 9, step=3", lambda: torch.arange(1.0, 9, 3)),
]

_REDUCTIONS = [
    operator("sum", "x", lambda x: x.sum()),
    operator("sum", "x, axis=[0, -1], keepdims=True", lambda x: x.sum([0, -1], keepdim=True)),
    operator("max", "x, axis=1", lambda x: x.amax(1)),
    operator("min", "x, axis=-1, keepdims=True", lambda x: x.amin(-1, keepdim=True)),
    operator("softmax", "x", lambda x: x.softmax(-1)),
    operator("softmax", "x, axis=0", lambda x: x.softmax(0)),
    _on_gpu("cumsum", "x", lambda x: x.flatten().cumsum(0)),
    _on_gpu("cumsum", "x, axis=-1", lambda x: x.cumsum(-1)),
    _on_gpu("cumsum", "x, axis=1, exclusive=True", lambda x: x.cumsum(1) - x),
    _on_gpu(
        "cumsum", 'condition, axis=0, dtype="int32"', lambda condition: condition.cumsum(0).int()
    ),
    _on_gpu("sort", "x", lambda x: x.sort().values),
    _on_gpu("sort", "x, axis=1, descending=True", lambda x: x.sort(1, descending=True).values),
    _on_gpu("argsort", "x", lambda x: x.argsort().int()),
    _on_gpu("argsort", 'x, descending=True, dtype="int64"', lambda x: x.argsort(descending=True)),
    _on_gpu("topk", 'x, k=2, dtype="int64"', lambda x: x.topk(2)),
    _on_gpu("topk", 'x, axis=1, ret_type="values"', lambda x: x.topk(1, 1).values),
    _on_gpu(
        "topk", 'x, largest=False, ret_type="indices"', lambda x: x.argmin(-1, keepdim=True).int()
    ),
]


def _channels_last(pixels: Any, **options: Any) -> Any:
    return functional.interpolate(pixels.movedim(-1, 1), **options).movedim(1, -1)


def _resize(arguments: str, **options: Any) -> Call:
    return operator(
        "interpolate", f"image, {arguments}", lambda image: functional.interpolate(image, **options)
    )


def attended(query: Any, key: Any, value: Any, **options: Any) -> Any:
    """Computes attention in TVM's layout, which has the tokens before the heads."""
    heads_first = [tensor.transpose(1, 2) for tensor in (query, key, value)]
    return functional.scaled_dot_product_attention(*heads_first, **options).transpose(1, 2)


def _attention(arguments: str, **options: Any) -> Call:
    reference = partial(attended, **options)
    return _on_gpu("scaled_dot_product_attention", f"query, key, value{arguments}", reference)


_LAYERS = [
    operator("matmul", "x, matrix", lambda x, matrix: x @ matrix),
    operator("matmul", 'x, matrix, out_dtype="float32"', lambda x, matrix: (x @ matrix).float()),
    operator(
        "conv1d",
        "x, filters_1d, channel_row, stride=2, padding=1",
        lambda x, filters_1d, channel_row: functional.conv1d(x, filters_1d, channel_row, 2, 1),
    ),
    operator(
        "conv1d_transpose",
        "x, filters_1d, stride=2, output_padding=1",
        lambda x, filters_1d: functional.conv_transpose1d(x, filters_1d, None, 2, 0, 1),
    ),
    operator(
        "conv2d",
        "image, filters_2d, row, padding=1, dilation=2",
        lambda image, filters_2d, row: functional.conv2d(image, filters_2d, row, 1, 1, 2),
    ),
    operator(
        "conv2d",
        'pixels, filters_2d, row, data_layout="NHWC"',
        lambda pixels, filters_2d, row: functional.conv2d(
            pixels.movedim(-1, 1), filters_2d, row
        ).movedim(1, -1),
    ),
    operator(
        "conv3d",
        "volume, filters_3d, stride=2",
        lambda volume, filters_3d: functional.conv3d(volume, filters_3d, None, 2),
    ),
    operator("layer_norm", "x, [4, 6]", lambda x: functional.layer_norm(x, [4, 6])),
    operator(
        "layer_norm",
        "x, 6, row, offsets, eps=0.25",
        lambda x, row, offsets: functional.layer_norm(x, [6], row, offsets, 0.25),
    ),
    operator(
        "rms_norm",
        "x, row, -1, epsilon=0.25",
        lambda x, row: functional.rms_norm(x, [6], row, 0.25),
    ),
    operator(
        "group_norm",
        "image, 2, channel_row, channel_offsets",
        lambda image, channel_row, channel_offsets: functional.group_norm(
            image, 2, channel_row, channel_offsets
        ),
    ),
    # Which pixel is the nearest is left open, unless the new ones lie on old ones.
    _resize("scale_factor=0.5", scale_factor=0.5),
    _resize('size=[4, 11], mode="bilinear"', size=[4, 11], mode="bilinear"),
    _resize(
        'size=[9, 5], mode="bilinear", align_corners=True',
        size=[9, 5],
        mode="bilinear",
        align_corners=True,
    ),
    operator(
        "interpolate",
        'pixels, scale_factor=[2, 3], mode="bilinear", data_layout="NHWC"',
        lambda pixels: _channels_last(pixels, scale_factor=[2.0, 3.0], mode="bilinear"),
    ),
    _attention(""),
    _attention(", is_causal=True", is_causal=True),
    _attention(", scale=0.125", scale=0.125),
]

_METHODS = [
    Call(
        "Tensor.arithmetic",
        "(x + 1) * 2 - y / positive",
        lambda x, y, positive: (x + 1) * 2 - y / positive,
    ),
    Call("Tensor.arithmetic-reflected", "1.5 + 2 * x", lambda x: 1.5 + 2 * x),
    Call("Tensor.subtract-reflected", "1 - x", lambda x: 1 - x),
    Call(
        "Tensor.comparisons",
        "x < y, x <= 0, x > 0, x >= y",
        lambda x, y: (x < y, x <= 0, x > 0, x >= y),
    ),
    Call("Tensor.bounds", "x.maximum(-1).minimum(y)", lambda x, y: x.clamp(min=-1).minimum(y)),
    Call(
        "Tensor.movement",
        "x.permute_dims(0, 2, 1).repeat(2, -1)",
        lambda x: x.mT.repeat_interleave(2, -1),
    ),
    # A model reads these three in Python.
    Call("Tensor.shape", "x.reshape(x.shape[0] * 2, x.shape[2] * 2)", lambda x: x.reshape(-1, 12)),
    Call("Tensor.ndim", "op.sum(x, x.ndim - 1)", lambda x: x.sum(-1)),
    Call("Tensor.dtype", "x + nn.Tensor.from_const(np.ones(6, x.dtype))", lambda x: x + 1),
    Call("Tensor.from_scalar", "x * nn.Tensor.from_scalar(3, x.dtype)", lambda x: x * 3),
]

CALLS = [*_ELEMENTWISE, *_MOVEMENT, *_SOURCES, *_REDUCTIONS, *_LAYERS, *_METHODS]
