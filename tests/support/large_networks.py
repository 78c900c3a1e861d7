"""Networks of over 100 nodes, each with one real failure of TVM deep inside."""

from onnx import TensorProto

from runners.probe.generators.qdq_networks import _conv, _image, _qdq
from tests.support import models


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
    return [_filler(g, middle(_filler(g, g.input("image", [1, 8, 8, 8]), 21)), 12)]


def ignored_attribute(g):
    def middle(x):
        found = g.op("IsInf", g.op("Log", g.op("Relu", x)), detect_negative=0)
        return g.op("Cast", found, to=TensorProto.FLOAT)

    return _inside(g, middle)


def integer_exponent(g):
    return _inside(g, lambda x: g.op("Pow", x, g.constant([2], "int64")))


def integer_power(g):
    def middle(x):
        power = g.op("Pow", g.op("Cast", x, to=TensorProto.INT32), g.constant([2], "int32"))
        return g.op("Cast", power, to=TensorProto.FLOAT)

    return _inside(g, middle)


def pooling_indices(g):
    def middle(x):
        _, indices = g.many("MaxPool", 2, x, kernel_shape=[3, 3], pads=[1] * 4)
        return g.op("Cast", indices, to=TensorProto.FLOAT)

    return _inside(g, middle)


def save(folder, build):
    return models.save(folder / f"{build.__name__}.onnx", build)
