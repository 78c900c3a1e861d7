"""Chains of views, which are read or written through.

A write goes only through what is always a view. `reshape` and its kin may copy.
"""

from __future__ import annotations

from .crossing import Family
from .scripts import Caller, Script

_SHAPE = (4, 6, 10)

# Each takes what any other gives, and no two of its elements share their memory.
_VIEWS = {
    "whole": "{}",
    "transposed": "{}.transpose(0, -1)",
    "moved": "{}.movedim(0, -1)",
    "rows": "{}[1:]",
    "inner": "{}[..., 1:-1]",
    "stepped": "{}[..., ::2]",
    "narrowed": "{}.narrow(0, -2, 2)",
    "selected": "{}.select(1, 2)",
    "unsqueezed": "{}.unsqueeze(-2)",
    "diagonal": "{}.diagonal(1)",
    "chunk": "{}.chunk(2, -1)[1]",
    "unbound": "{}.unbind(0)[1]",
}
# The others here need certain sizes or strides, and so start a chain.
_FIRST_VIEWS = {
    **_VIEWS,
    "windows": "{}.unfold(-1, 3, 4)",
    "merged": "{}.view(-1, 15)",
    "unflattened": "{}.unflatten(-1, (2, 5))",
    "restrided": "{}.as_strided((3, 4, 5), (70, 1, 8), 7)",
}
_READ_ONLY = {
    "expanded": "{0}.expand(3, *{0}.shape)",
    "overlapping": "{}.unfold(-1, 2, 1)",
    "flattened": "{}.flatten(0, 1)",
    "reshaped": "{}.reshape(-1)",
    "flipped": "{}.flip(0, -1)",
    "rolled": "{}.roll(2, -1)",
    "repeated": "{}.repeat_interleave(2, -1)",
}
_SOURCES = {"input": "x", "computed": "x * y", "multiplied": "x @ (y[0].transpose(0, 1) @ y[1])"}
_READERS = {
    "returned": "view",
    "pointwise": "view.sin() + view",
    "summed": "view.sum(0), view.mean(-1)",
    "product": "view.unsqueeze(-1) @ view.unsqueeze(-2)",
    "joined": "torch.cat([view, view * 2], -1)",
    "padded": "F.pad(view, (1, 2))",
    "regrouped": "view.reshape(-1)[1::3] + 1",
}

_WRITES = {
    "scalar": "view += 1.5",
    "tensor": "view.mul_(value)",
    "copy": "view.copy_(value)",
    "broadcast": "view[...] = value.mean(0)",
    "fill": "view.fill_(0.5)",
    "row": "view[-1] = 3.0",
    "masked": "view[value > 0] = 0.25",
    "indexed": "view[torch.tensor([-1])] = value[:1]",
    "accumulated": "view.index_add_(0, torch.tensor([0, 0]), torch.stack([value[0], value[-1]]))",
    "scattered": "view.scatter_(-1, value.argmax(-1, keepdim=True), value)",
    "out": "torch.add(value, 1, out=view)",
    "activated": "F.relu(view, inplace=True)",
    "twice": "view.clamp_(-0.5, 0.5).sub_(value)",
    # These read what they overwrite, so a kernel that works in place goes wrong.
    "flipped": "view.copy_(view.flip(-1))",
    "rolled": "view.copy_(view.roll(1, 0) * 2)",
    "centred": "view -= view.mean(0)",
}
_TARGETS = {"input": "x", "computed": "x * 2", "cloned": "x.clone()", "buffer": "self.state"}
# What is taken from the tensor before the write, and what is made of that afterwards.
_WITNESSES = {
    "copy": ("base.clone()", "earlier + base"),
    "sum": ("base.sum(1, keepdim=True)", "earlier * base"),
    "view": ("base.transpose(0, 1)", "earlier * 2"),
    "result": ("base.flip(0) + 1", "earlier, view"),
}


def _read(first: str, second: str, reader: str, source: str) -> Script:
    lines = [
        f"base = {source}",
        f"view = {first.format('base')}",
        f"view = {second.format('view')}",
        f"return {reader}",
    ]
    return Script({"x": _SHAPE, "y": _SHAPE}, lines)


def _write(first: str, write: str, target: str, second: str, witness: tuple[str, str]) -> Script:
    chain = second.format(first)
    earlier, result = witness
    lines = [
        f"base = {target}",
        f"earlier = {earlier}",
        f"view = {chain.format('base')}",
        f"value = {chain.format('y')}",
        write,
        f"return {result}",
    ]
    members = []
    calls = ["x = x.clone()", "return self.compiled_region(x, y), x"]
    if target == _TARGETS["buffer"]:
        members = [f"self.register_buffer('state', torch.randn({list(_SHAPE)}))"]
        calls = [
            "self.compiled_region(y, x)",
            "return self.compiled_region(x, y), self.compiled_region.state.clone()",
        ]
    return Script({"x": _SHAPE, "y": _SHAPE}, lines, members, Caller("x, y", calls))


FAMILIES = [
    Family("read", _read, [_FIRST_VIEWS, {**_VIEWS, **_READ_ONLY}, _READERS, _SOURCES], 32),
    Family("write", _write, [_FIRST_VIEWS, _WRITES, _TARGETS, _VIEWS, _WITNESSES], 48),
]
