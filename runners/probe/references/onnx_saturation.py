"""Keeps ONNX Runtime's integer products exact.

On x86 processors without VNNI, its uint8 × int8 kernels add pairs of products in 16 bits, which
saturates: the reference would be wrong, and a correct compiler blamed. Its uint8 × uint8 kernels
are exact, and adding 128 to both the weights and their zero point changes no result.
"""

from __future__ import annotations

from typing import Any

from onnx import TensorProto, helper, shape_inference

from zoowatch_probe.formats.onnx_files import graphs

# The positions of the weights and of their zero point.
_WEIGHTS = {
    "MatMulInteger": (1, 3),
    "ConvInteger": (1, 3),
    "QLinearMatMul": (3, 5),
    "QLinearConv": (3, 5),
}
_OFFSET = helper.make_tensor("offset", TensorProto.INT64, [], [128])


def avoid_saturation(model: Any) -> None:
    if not any(node.op_type in _WEIGHTS for graph in graphs(model.graph) for node in graph.node):
        return
    types = {}
    for graph in graphs(shape_inference.infer_shapes(model).graph):
        types.update({each.name: each.data_type for each in graph.initializer})
        for each in [*graph.input, *graph.value_info, *graph.output]:
            types[each.name] = each.type.tensor_type.elem_type
    for graph in list(graphs(model.graph)):
        for index in reversed(range(len(graph.node))):
            node = graph.node[index]
            weights, zero = _WEIGHTS.get(node.op_type, (0, 0))
            operands = [types.get(name) for name in [*node.input[:1], *node.input[weights:][:1]]]
            if operands == [TensorProto.UINT8, TensorProto.INT8]:
                node.input.extend([""] * (zero + 1 - len(node.input)))
                for position in (weights, zero):
                    name = f"{node.output[0]} unsigned {position}"
                    for added in reversed(_plus_128(node.input[position], name)):
                        graph.node.insert(index, added)
                    node.input[position] = name


def _plus_128(source: str, name: str) -> list[Any]:
    offset, wide, total = (f"{name} {part}" for part in ("offset", "wide", "total"))
    nodes = [helper.make_node("Constant", [], [offset], value=_OFFSET)]
    if source:  # A zero point that is left out is 0.
        nodes.append(helper.make_node("Cast", [source], [wide], to=TensorProto.INT64))
        nodes.append(helper.make_node("Add", [wide, offset], [total]))
    return [
        *nodes,
        helper.make_node("Cast", [total if source else offset], [name], to=TensorProto.UINT8),
    ]
