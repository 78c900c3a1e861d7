"""Keeps ONNX Runtime's integer products exact.

On x86 processors without VNNI, its uint8 × int8 kernels add pairs of products in 16 bits, which
saturates: the reference would be wrong, and a correct compiler blamed. Its uint8 × uint8 kernels
are exact, and adding 128 to both the weights and their zero point changes no result.
"""

from __future__ import annotations

from typing import Any

from onnx import TensorProto, helper, shape_inference

from zoowatch_probe.formats.onnx_files import declared_types, graphs

# The positions of the weights and of their zero point.
_WEIGHTS = {
    "MatMulInteger": (1, 3),
    "ConvInteger": (1, 3),
    "QLinearMatMul": (3, 5),
    "QLinearConv": (3, 5),
}
_OFFSET = helper.make_tensor("offset", TensorProto.INT64, [], [128])


def avoid_saturation(model: Any) -> None:
    """Make the int8 weights of `model` unsigned, wherever they multiply uint8 values."""
    if not _has_integer_products(model):
        return
    types = declared_types(shape_inference.infer_shapes(model))
    for graph in list(graphs(model.graph)):
        for index in reversed(range(len(graph.node))):
            if _can_saturate(graph.node[index], types):
                _make_unsigned(graph, index)


def _has_integer_products(model: Any) -> bool:
    for graph in graphs(model.graph):
        if any(node.op_type in _WEIGHTS for node in graph.node):
            return True
    return False


def _can_saturate(node: Any, types: dict[str, int]) -> bool:
    if node.op_type not in _WEIGHTS:
        return False
    weights, _ = _WEIGHTS[node.op_type]
    return (
        len(node.input) > weights
        and types.get(node.input[0]) == TensorProto.UINT8
        and types.get(node.input[weights]) == TensorProto.INT8
    )


def _make_unsigned(graph: Any, index: int) -> None:
    """Add 128 to the weights and the zero point of node number `index` of `graph`."""
    node = graph.node[index]
    weights, zero_point = _WEIGHTS[node.op_type]
    node.input.extend([""] * (zero_point + 1 - len(node.input)))
    for position in (weights, zero_point):
        name = f"{node.output[0]} unsigned {position}"
        for added in reversed(_plus_128(node.input[position], name)):
            graph.node.insert(index, added)
        node.input[position] = name


def _plus_128(source: str, name: str) -> list[Any]:
    """Return nodes that compute `source` + 128 as a uint8 called `name`."""
    offset = f"{name} offset"
    constant = helper.make_node("Constant", [], [offset], value=_OFFSET)
    if not source:  # A zero point that is left out is 0.
        return [constant, helper.make_node("Cast", [offset], [name], to=TensorProto.UINT8)]
    wide = f"{name} wide"
    total = f"{name} total"
    return [
        constant,
        helper.make_node("Cast", [source], [wide], to=TensorProto.INT64),
        helper.make_node("Add", [wide, offset], [total]),
        helper.make_node("Cast", [total], [name], to=TensorProto.UINT8),
    ]
