"""Varies the tensors of a call: their dtypes, sizes and values, and numbers in their place.

Each function returns alternatives, of which PyTorch may refuse some or all.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Iterator

import torch

from .calls import Call, is_operator_call


def _name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def _casts(tensor: Any, dtype: Any) -> list[Any]:
    """Returns `tensor` in `dtype` as it is, without zeros, and positive, to suit each domain."""
    values = tensor.double() if dtype.is_signed else tensor.double().abs()
    if dtype == torch.bool:
        plain = values > values.mean()
    elif dtype.is_floating_point:
        plain = values
    else:
        plain = values.round()
    positive = values.abs().floor() + 1
    without_zeros = torch.where(values < 0, -positive, positive)
    return [variant.to(dtype) for variant in (plain, without_zeros, positive)]


def data_positions(call: Call) -> list[int]:
    """Returns which of the tensors of `call` hold its data, and not masks or indices."""
    tensors = call.tensors
    model = next(filter(torch.is_floating_point, tensors), tensors[0])
    return [position for position, tensor in enumerate(tensors) if tensor.dtype == model.dtype]


def in_dtype(call: Call, dtype: Any, only: int | None = None) -> Iterator[Call]:
    """Yields `call` with its data in `dtype`, or `only` the tensor at that position."""
    tensors = call.tensors
    positions = data_positions(call) if only is None else [only]
    if tensors[positions[0]].dtype == dtype:
        return
    label = _name(dtype) if only is None else f"input{only}_{_name(dtype)}"
    for casts in zip(*[_casts(tensors[position], dtype) for position in positions]):
        operands = dict(enumerate(tensors))
        operands.update(zip(positions, casts))
        yield call.with_operands(operands.values(), label)


def with_number(call: Call, position: int, number: float) -> Iterator[Call]:
    """Yields `call` with `number` in place of the tensor at `position`."""
    operands = call.tensors
    if len(operands) <= max(position, 1):
        return
    operands[position] = number
    varied = call.with_operands(operands, f"input{position}_is_{type(number).__name__}")
    if not is_operator_call(call):
        yield varied
        return
    # Another overload takes the number. PyTorch's function picks the one that users get.
    packet = call.function.overloadpacket  # type: ignore[attr-defined]
    schema = call.function._schema  # type: ignore[attr-defined]
    keyword_only = {argument.name for argument in schema.arguments if argument.kwarg_only}
    args = [value for name, value in varied.kwargs.items() if name not in keyword_only]
    kwargs = {name: value for name, value in varied.kwargs.items() if name in keyword_only}
    yield Call(varied.label, getattr(torch, packet.__name__, packet), args, kwargs)


def with_edges(call: Call) -> Iterator[Call]:
    """Yields `call` with every third float rounded to a half, so that it has zeros and ties."""
    operands = []
    for tensor in call.tensors:
        if tensor.is_floating_point():
            is_third = torch.arange(tensor.numel()).reshape(tensor.shape) % 3 == 0
            halves = (tensor * 2).round() / 2 + 0.0  # The sum has no negative zero.
            operands.append(torch.where(is_third, halves, tensor))
        else:
            operands.append(tensor)
    yield call.with_operands(operands)


def with_non_finite_values(call: Call) -> Iterator[Call]:
    first, *others = call.tensors
    if first.is_floating_point() and first.numel() > 3:
        values = first.flatten().clone()
        values[:3] = torch.tensor([math.nan, math.inf, -math.inf])
        yield call.with_operands([values.reshape(first.shape), *others], "nonfinite")


def resized(call: Call, axis: int, size: int, label: str) -> Iterator[Call]:
    """Yields `call` with `size` for that `axis` of its first tensor.

    Axes of the same size may have to go along: those at the same place, all of them, or none.
    """
    tensors = call.tensors
    old_size = tensors[0].shape[axis]
    for places in ([axis], range(max(tensor.ndim for tensor in tensors))):
        operands = []
        for tensor in tensors:
            operand = tensor
            for place in places:
                if -tensor.ndim <= place < tensor.ndim and tensor.shape[place] == old_size:
                    operand = _with_size(operand, place, size)
            operands.append(operand)
        yield call.with_operands(operands, label)
    yield call.with_operands([_with_size(tensors[0], axis, size), *tensors[1:]], label)


def _with_size(tensor: Any, axis: int, size: int) -> Any:
    if size <= tensor.shape[axis]:
        return tensor.narrow(axis, 0, size)
    added = tensor.narrow(axis, 0, size - tensor.shape[axis])
    if tensor.is_floating_point():
        added = added * 0.75  # Repeated values would be ties.
    return torch.cat([tensor, added], axis)


def without_batch(call: Call) -> Iterator[Call]:
    """Yields `call` without two leading axes, or one, if its first tensor has a batch of images."""
    tensors = call.tensors
    if not tensors or tensors[0].ndim < 4:
        return
    for first_item in [(0, 0), (0,)]:
        operands = []
        for tensor in tensors:
            operands.append(tensor[first_item] if tensor.ndim == tensors[0].ndim else tensor)
        yield call.with_operands(operands, "unbatched")


def in_place(call: Call) -> Iterator[Call]:
    """Yields the call that works in place, on a copy of the first tensor."""
    if not is_operator_call(call) or not call.tensors:
        return
    packet_name, _, overload_name = call.function.__name__.partition(".")
    if packet_name.startswith("__"):
        packet_name = f"__i{packet_name[2:]}"
    else:
        packet_name += "_"
    operator = getattr(getattr(torch.ops.aten, packet_name, None), overload_name, None)
    if operator is None:
        return

    def on_a_copy(**arguments: Any) -> Any:
        first, *_ = arguments
        copy = arguments.pop(first).clone()
        operator(copy, **arguments)
        return copy

    yield replace(call.varied("inplace"), function=on_a_copy)
