"""Operators that a compiler fuses, at sizes that leave tails, and with casts between them."""

from __future__ import annotations

from .crossing import Family
from .scripts import Script

# Vectors hold 4 to 64 values, and a sum of more than 4,096 is split.
_SIZES = {
    "1x9": (1, 9),
    "7x3": (7, 3),
    "16x32": (16, 32),
    "19x37": (19, 37),
    "67x17": (67, 17),
    "33x130": (33, 130),
    "3x4099": (3, 4099),
}
# Each makes a matrix like `x`. `y` has the shape of its transpose.
PRODUCERS = {
    "pointwise": "x.sin() * x + 1",
    "broadcast": "x * y[0, :, None] + y[:, 0]",
    "transposed": "x + y.transpose(0, 1)",
    "matmul": "(x @ y).tanh() @ x + x",
    "conv": "F.conv1d(x[:, None], y[None, None, :3, 0], padding=1)[:, 0].relu() + x",
    "cat": "torch.cat([x[:, 2:].exp(), y.transpose(0, 1)[:, :2]], 1)",
    "pad": "F.pad(x[:, 1:], (0, 1), value=0.5) + y.transpose(0, 1)",
    "gather": "x[:, (torch.arange(x.shape[1]) * 2) % x.shape[1]] - x",
    "where": "torch.where(y.transpose(0, 1) > 0, x, x.tril() - 1)",
}
CONSUMERS = {
    "row_sums": "t.sum(1)",
    "column_sums": "t.sum(0)",
    "total": "t.mean(), t",
    "extremes": "t.amax(0), t.amin(1)",
    "argmax": "t.argmax(0), t.min(1).indices",
    "any": "(t > 2).any(1), (t > 0).sum(0)",
    "variance": "torch.var_mean(t, 0, correction=0)",
    "softmax": "t.softmax(1)",
    "layer_norm": "F.layer_norm(t, t.shape[1:])",
    "both_axes": "t.softmax(1) + t.sum(0)",
    "twice": "(t - t.amax(1, keepdim=True)).exp().sum(0)",
    "cumsum": "t.cumsum(0) * 2",
    "transposed": "t.transpose(0, 1).contiguous() * y, t + 1",
    "matmul": "(t @ y).relu() + 1",
}

# What makes a tensor of each dtype of a float32 one. No integer overflows, and none is rounded.
_DTYPES = {
    "float32": "{}",
    "float64": "{}.double()",
    "float16": "{}.half()",
    "bfloat16": "{}.bfloat16()",
    "int64": "({} * 4).clamp(-9, 9).long()",
    "int32": "({} * 4).clamp(-9, 9).int()",
    "int8": "({} * 4).clamp(-9, 9).to(torch.int8)",
    "uint8": "({} * 4).clamp(0, 9).to(torch.uint8)",
    "bool": "{} > 0",
}
_MIXTURES = {
    "promoted": "a * b + a",
    "transposed": "(a * b).transpose(0, 1).contiguous()",
    "selected": "torch.where(x > y, a, b)",
    "compared": "(a != 0) & (b != 0), torch.maximum(a, b)",
    "summed": "a.sum(1), (a * b).sum(0, dtype=torch.float32)",
    "extremes": "a.amax(1), b.amin(0)",
    "joined": "torch.cat([a, b], 1)",
    "padded": "F.pad(a, (1, 2)) * F.pad(b, (3, 0))",
    "assigned": "torch.slice_scatter(x, (a * b)[:, 2:].float(), 1, 2), a",
}


def fusion(consumer: str, producer: str, size: tuple[int, int]) -> Script:
    return Script({"x": size, "y": size[::-1]}, [f"t = {producer}", f"return {consumer}"])


def _cast(first: str, second: str, mixture: str) -> Script:
    lines = [f"a = {first.format('x')}", f"b = {second.format('y')}", f"return {mixture}"]
    return Script({"x": (19, 70), "y": (19, 70)}, lines)


FAMILIES = [
    Family("fusion", fusion, [CONSUMERS, PRODUCERS, _SIZES], 36),
    Family("cast", _cast, [_DTYPES, _DTYPES, _MIXTURES], 24),
]
