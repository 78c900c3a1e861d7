"""ONNX models in float32, in float16 and as QDQ, as ONNX Runtime's own tools make those."""

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from zoowatch.zoo.suites.graph import Graph


def matmul(g):
    return g.op("MatMul", g.input("x", [16, 1024]), g.weights(1024, 64, fan_in=1024))


def conv(g):
    return g.conv(g.input("x", [1, 128, 12, 12]), 128, 16)


def cnn(g):
    x = g.input("x", [1, 3, 16, 16])
    for channels, filters in [(3, 32), (32, 64), (64, 128)]:
        x = g.op("Relu", g.conv(x, channels, filters))
    return g.conv(x, 128, 16)


def transformer(g):
    x = g.input("x", [32, 64])
    for _ in range(2):
        normed = g.op("LayerNormalization", x, g.constant(np.ones(64)))
        query, key, value = (g.dense(normed, 64, 64) for _ in range(3))
        scores = g.op("Mul", g.op("MatMul", query, g.op("Transpose", key)), g.constant(0.125))
        x = g.op("Add", x, g.dense(g.op("MatMul", g.op("Softmax", scores), value), 64, 64))
        normed = g.op("LayerNormalization", x, g.constant(np.ones(64)))
        x = g.op("Add", x, g.dense(g.op("Relu", g.dense(normed, 64, 256)), 256, 64))
    return g.dense(x, 64, 100)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, model):
        shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
        draws = np.random.RandomState(0).standard_normal([4, *shape]).astype("float32")
        self.feeds = iter({"x": x} for x in draws)

    def get_next(self):
        return next(self.feeds, None)


def write(folder, builds=(matmul, conv, cnn, transformer)):
    folder.mkdir()
    for build in builds:
        graph = Graph(build.__name__)
        model = graph.model([build(graph)])
        model.opset_import[0].version = 19  # The first whose QDQ onnx's evaluator has.
        model.ir_version = 9
        stem = folder / f"onnx_{build.__name__}"
        onnx.save(model, f"{stem}_float32.onnx")
        quantization.quantize_static(
            f"{stem}_float32.onnx",
            f"{stem}_qdq.onnx",
            Calibration(model),
            op_types_to_quantize=["Conv", "MatMul"],
        )
        onnx.save(convert_float_to_float16(model), f"{stem}_float16.onnx")
