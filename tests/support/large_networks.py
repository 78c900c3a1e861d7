"""Networks of over 100 nodes, each with one real failure of TVM deep inside."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tests.support import models
from zoowatch.zoo.suites.qdq_networks import _conv, _image, _qdq


def _filler(g, x, blocks, quantize=lambda g, x: x):
    for index in range(blocks):
        side = g.op(["Tanh", "Sigmoid", "Relu"][index % 3], x)
        side = quantize(g, g.op("Mul", side, g.weights(1, 8, 1, 1)))
        x = quantize(g, g.op("Add", x, side))
    return x


def shared_composites(g):
    """0.25 merges two composites that differ in their constants alone."""
    x = _filler(g, _image(g), 8, _qdq)
    x = _qdq(g, _conv(g, _qdq(g, _conv(g, x))))
    return [_filler(g, x, 5, _qdq)]


def _inside(g, middle):
    return [_filler(g, middle(g, _filler(g, g.input("image", [1, 8, 8, 8]), 21)), 12)]


def _negative_infinity(g, x):
    found = g.op("IsInf", g.op("Log", g.op("Relu", x)), detect_negative=0)
    return g.op("Cast", found, to=TensorProto.FLOAT)


def _integer_exponent(g, x):
    return g.op("Pow", x, g.constant([2], "int64"))


def _integer_power(g, x):
    power = g.op("Pow", g.op("Cast", x, to=TensorProto.INT32), g.constant([2], "int32"))
    return g.op("Cast", power, to=TensorProto.FLOAT)


def _pooling_indices(g, x):
    _, indices = g.many("MaxPool", 2, x, kernel_shape=[3, 3], pads=[1] * 4)
    return g.op("Cast", indices, to=TensorProto.FLOAT)


# 0.27 raises on each of these, with a signature of its own.
FAULTY_LAYERS = {
    "integer_exponent": _integer_exponent,
    "integer_power": _integer_power,
    "pooling_indices": _pooling_indices,
}


def ignored_attribute(g):
    return _inside(g, _negative_infinity)


def integer_exponent(g):
    return _inside(g, _integer_exponent)


def integer_power(g):
    return _inside(g, _integer_power)


def pooling_indices(g):
    return _inside(g, _pooling_indices)


def save(folder, build):
    return models.save(folder / f"{build.__name__}.onnx", build)


def save_resnet50(folder):
    """The one that ships with onnx, with seeded weights in place of its constant ones."""
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, random = model.graph, np.random.default_rng(0)
    given = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in [each for each in graph.node if each.op_type == "ConstantOfShape"]:
        shape = given[node.input[0]]
        low = -1 if len(shape) > 1 else 0.5  # Among the vectors are variances.
        weights = random.uniform(low, 1, shape) / np.sqrt(shape[1:].prod())
        graph.initializer.append(numpy_helper.from_array(weights.astype("float32"), node.output[0]))
        graph.node.remove(node)
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, folder / "resnet50.onnx")
    return folder / "resnet50.onnx"
