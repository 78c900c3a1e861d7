"""Builds small ONNX graphs with seeded weights."""

from __future__ import annotations

import zlib
from typing import Any, Sequence

import numpy as np
from onnx import helper, numpy_helper, shape_inference

OPSET = 17
IR_VERSION = 8  # Old enough for the onnx of any TVM that we test.


class Graph:
    """A graph under construction, whose weights are seeded by its name.

    Tensors are their names. Each method that adds nodes returns the name of its output.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.random = np.random.RandomState(zlib.crc32(name.encode()))
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []

    def input(self, name: str, shape: Sequence[int | str], dtype: str = "float32") -> str:
        self.inputs.append(_value_info(name, shape, dtype))
        return name

    def constant(self, value: Any, dtype: str = "float32") -> str:
        name = f"{self.name}_c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), name))
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, "int64")

    def draw(self, *shape: int, fan_in: int = 4) -> Any:
        """Draws weights, scaled so that values neither die out nor blow up from layer to layer."""
        return self.random.standard_normal(shape) / np.sqrt(fan_in)

    def weights(self, *shape: int, fan_in: int = 4) -> str:
        return self.constant(self.draw(*shape, fan_in=fan_in))

    def many(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs, and returns their names."""
        name = f"{self.name}_{operator.lower()}{len(self.nodes)}"
        outputs = [f"{name}_out{i}" for i in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
        return outputs

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.many(operator, 1, *inputs, **attributes)[0]

    def conv(
        self, x: str, channels: int, filters: int, size: int = 3, group: int = 1, **more: Any
    ) -> str:
        depth = channels // group
        kernel = self.weights(filters, depth, size, size, fan_in=depth * size * size)
        pads = [size // 2] * 4
        return self.op("Conv", x, kernel, self.weights(filters), pads=pads, group=group, **more)

    def dense(self, x: str, width: int, units: int) -> str:
        product = self.op("MatMul", x, self.weights(width, units, fan_in=width))
        return self.op("Add", product, self.weights(units))

    def branch(self, output: str, shape: Sequence[int]) -> Any:
        """Returns this graph as a branch of an If, whose float `output` has `shape`."""
        outputs = [_value_info(output, shape, "float32")]
        return helper.make_graph(self.nodes, self.name, self.inputs, outputs, self.constants)

    def model(self, outputs: Sequence[str]) -> Any:
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, self.name, self.inputs, declared, self.constants)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        model = shape_inference.infer_shapes(model, data_prop=True)
        del model.graph.value_info[:]
        return model


def _value_info(name: str, shape: Sequence[int | str], dtype: str) -> Any:
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, code, shape)
