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


def _convolution(filters_axis: int) -> Callable[..., str | None]:
    def check(data: Shape, weights: Shape, bias: Shape, output: Shape) -> str | None:
        if not weights or len(weights) != 4:
            return (
                weights and f"its weights have the shape {weights}, and must have four axes"
            ) or None
        filters = weights[filters_axis]
        # A grouped convolution reads a part of the channels; a depthwise one multiplies them.
        whole, part = (
            (filters, data and data[-1]) if filters_axis else (data and data[-1], weights[3])
        )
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
    if any(a != b and 1 not in (a, b) for a, b in zip(left[::-1], right[::-1])):
        return f"its inputs {left} and {right} do not broadcast"
    return None


def _reshape(data: Shape, _: Shape, __: Shape, output: Shape) -> str | None:
    if data and output and np.prod(data) != np.prod(output):
        return f"its input {data} and its output {output} differ in size"
    return None


_RULES = {
    "FULLY_CONNECTED": _fully_connected,
    "CONV_2D": _convolution(0),
    "DEPTHWISE_CONV_2D": _convolution(3),
    "RESHAPE": _reshape,
    **dict.fromkeys(["ADD", "SUB", "MUL", "DIV"], _elementwise),
}


def shape_fault(graph: Any, operators: list[tuple[str, Any]]) -> str | None:
    def declared(index: int) -> Shape:
        tensor = graph.Tensors(index) if index >= 0 else None
        if tensor is None or any(
            tensor.ShapeSignature(i) < 0 for i in range(tensor.ShapeSignatureLength())
        ):
            return None
        return [tensor.Shape(i) for i in range(tensor.ShapeLength())]

    for number, (name, operator) in enumerate(operators):
        if name in _RULES and operator.OutputsLength():
            inputs = [operator.Inputs(i) for i in range(operator.InputsLength())]
            indices = [*[*inputs, -1, -1, -1][:3], operator.Outputs(0)]
            if fault := _RULES[name](*map(declared, indices)):
                return f"Operator {number}, {name}, is wrong: {fault}."
    return None
