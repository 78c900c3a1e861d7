"""The ways in which a file may hold a model's constants, other than as bytes inside it."""

from __future__ import annotations

import hashlib
from typing import Any

from onnx import TensorProto, external_data_helper, helper, numpy_helper

from zoowatch_probe.formats.onnx_files import graphs

_ALIGNMENT = 64


def _tensors(model: Any) -> list[Any]:
    """Lists the initializers and the Constant nodes' tensors of `model` that hold raw bytes."""
    tensors = []
    for graph in graphs(model.graph):
        tensors.extend(graph.initializer)
        for node in graph.node:
            if node.op_type == "Constant":
                tensors.append(node.attribute[0].t)
    return [tensor for tensor in tensors if tensor.raw_data]


def move_to_typed_fields(model: Any) -> bool:
    """Puts the constants of `model` in fields such as `int32_data`. Says whether it has any."""
    tensors = _tensors(model)
    for tensor in tensors:
        values = numpy_helper.to_array(tensor)
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, values.shape, values))
    return bool(tensors)


def move_to_file(model: Any) -> dict[str, bytes]:
    """Makes the constants of `model` external data. Returns their file by its path, if any.

    Short lists of int64 stay, as shape inference must be able to read sizes and axes.
    """
    content = b""
    offsets = []
    for tensor in _tensors(model):
        if tensor.data_type != TensorProto.INT64 or len(tensor.dims) > 1:
            content += bytes(-len(content) % _ALIGNMENT)
            offsets.append((tensor, len(content)))
            content += tensor.raw_data
    if not content:
        return {}
    path = f"weights/{hashlib.sha256(content).hexdigest()[:16]}.data"
    for tensor, offset in offsets:
        external_data_helper.set_external_data(tensor, path, offset, len(tensor.raw_data))
        tensor.ClearField("raw_data")
    return {path: content}
