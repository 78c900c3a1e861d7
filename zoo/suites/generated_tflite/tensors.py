"""A tensor of a sketch, and what one operator makes of such tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ..generated.values import Array
from ..tflite_graph import ABSENT, TfliteGraph
from .builtins import add_operator, interpreted
from .quantization import Quantization


@dataclass
class Tensor:
    index: int  # in its graph
    value: Array  # for the model's inputs; if it is quantized, the real numbers that it stands for
    dtype: str
    quantization: Quantization | None = None
    is_constant: bool = False
    is_variable: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def stored(self) -> Array:
        """The values as the interpreter holds them."""
        if self.quantization:
            return self.quantization.codes(self.value)
        return self.value


def indices_of(tensors: Sequence[Tensor | None]) -> list[int]:
    return [tensor.index if tensor else ABSENT for tensor in tensors]


def unquantized_results(
    operator: str, inputs: Sequence[Tensor | None], dtypes: Sequence[str], fields: dict[str, Any]
) -> list[Array]:
    """Returns the outputs, of `dtypes`, that `operator` gives for the real values of `inputs`.

    The interpreter works out their shapes. `fields` are the operator's options.
    """
    graph = TfliteGraph()
    operands = []
    fed = {}
    for tensor in inputs:
        if tensor is None:
            operands.append(ABSENT)
        elif tensor.is_constant:
            operands.append(graph.constant(tensor.value))
        else:
            dtype = tensor.value.dtype.name
            operands.append(graph.tensor(tensor.shape, dtype, isVariable=tensor.is_variable))
            fed[operands[-1]] = tensor.value
    outputs = [graph.tensor((), dtype) for dtype in dtypes]
    add_operator(graph, operator, operands, outputs, fields)
    results = interpreted(graph.content(list(fed), outputs), list(fed.values()))
    return list(map(np.asarray, results))
