"""Tensors that share their memory across a graph's border, and those that must not."""

from __future__ import annotations

from .crossing import Family
from .scripts import Caller, Script

# The two arguments, both 6 by 6, as parts of a tensor of 12 by 12.
_RELATIONS = {
    "same": "[base[:6, :6]] * 2",
    "equal": "base[:6, :6], base[:6, :6]",
    "overlapping": "base[:6, :6], base[2:8, 1:7]",
    "disjoint": "base[:6, :6], base[6:, 6:]",
    "interleaved": "base[:6, ::2], base[:6, 1::2]",
    "transposed": "base[:6, :6], base[:6, :6].transpose(0, 1)",
    "flat": "base.view(-1)[:36].view(6, 6), base.view(-1)[9:45].view(6, 6)",
}
# No single operator reads one argument while it writes the other, which PyTorch leaves undefined.
_ACTIONS = {
    "read": "return a * 2 + b",
    "write_first": "a.mul_(2)\nreturn a + b",
    "write_second": "b[1:] += 1\nreturn a.sum(0)",
    "write_both": "a.add_(1)\nb.mul_(3)\nreturn a - b",
    "across": "a.copy_(b.sin())\nreturn b + 1",
    "swap": "kept = a.clone()\na.copy_(b.clone())\nb.copy_(kept)\nreturn kept",
}
# A graph that was compiled for other arguments must not serve these.
_EARLIER_CALLS = {
    "first": "",
    "after_separate": "self.compiled_region(x.clone()[:6, :6], x.clone()[:6, :6])",
    "after_aliased": "other = x.clone()\nself.compiled_region(other[:6, :6], other[1:7, :6])",
}

# Each gives the values of its operand, so a compiler may drop it. Some give a new tensor.
_IDENTITIES = {
    "clone": "{}.clone()",
    "plus_zero": "{} + 0",
    "times_one": "{} * 1",
    "negated_twice": "-(-{})",
    "cast_copy": "{}.to(torch.float32, copy=True)",
    "cast_and_back": "{}.double().float()",
    "cat_of_one": "torch.cat([{}])",
    "split_and_cat": "torch.cat({}.split(2))",
    "repeat_once": "{}.repeat(1, 1)",
    "no_padding": "F.pad({}, (0, 0))",
    "flipped_twice": "{}.flip(0).flip(0)",
    "scattered_whole": "torch.slice_scatter(torch.zeros(6, 9), {})",
    "itself": "{}",
    "detached": "{}.detach()",
    "whole_slice": "{}[:]",
    "transposed_twice": "{}.transpose(0, 1).transpose(0, 1)",
}
_ORIGINS = {"input": "x", "computed": "x.sin()", "buffer": "self.state"}


def _inputs(relation: str, action: str, earlier_call: str) -> Script:
    calls = [
        earlier_call,
        "base = x.clone()",
        f"a, b = {relation}",
        "return self.compiled_region(a, b), base",
    ]
    return Script({"x": (12, 12)}, [action], caller=Caller("a, b", list(filter(None, calls))))


def _outputs(identity: str, origin: str) -> Script:
    """The caller writes to one result, and so sees what shares its memory."""
    lines = [f"origin = {origin}", f"return {identity.format('origin')}, origin, x * 2"]
    members = []
    if origin == _ORIGINS["buffer"]:
        members = ["self.register_buffer('state', torch.randn(6, 9))"]
    calls = [
        "x = x.clone()",
        "result, origin, doubled = self.compiled_region(x)",
        "result.add_(1)",
        "return result.clone(), origin.clone(), doubled, x",
    ]
    return Script({"x": (6, 9)}, lines, members, Caller("x", calls))


FAMILIES = [
    Family("inputs", _inputs, [_RELATIONS, _ACTIONS, _EARLIER_CALLS], 21),
    Family("outputs", _outputs, [_IDENTITIES, _ORIGINS], 32),
]
