"""Each way in which a module can hold a tensor, crossed with each layout and dtype of it.

The database's modules have only plain parameters and buffers. A frontend finds the others in
other tables of the program, and has to copy each layout in its own way.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator

import torch

from .calls import Call, attempt
from .forms import Case
from .subjects import Wanted, seed_for, uniform

_SHAPE = (4, 3)


def _parameter(module: Any, tensor: Any) -> None:
    module.held = torch.nn.Parameter(tensor, requires_grad=tensor.is_floating_point())


def _frozen(module: Any, tensor: Any) -> None:
    module.held = torch.nn.Parameter(tensor, requires_grad=False)


def _buffer(module: Any, tensor: Any) -> None:
    module.register_buffer("held", tensor)


def _unsaved_buffer(module: Any, tensor: Any) -> None:
    module.register_buffer("held", tensor, persistent=False)


def _attribute(module: Any, tensor: Any) -> None:
    module.held = tensor


_HOLDERS = {
    "parameter": _parameter,
    "frozen_parameter": _frozen,
    "buffer": _buffer,
    "unsaved_buffer": _unsaved_buffer,
    "attribute": _attribute,
}
_KINDS: dict[str, Callable[[Any], Any]] = {
    "plain": lambda tensor: tensor,
    "transposed": lambda tensor: tensor.t().contiguous().t(),
    "strided": lambda tensor: tensor.repeat_interleave(2, 1)[:, 1::2],
    "expanded": lambda tensor: tensor[:1].expand(_SHAPE),
    "scalar": lambda tensor: tensor[0, 0].clone(),
    "float16": lambda tensor: tensor.half(),
    "bfloat16": lambda tensor: tensor.bfloat16(),
    "int64": lambda tensor: tensor.long(),
    "bool": lambda tensor: tensor > 0,
}


class _Holder(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x * self.held.to(x.dtype)


class _Owner(torch.nn.Module):  # type: ignore[misc]
    """Calls a module that holds a tensor. Another may hold the same, or one that is never read."""

    def __init__(self, hold: Callable[[Any, Any], None], tensor: Any, use: str) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList([_Holder(), _Holder()])
        hold(self.layers[0], tensor)
        self.is_shared = use == "shared"
        if self.is_shared:
            first = self.layers[0].held
            hold(self.layers[1], first)
            self.layers[1].held = first
        elif use == "unused":
            hold(self.layers[1], tensor + 1)

    def forward(self, x: Any) -> Any:
        x = self.layers[0](x)
        return self.layers[1](x + 1) if self.is_shared else x


def cases(is_wanted: Wanted) -> Iterator[tuple[str, Case]]:
    """Yields the cases whose subjects are wanted, each with its subject's name."""
    variants = [(kind, kind, "once") for kind in _KINDS]
    variants += [(use, "plain", use) for use in ("shared", "unused")]
    for holder, hold in _HOLDERS.items():
        name = f"held.{holder}"
        if not is_wanted(name):
            continue
        seed_for(name)
        for label, kind, use in variants:
            module = _Owner(hold, _KINDS[kind](uniform(_SHAPE)), use).eval()
            if trial := attempt(Call(label, module, [uniform(_SHAPE)])):
                # Decomposing rebuilds the program's tables, so the compiler does it too.
                yield name, Case(trial, is_decomposed=False, is_left_to_compiler=True)
