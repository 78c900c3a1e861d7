"""One expression of the `nn` frontend, with what it must compute."""

from __future__ import annotations

import inspect
import re
from typing import Any, Callable, NamedTuple

from .operands import OPERANDS


class Call(NamedTuple):
    name: str
    expression: str  # of operands, `op`, `nn`, `np`, and the module `layer`
    # It computes the outputs in PyTorch. Its parameters name the operands, and then the weights.
    reference: Callable[..., Any]
    layer: str = ""  # the source of that module
    weights: tuple[tuple[str, tuple[int, ...]], ...] = ()  # its parameters, with their shapes
    has_gpu_kernel: bool = False  # that is written by hand, or that only this frontend reaches

    @property
    def operands(self) -> list[str]:
        return [name for name in inspect.signature(self.reference).parameters if name in OPERANDS]


def _name_of(function: str, arguments: str) -> str:
    """Names a call by its function and its keyword arguments, as in `softmax-axis_0`."""
    labels = [function]
    for key, value in re.findall(r"(\w+)=(\[.*?\]|[^,]+)", arguments):
        text = value.replace(", ", "x").replace("-", "m")
        labels.append(f"{key}_{re.sub(r'[^0-9A-Za-z_.]', '', text)}")
    return "-".join(labels)


def operator(function: str, arguments: str, reference: Callable[..., Any], **flags: Any) -> Call:
    """Returns the call of `function` in `nn.op`, with the source of its `arguments`."""
    name = _name_of(f"op.{function}", arguments)
    return Call(name, f"op.{function}({arguments})", reference, **flags)


def module(
    kind: str, arguments: str, reference: Callable[..., Any], **weights: tuple[int, ...]
) -> Call:
    """Returns the call of the module `kind`, which is made with `arguments` and has `weights`."""
    call = Call(_name_of(kind, arguments), "", reference, f"nn.modules.{kind}({arguments})")
    expression = f"layer({', '.join(call.operands)})"
    return call._replace(expression=expression, weights=tuple(weights.items()))
