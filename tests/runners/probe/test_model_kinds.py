"""Kernels of TIR, ONNX in other encodings, and files that only the build can read."""

import json

import h5py
import numpy as np
import onnx
import pytest

from tests.support import models

pytestmark = pytest.mark.probe

KERNELS = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def add_one(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
        for i in range(4):
            B[i] = A[i] + T.float32(1)

    @T.prim_func(s_tir=True)
    def axpy(alpha: T.float32, x: T.handle, y: T.handle, n: T.int32):
        X = T.match_buffer(x, (n,), "float32")
        Y = T.match_buffer(y, (n,), "float32")
        for i in range(n):
            Y[i] = Y[i] + alpha * X[i]

    @T.prim_func(s_tir=True)
    def sums(b: T.handle, a: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        B = T.match_buffer(b, (n * 2,), "float32")
        for i, k in T.grid(n * 2, n):
            with T.sblock("B"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    B[vi] = T.float32(0)
                B[vi] = B[vi] + A[vk]

    @T.prim_func(s_tir=True)
    def asserts(A: T.Buffer((4,), "float32")):
        assert A[0] > 100.0, "too small"

    @T.prim_func(s_tir=True)
    def opaque(pointer: T.handle):
        T.evaluate(0)

    @R.function
    def double(x: R.Tensor((4,), "float32")):
        return R.add(x, x)
"""
KERNELS_CONFIG = """
models."tir@add_one" = {inputs.A = "x.npy", outputs = ["x.npy"]}
models."tir@axpy" = {inputs = {alpha = "two.npy", X = "x.npy", Y = "x.npy"}, outputs = ["3x.npy"]}
models."tir@sums" = {inputs.A = "x.npy", outputs = ["sums.npy"]}
models."tir@double" = {inputs.x = "x.npy", outputs = ["3x.npy"]}
"""


def test_each_function_of_tir_runs_with_its_scalars_sizes_and_output_buffers(project):
    project.write("tir.relax", KERNELS)
    project.write("zoowatch.toml", KERNELS_CONFIG)
    x = [1, 2, 3, 4]
    for name, values in {"x": x, "two": 2, "3x": [3, 6, 9, 12], "sums": [10] * 8}.items():
        np.save(project.folder / f"{name}.npy", np.float32(values))
    results = project.run("tir.relax", "--build", "tvm@installed")
    assert {name: result["outcome"] for name, result in results.items()} == {
        "tir@add_one": "mismatch",
        "tir@axpy": "pass",
        "tir@sums": "pass",
        "tir@asserts": "error",
        "tir@opaque": "skipped",
        "tir@double": "mismatch",
    }
    assert "is 8 and should be 12" in results["tir@double"]["message"]
    assert "is 2 and should be 1" in results["tir@add_one"]["message"]
    assert results["tir@axpy"]["message"] is results["tir@sums"]["message"] is None


def test_onnx_as_text_and_in_onnx_runtimes_format_is_compared_like_any(project):
    import onnxruntime  # Only once its telemetry is off.

    path = models.save(project.folder / "net.onnx")
    folder = project.folder / "forms"
    project.write("forms/config.json", '{"graph": {}}')
    project.write("forms/caffe.prototxt", 'layer { type: "ReLU" }')
    project.write("forms/typo.onnxtxt", "<ir_version: 8>\ng (float x) => (float y) { y = Relu(x }")
    for name in ("text.onnxtxt", "json.json", "proto.txtpb"):
        onnx.save(onnx.load(path), folder / name)
        (folder / name).write_text((folder / name).read_text(), "utf-8-sig", newline="\r\n")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "flat.ort")
    onnxruntime.InferenceSession(path, options)
    (folder / "cut.ort").write_bytes((folder / "flat.ort").read_bytes()[:600])

    results = project.run("forms", "--build", "onnxruntime@installed")
    typo, cut = results.pop("typo"), results.pop("cut")
    assert typo["outcome"] == cut["outcome"] == "invalid"
    assert "line: 2" in typo["message"] and "truncated" in cut["message"]
    assert {name: (r["outcome"], r["message"]) for name, r in results.items()} == dict.fromkeys(
        ["flat", "json", "proto", "text"], ("pass", None)
    )


# A build whose Keras has a layer that ours lacks, as Keras 2 has TFOpLambda.
FORK = """
import keras
from zoowatch_probe.adapters.tensorflow.adapter import TensorFlowAdapter


class Twice(keras.Layer):
    def call(self, x):
        return x + x


keras.utils.get_custom_objects()["Twice"] = Twice


class Fork(TensorFlowAdapter):
    module = "tensorflow"
"""


def save_h5(path, layer):
    layers = [
        {"class_name": "InputLayer", "config": {"batch_shape": [None, 4]}},
        {"class_name": layer, "config": {"name": "only"}},
    ]
    with h5py.File(path, "w") as file:
        config = {"class_name": "Sequential", "config": {"name": "net", "layers": layers}}
        file.attrs["model_config"] = json.dumps(config)
        file.create_group("model_weights").attrs["layer_names"] = []


def test_a_keras_file_that_only_the_build_reads_is_run_and_not_invalid(project):
    project.write("fork.py", FORK)
    project.write("zoowatch.toml", 'compilers.fork.runner = "fork.py:Fork"')
    save_h5(project.folder / "known.h5", "Twice")
    save_h5(project.folder / "unknown.h5", "Thrice")
    (project.folder / "cut.h5").write_bytes((project.folder / "known.h5").read_bytes()[:1000])
    results = project.run("known.h5", "unknown.h5", "cut.h5", "--build", "fork@installed")
    assert {name: result["outcome"] for name, result in results.items()} == {
        "known": "pass",
        "unknown": "skipped",
        "cut": "invalid",
    }
    assert "compared only with this build's unoptimised run" in results["known"]["message"]
