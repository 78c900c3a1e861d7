"""Small model files for tests."""

import onnx
from onnx import helper, numpy_helper

from zoowatch.zoo.suites.graph import Graph


def save(path, build=None, name=None, **options):
    """`build` takes a Graph and returns its outputs. The name seeds the weights."""
    graph = Graph(name or "net")
    model = graph.model((build or two_layers)(graph))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save_model(model, path, format="protobuf", **options)
    return path


def two_layers(g):
    return [g.dense(g.op("Relu", g.dense(g.input("x", [2, 16]), 16, 16)), 16, 16)]


def save_with_external_data(path):
    return save(path, save_as_external_data=True, location="weights.bin", size_threshold=0)


def save_data_set(folder, number, inputs, outputs):
    data = folder / f"test_data_set_{number}"
    data.mkdir(parents=True)
    for role, arrays in [("input", inputs), ("output", outputs)]:
        for index, array in enumerate(arrays):
            content = numpy_helper.from_array(array).SerializeToString()
            (data / f"{role}_{index}.pb").write_bytes(content)


def run(model, inputs):
    import onnxruntime  # Only once its telemetry is off.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in model.graph.output]
    return dict(zip(names, session.run(None, inputs), strict=True))


def all_values(model, inputs):
    opened = onnx.ModelProto.FromString(model.SerializeToString())
    del opened.graph.output[:]
    names = [name for node in model.graph.node for name in node.output]
    opened.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return inputs | run(opened, inputs)


LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9000\n"
