"""Functions that compute with dynamic sizes, and each way to declare such a size."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import torch
from torch.export import Dim

from .calls import Call
from .choosing import sound_trials
from .forms import Case
from .subjects import Wanted, seed_for, uniform

# Each takes a tensor of the shape (n, 6), where n is dynamic, and one of the shape (16, 6).
_USES: dict[str, Callable[[Any, Any], Any]] = {
    "view": lambda x, table: x.view(x.shape[0], 2, 3),
    "view_rest": lambda x, table: x.view(x.shape[0], -1, 2),
    "view_product": lambda x, table: x.reshape(x.shape[0] * 2, 3),
    "view_same": lambda x, table: x.view(x.shape[0], 6) + 1,
    "expand": lambda x, table: table[0].expand(x.shape[0], -1) + x,
    "expand_kept": lambda x, table: x[:, None].expand(-1, 3, -1),
    "expand_sliced": lambda x, table: x[:, 1:3].unsqueeze(0).expand(2, -1, -1),
    "repeat": lambda x, table: table[:1].repeat(x.shape[0], 1) * x,
    "slice_end": lambda x, table: table[: x.shape[0]] + x,
    "slice_start": lambda x, table: table[x.shape[0] :],
    "slice_own": lambda x, table: x[: x.shape[0]] + x.narrow(0, 0, x.shape[0]),
    "slice_half": lambda x, table: x[: x.shape[0] // 2],
    "slice_shifted": lambda x, table: table[1 : x.shape[0] + 1] + x,
    "slice_write": lambda x, table: table.slice_scatter(x, 0, 0, x.shape[0]),
    "select": lambda x, table: table[x.shape[0]],
    "arange": lambda x, table: torch.arange(x.shape[0]),
    "positions": lambda x, table: table[torch.arange(x.shape[0])] + x,
    "zeros": lambda x, table: torch.zeros(x.shape[0], 2),
    "ones": lambda x, table: torch.ones(x.shape[0], 2, dtype=torch.int64),
    "full": lambda x, table: torch.full((x.shape[0], 2), 1.5),
    "full_of_size": lambda x, table: torch.full((2, 3), x.shape[0]),
    "new_zeros": lambda x, table: x.new_zeros(x.shape[0], 2),
    "eye": lambda x, table: torch.eye(x.shape[0]) @ x,
    "causal_mask": lambda x, table: torch.ones(x.shape[0], x.shape[0]).tril() @ x,
    "multiply": lambda x, table: x * x.shape[0],
    "divide": lambda x, table: x.sum(0) / x.shape[0],
    "pad": lambda x, table: torch.nn.functional.pad(table, (0, 0, 0, x.shape[0])),
    "cat": lambda x, table: torch.cat([x, table, x]).view(-1, 3),
    "split": lambda x, table: table.split([x.shape[0], 16 - x.shape[0]])[0] + x,
    "item": lambda x, table: x * table.max().item(),
    "item_of_vector": lambda x, table: x * table[:1, 0].item(),
    "selected": lambda x, table: x[x > 0].sum() + x.masked_select(x < 0).sum(),
}
# For the first axes of two tensors: how their sizes are declared, and those sizes in two calls.
_DECLARATIONS: dict[str, tuple[Callable[[Any], tuple[Any, Any]], list[tuple[int, int]]]] = {
    "same": (lambda size: (size, size), [(3, 3), (5, 5)]),
    "sum": (lambda size: (size, size + 1), [(3, 4), (5, 6)]),
    "product": (lambda size: (size, 2 * size), [(3, 6), (5, 10)]),
    "linear": (lambda size: (size, 2 * size + 1), [(3, 7), (5, 11)]),
    "separate": (lambda size: (size, Dim("other", min=3)), [(3, 7), (5, 4)]),
}
_BOUNDS: dict[str, dict[str, int]] = {"open": {}, "bounded": {"min": 2, "max": 5}}


def cases(is_wanted: Wanted) -> Iterator[tuple[str, Case]]:
    """Yields the cases whose subjects are wanted, each with its subject's name."""
    for label, function in _USES.items():
        if is_wanted("sizes.use"):
            seed_for(label)
            table = uniform((16, 6))
            calls = [Call(label, function, (uniform((size, 6)), table)) for size in (4, 7)]
            first, later = sound_trials(calls)
            yield "sizes.use", Case(first, later)
    if is_wanted("sizes.declared"):
        for case in _declared():
            yield "sizes.declared", case


def _joined(one: Any, other: Any) -> Any:
    return torch.cat([one.relu(), other]).exp()


def _declared() -> Iterator[Case]:
    for formula, (declare, sizes) in _DECLARATIONS.items():
        for bounding, bounds in _BOUNDS.items():
            label = f"{formula}_{bounding}"
            seed_for(label)
            calls = [Call(label, _joined, [uniform((size, 2)) for size in pair]) for pair in sizes]
            first, later = sound_trials(calls)
            shapes = [{0: size} for size in declare(Dim("size", **bounds))]
            yield Case(first, later, dynamic_shapes=shapes)
