"""A call of a PyTorch function, and what a trial of it shows: the operators that it exports to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


def tensors_in(values: Any) -> list[Any]:
    return list(filter(torch.is_tensor, pytree.tree_leaves(values)))


@dataclass(frozen=True, eq=False)
class Call:
    """A function or a module, with its arguments. Their tensors are the inputs of its model."""

    label: str
    function: Callable[..., Any]
    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def tensors(self) -> list[Any]:
        return tensors_in((self.args, self.kwargs))

    def varied(self, label: str, **changes: Any) -> Call:
        """Returns this call with `changes`, which `label` names."""
        return replace(self, label=f"{self.label}-{label}", **changes)

    def with_operands(self, operands: Iterable[Any], label: str = "") -> Call:
        """Returns this call with `operands` in place of its tensors."""
        remaining = iter(operands)
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, lambda _: next(remaining), (self.args, self.kwargs)
        )
        if label:
            return self.varied(label, args=args, kwargs=kwargs)
        return replace(self, args=args, kwargs=kwargs)


class CallModule(torch.nn.Module):  # type: ignore[misc]
    """Makes a call with other tensors. It may return only the first of the call's outputs."""

    def __init__(self, call: Call, first_output_only: bool = False) -> None:
        super().__init__()
        self.function = call.function  # If it is a module, this registers its weights.
        self._with_operands = call.with_operands
        self._first_output_only = first_output_only

    def forward(self, *tensors: Any) -> Any:
        call = self._with_operands(tensors)
        outputs = tensors_in(self.function(*call.args, **call.kwargs))
        if self._first_output_only or len(outputs) == 1:
            return outputs[0]
        return tuple(outputs)


class Step(NamedTuple):
    """One use of an ATen operator."""

    operator: Any
    arguments: dict[str, Any]  # those that were given, by their names in the operator's schema
    result: Any
    is_random: bool

    @property
    def name(self) -> str:
        """The operator's name, without its overload and the mark of working in place."""
        name: str = self.operator.overloadpacket.__name__
        return name if name.endswith("__") else name.rstrip("_")

    @property
    def operand(self) -> Any:
        """The first tensor among the arguments, or None."""
        return next(iter(tensors_in(self.arguments)), None)


class Trial(NamedTuple):
    """A call that PyTorch accepts."""

    call: Call
    steps: list[Step]
    outputs: list[Any]

    @property
    def is_pointwise(self) -> bool:
        return len(self.steps) == 1 and torch.Tag.pointwise in self.steps[0].operator.tags


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = dict(zip([argument.name for argument in operator._schema.arguments], args))
        arguments.update(kwargs or {})
        may_be_random = torch.Tag.nondeterministic_seeded in operator.tags
        before = torch.get_rng_state() if may_be_random else None
        result = operator(*args, **kwargs or {})
        is_random = may_be_random and not torch.equal(before, torch.get_rng_state())
        # A factory detaches its result if a mode such as this one has seen it.
        if operator is not torch.ops.aten.detach.default or not self.steps:
            self.steps.append(Step(operator, arguments, result, is_random))
        return result


def attempt(call: Call, as_operator: bool = False) -> Trial | None:
    """Runs `call`, which is far quicker than exporting it. Returns None if PyTorch refuses it.

    With `as_operator`, a function that uses just one operator gives way to it in the trial.
    """
    try:
        copies = []
        for tensor in call.tensors:  # The function may write to them.
            copies.append(tensor.detach().clone(memory_format=torch.contiguous_format))
        copied = call.with_operands(copies)
        # In inference mode, composite operators are seen whole, as torch.export sees them.
        with torch.inference_mode(), _Recorder() as recorder:
            result = call.function(*copied.args, **copied.kwargs)
    except Exception:
        return None
    outputs = tensors_in(result)
    if not outputs or not recorder.steps:
        return None
    if as_operator and len(recorder.steps) == 1 and not isinstance(call.function, torch.nn.Module):
        call = _as_operator_call(call, copies, recorder.steps[0], outputs)
    return Trial(call, recorder.steps, outputs)


def _as_operator_call(call: Call, copies: list[Any], step: Step, outputs: list[Any]) -> Call:
    """Returns `call` as one of its only operator, whose schema then says what can be varied."""
    originals = dict(zip(map(id, copies), call.tensors))
    takes_only_inputs = all(id(tensor) in originals for tensor in tensors_in(step.arguments))
    if not takes_only_inputs or len(outputs) != len(tensors_in(step.result)):
        return call
    arguments = pytree.tree_map_only(torch.Tensor, lambda copy: originals[id(copy)], step.arguments)
    return Call(call.label, step.operator, kwargs=arguments)


def is_operator_call(call: Call) -> bool:
    return isinstance(call.function, torch._ops.OpOverload)
