"""Checks a TFLite graph's declared shapes, as its interpreter overwrites wrong ones in silence."""

from __future__ import annotations

from typing import Any, Callable, List, Optional

import numpy as np

# None for a tensor that is left out, or whose shape is not wholly declared.
Shape = Optional[List[int]]


def _fully_connected(data: Shape, weights: Shape, bias: Shape, output: Shape) -> str | None:
    if not weights:
        return None
    if len(weights) != 2:
        return f"its weights have the shape {weights}, and must have two axes"
    units, width = weights
    if bias and np.prod(bias) != units:
        return f"its bias has the shape {bias}, and its weights {weights} give {units} units"
    if data and width and np.prod(data) % width:
        return (
            f"its input {data} does not divide into rows of {width}, as its weights {weights} need"
        )
    if output and output[-1] != units:
        return f"its output is declared as {output}, and its weights {weights} give {units} units"
    if data and output and width and np.prod(data) // width * units != np.prod(output):
        return f"its input {data} and its weights {weights} do not give its output {output}"
    return None


def _convolution(is_depthwise: bool) -> Callable[..., str | None]:
    def check(data: Shape, weights: Shape, bias: Shape, output: Shape) -> str | None:
        if not weights:
            return None
        if len(weights) != 4:
            return f"its weights have the shape {weights}, and must have four axes"
        channels = data[-1] if data else None
        whole: int | None
        part: int | None
        if is_depthwise:  # It multiplies the channels.
            filters = weights[3]
            whole = filters
            part = channels
        else:  # A grouped convolution reads a part of the channels.
            filters = weights[0]
            whole = channels
            part = weights[3]
        if whole and part and whole % part:
            return f"its input {data} has channels that do not fit its weights {weights}"
        if bias and np.prod(bias) != filters:
            return (
                f"its bias has the shape {bias}, and its weights {weights} give {filters} channels"
            )
        if output and output[-1] != filters:
            return f"its output is declared as {output}, and its weights give {filters} channels"
        return None

    return check


def _elementwise(left: Shape, right: Shape, _: Shape, output: Shape) -> str | None:
    if not left or not right:
        return None
    for left_size, right_size in zip(reversed(left), reversed(right)):
        if left_size != right_size and 1 not in (left_size, right_size):
            return f"its inputs {left} and {right} do not broadcast"
    return None


def _reshape(data: Shape, _: Shape, __: Shape, output: Shape) -> str | None:
    if data and output and np.prod(data) != np.prod(output):
        return f"its input {data} and its output {output} differ in size"
    return None


# A rule takes the shapes of an operator's first three inputs and its output, and returns a fault.
_RULES: dict[str, Callable[..., str | None]] = {
    "FULLY_CONNECTED": _fully_connected,
    "CONV_2D": _convolution(is_depthwise=False),
    "DEPTHWISE_CONV_2D": _convolution(is_depthwise=True),
    "RESHAPE": _reshape,
    "ADD": _elementwise,
    "SUB": _elementwise,
    "MUL": _elementwise,
    "DIV": _elementwise,
}


def shape_fault(graph: Any, operators: list[tuple[str, Any]]) -> str | None:
    """Describe the first of `operators` whose shapes, as `graph` declares them, cannot be right."""
    for number, (name, operator) in enumerate(operators):
        if name not in _RULES or not operator.OutputsLength():
            continue
        inputs: list[Shape] = [None, None, None]
        for position in range(min(operator.InputsLength(), 3)):
            inputs[position] = _declared_shape(graph, operator.Inputs(position))
        output = _declared_shape(graph, operator.Outputs(0))
        if fault := _RULES[name](*inputs, output):
            return f"Operator {number}, {name}, is wrong: {fault}."
    return None


def _declared_shape(graph: Any, index: int) -> Shape:
    if index < 0:
        return None
    tensor = graph.Tensors(index)
    if tensor is None:
        return None
    if any(tensor.ShapeSignature(axis) < 0 for axis in range(tensor.ShapeSignatureLength())):
        return None
    return [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
