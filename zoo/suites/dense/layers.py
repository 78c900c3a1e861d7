"""One dense layer in each format, with any shapes, right or wrong.

Each writer saves a layer at `place` plus its format's suffix, and returns the name that it used.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from onnx import TensorProto, helper, numpy_helper
from tensorflow.core.protobuf import saved_model_pb2

from ..graph import IR_VERSION, OPSET
from ..tflite_graph import TfliteGraph


class Dense(NamedTuple):
    data: tuple[int, ...] = (1, 8)
    weights: tuple[int, ...] = (3, 8)
    bias: tuple[int, ...] = (3,)
    output: tuple[int, ...] = (1, 3)
    operator: str | None = None  # in place of the format's own


def _values(shape: tuple[int, ...]) -> Any:
    return np.random.RandomState(len(shape)).standard_normal(shape).astype(np.float32)


def write_tflite(layer: Dense, place: Path) -> str:
    g = TfliteGraph()
    data = g.tensor(layer.data)
    operands = [data, g.constant(_values(layer.weights)), g.constant(_values(layer.bias))]
    output = g.tensor(layer.output)
    if layer.operator:
        g.apply(layer.operator, operands, output)
    else:
        g.apply("FULLY_CONNECTED", operands, output, "FullyConnectedOptions")
    place.with_suffix(".tflite").write_bytes(g.content([data], [output]))
    return f"{place.name}.tflite"


def write_onnx(layer: Dense, place: Path) -> str:
    opsets = [helper.make_opsetid("", OPSET)]
    if layer.operator:
        node = helper.make_node(layer.operator, ["x", "w", "b"], ["y"], "dense", domain="made.up")
        opsets.append(helper.make_opsetid("made.up", 1))
    else:
        node = helper.make_node("Gemm", ["x", "w", "b"], ["y"], "dense", transB=1)
    graph = helper.make_graph(
        nodes=[node],
        name="dense",
        inputs=[helper.make_tensor_value_info("x", TensorProto.FLOAT, layer.data)],
        outputs=[helper.make_tensor_value_info("y", TensorProto.FLOAT, layer.output)],
        initializer=[
            numpy_helper.from_array(_values(layer.weights), "w"),
            numpy_helper.from_array(_values(layer.bias), "b"),
        ],
    )
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    place.with_suffix(".onnx").write_bytes(model.SerializeToString())
    return f"{place.name}.onnx"


def write_saved_model(layer: Dense, place: Path) -> str:
    """Builds `layer` with unknown shapes and then fills them in, as TensorFlow refuses bad ones."""
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        x, w, b = (v1.placeholder(tf.float32, None, name) for name in "xwb")
        y = tf.nn.bias_add(tf.raw_ops.MatMul(a=x, b=w, transpose_b=True, name="dense"), b, name="y")
    saved = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add(graph_def=graph.as_graph_def())
    meta.meta_info_def.tags.append("serve")
    nodes = {node.name: node for node in meta.graph_def.node}
    nodes["x"].attr["shape"].shape.CopyFrom(tf.TensorShape(layer.data).as_proto())
    nodes["dense"].op = layer.operator or "MatMul"
    for name, shape in [("w", layer.weights), ("b", layer.bias)]:
        nodes[name].op = "Const"
        del nodes[name].attr["shape"]
        nodes[name].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(_values(shape)))
    signature = meta.signature_def["serving_default"]
    for info, tensor, shape in [
        (signature.inputs["x"], x, layer.data),
        (signature.outputs["y"], y, layer.output),
    ]:
        info.name = tensor.name
        info.dtype = tf.float32.as_datatype_enum
        info.tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    place.mkdir()
    (place / "saved_model.pb").write_bytes(saved.SerializeToString(deterministic=True))
    return place.name


WRITERS = {"onnx": write_onnx, "tflite": write_tflite, "saved_model": write_saved_model}
