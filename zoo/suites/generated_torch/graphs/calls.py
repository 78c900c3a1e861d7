"""A graph that is called three times, with something else each time.

torch.compile compiles again for the second call, mostly for any size or number. The third call
then tests that code, and the guards that say where it holds.
"""

from __future__ import annotations

from .crossing import Family
from .scripts import Caller, Script

# The arguments of each call. `x` is 20 by 40.
_CHANGES = {
    "rows": ["x[:4], 2", "x[:9], 2", "x[:17], 2"],
    "columns": ["x[:, :8].clone(), 2", "x[:, :19].clone(), 2", "x[:, :5].clone(), 2"],
    "equal_sizes": ["x[:4, :4].clone(), 2", "x[:8, :8].clone(), 2", "x[:7, :33].clone(), 2"],
    "one_row": ["x[:4], 2", "x[:9], 2", "x[:1], 2"],
    "rank": ["x, 2", "x.view(4, 5, 40), 2", "x.view(5, 20, 8), 2"],
    "strides": ["x[:9, :9], 2", "x[:18:2, :18:2], 2", "x[:9, :9].transpose(0, 1), 2"],
    "offset": ["x[:6], 2", "x[1:7], 2", "x[5:11], 2"],
    "dtype": ["x, 2", "x.double(), 2", "x * 2, 2"],
    "integer": ["x, 2", "x, 3", "x, 1"],
    "float": ["x, 1.5", "x, 2.5", "x, 3.25"],
}
_BODIES = {
    "scaled": "return x * n + x.shape[0] / x.shape[-1]",
    "normed": "return (x - x.mean(-1, keepdim=True)) * n, x.var(0, correction=0)",
    "softmax": "return (x @ x.transpose(-1, -2) / n).softmax(-1) @ x",
    "sliced": "return x[..., int(n) :] + 1, x[-1:, ..., : x.shape[-1] // 2].sum(-1)",
    "reshaped": "return (x + n).reshape(-1)[::3].cumsum(0), x.transpose(-1, -2).flatten() * 2",
    "positions": "return x + (torch.arange(x.shape[-1]) - 3) // int(n) % 4",
    "padded": "return F.pad(x, (int(n), -x.shape[-1] % 8)).roll(x.shape[0], -1)",
    "pooled": "return F.avg_pool1d(x * n, 3, 2, 1, ceil_mode=True), F.max_pool1d(x, 2)",
    "branched": "return x.sin() * n if x.shape[0] > 8 or n > 2 else x.cos() - n",
    "written": "t = x.clone()\nt[..., -int(n) :] *= n\nreturn torch.cat([t, x[:1]])",
}


def _calls(arguments: list[str], body: str) -> Script:
    lines = ["return (", *(f"    self.compiled_region({call})," for call in arguments), ")"]
    return Script({"x": (20, 40)}, [body], caller=Caller("x, n", lines))


FAMILIES = [Family("calls", _calls, [_CHANGES, _BODIES], 20)]
