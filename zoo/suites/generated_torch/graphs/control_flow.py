"""Branches and loops, as operators and as Python. Each model takes more than one way."""

from __future__ import annotations

from .crossing import Family
from .scripts import Caller, Script

_CONSTRUCTS = {
    "cond": "return torch.cond(x.sum() > 0, step, lambda t: t * 2, (x,)) + 1",
    "nested_cond": (
        "def inner(t):\n"
        "    return torch.cond(t[0, 0] > 0, step, lambda t: t - 1, (t,))\n"
        "return torch.cond(x.sum() > 0, inner, lambda t: inner(-t) * 2, (x,))"
    ),
    # One call makes three rounds, and the other none.
    "while_loop": (
        "rounds = (x.sum() > 0).long() * 3\n"
        "start = (torch.zeros((), dtype=torch.long), x)\n"
        "return torch.while_loop(lambda i, t: i < rounds, lambda i, t: (i + 1, step(t)), start)"
    ),
    "python_if": "t = x * 2\nif t.sum() > 0:\n    t = step(t)\nreturn t + x",
    "python_for": (
        "results = [x]\n"
        "for index in range(3):\n"
        "    results.append(step(results[-1]) + index)\n"
        "return torch.stack(results)"
    ),
}
_STEPS = {
    "pointwise": "return t.sin() + y",
    "reduction": "return t - t.mean(0)",
    "matmul": "return (t @ y).tanh()",
    "transposed": "return t.transpose(0, 1).contiguous() * y",
    "written": "t = t.clone()\n    t[1:] += y[:-1]\n    return t",
}


def _control(construct: str, step: str) -> Script:
    lines = [f"def step(t):\n    {step}", construct]
    calls = ["return self.compiled_region(x, y), self.compiled_region(-x, y)"]
    return Script({"x": (9, 9), "y": (9, 9)}, lines, caller=Caller("x, y", calls))


FAMILIES = [Family("control", _control, [_CONSTRUCTS, _STEPS], 10)]
