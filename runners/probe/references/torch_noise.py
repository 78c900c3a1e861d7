"""Modes in which PyTorch computes at higher precision, or adds noise where it rounds."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from zoowatch_probe.outputs import noise

HALF_DTYPES = (torch.float16, torch.bfloat16)
FLOAT_DTYPES = (*HALF_DTYPES, torch.float32, torch.float64)
_LARGEST_OPERAND = 2**20  # values. Larger ones are weights, or have their noise already.


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def widened(value: Any) -> Any:
    """Return float32 in place of `value`, if that is a float dtype of 16 bits or such a tensor."""
    if isinstance(value, torch.dtype) and value in HALF_DTYPES:
        return torch.float32
    if torch.is_tensor(value) and value.dtype in HALF_DTYPES:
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
            args = [self._operand(value, name) for value in args]
        result = operator(*args, **kwargs or {})
        for tensor in pytree.tree_leaves(result):
            if torch.is_tensor(tensor) and tensor.dtype in FLOAT_DTYPES:
                tensor.copy_(self._result(tensor, name, args))
        return result

    def _operand(self, value: Any, operator: str) -> Any:
        """Disturb `value`, so that a result which cancels has the error of its terms.

        In 16 bits that is only for a bias or a scale, which a compiler may fold and round anew.
        """
        if not torch.is_tensor(value) or value.dtype not in FLOAT_DTYPES:
            return value
        is_vector = isinstance(value, torch.nn.Parameter) and value.ndim <= 1
        if value.numel() > _LARGEST_OPERAND or (value.dtype in HALF_DTYPES and not is_vector):
            return value
        shares = self._draws(widened(value), _unit_of(value))
        if not noise.is_mixing(operator):
            shares = _sparing_integers(shares, value)
        return (value * (1 + shares)).to(value.dtype)

    def _result(self, tensor: Any, operator: str, operands: Any) -> Any:
        values = widened(tensor)
        shares = self._draws(values, _unit_of(tensor))
        if noise.is_summing(operator):
            shares += self._draws(values.new_empty(()), noise.SUM_UNIT * operands[0].numel() ** 0.5)
        disturbed = values * (1 + _sparing_integers(shares, tensor))
        if absolute := noise.absolute_unit(operator, _unit_of(tensor)):
            disturbed += self._draws(values, absolute)
        return disturbed

    def _draws(self, like: Any, unit: float) -> Any:
        reach = noise.GAIN * noise.REACH * unit
        return torch.empty_like(like).uniform_(-reach, reach, generator=self._random)


def _unit_of(tensor: Any) -> float:
    return noise.unit_of([dtype_name(tensor.dtype)])


def _sparing_integers(shares: Any, tensor: Any) -> Any:
    """Zero the `shares` of those values of `tensor` that are integers, such as positions."""
    is_integer = tensor == tensor.floor()
    if tensor.dtype in HALF_DTYPES:  # In 16 bits, large values all are.
        is_integer = is_integer.all()
    return shares.masked_fill(is_integer, 0)
