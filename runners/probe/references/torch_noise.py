"""Modes in which PyTorch computes at higher precision, or adds noise where it rounds."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from zoowatch_probe.outputs import noise

_HALVES = (torch.float16, torch.bfloat16)
_FLOATS = (*_HALVES, torch.float32, torch.float64)


def widened(value: Any) -> Any:
    """Return float32 in place of `value`, if that is a float dtype of 16 bits or such a tensor."""
    if isinstance(value, torch.dtype) and value in _HALVES:
        return torch.float32
    if torch.is_tensor(value) and value.dtype in _HALVES:
        return value.float()
    return value


class Widening(TorchDispatchMode):  # type: ignore[misc]
    """Computes in float32 wherever the model has a float of 16 bits."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.is_view:
            return operator(*args, **kwargs or {})
        wide_args, wide_kwargs = pytree.tree_map(widened, (args, kwargs or {}))
        result = operator(*wide_args, **wide_kwargs)
        if operator.overloadpacket.__name__.endswith("_") and wide_args[0] is not args[0]:
            return args[0].copy_(result)  # It works in place, on a buffer of the model.
        return result


class Noise(TorchDispatchMode):  # type: ignore[misc]
    """Adds noise to the result of each operator that rounds."""

    def __init__(self) -> None:
        super().__init__()
        self._random = torch.Generator().manual_seed(0)

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        if operator.is_view or noise.is_exact_operator(name):
            return operator(*args, **kwargs or {})
        if not name.endswith("_"):  # Else it works in place.
            args = list(map(self._folded, args))
        result = operator(*args, **kwargs or {})
        for tensor in pytree.tree_leaves(result):
            if torch.is_tensor(tensor) and tensor.dtype in _FLOATS:
                tensor.copy_(self._disturbed(tensor, name))
        return result

    def _folded(self, value: Any) -> Any:
        """Disturb `value` if it is a bias or a scale, which a compiler may fold and round anew."""
        if isinstance(value, torch.nn.Parameter) and value.dtype in _HALVES and value.ndim <= 1:
            return self._disturbed(value, "")
        return value

    def _disturbed(self, tensor: Any, operator: str) -> Any:
        unit = noise.unit_of([str(tensor.dtype).rpartition(".")[2]])
        reach = noise.GAIN * noise.REACH * unit
        values = widened(tensor)
        # Integers stay exact, as they may be positions or sizes. In 16 bits, large values all are.
        is_exact = values == values.floor()
        if tensor.dtype in _HALVES:
            is_exact = is_exact.all()
        disturbed = values * (1 + self._draws(values, reach).masked_fill(is_exact, 0))
        if noise.is_approximated(operator):
            disturbed += self._draws(values, reach)
        return disturbed.to(tensor.dtype)

    def _draws(self, like: Any, reach: float) -> Any:
        return torch.empty_like(like).uniform_(-reach, reach, generator=self._random)
