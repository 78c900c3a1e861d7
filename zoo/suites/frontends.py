"""The frontends suite: the same networks, with the same weights, in every format."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .graph import Graph
from .twin_networks import NETWORKS, Network

_HERE = Path(__file__).parent


def _in_onnx(name: str, network: Network) -> Any:
    g, is_image = Graph(name), len(network.shape) == 4
    x = g.input("x", network.shape)
    x = g.op("Transpose", x, perm=[0, 3, 1, 2]) if is_image else x
    for layer in network.layers:
        operands = x, g.constant(layer.weights), g.constant(layer.bias)
        y = g.op("Conv", *operands, pads=[1] * 4) if is_image else g.op("Gemm", *operands, transB=1)
        x = g.op("Add", g.op("Relu", y), x) if layer.residual else g.op("Relu", y)
    x = g.op("Transpose", x, perm=[0, 2, 3, 1]) if is_image else x
    return g.model([g.op("ReduceMean", x, keepdims=0) if network.scalar else x])


def _in_keras(network: Network) -> Any:
    x = data = keras.Input(network.shape[1:], network.shape[0], name="x")
    for each in network.layers:
        size, is_image = len(each.bias), each.weights.ndim == 4
        layer = (
            keras.layers.Conv2D(size, 3, padding="same", activation="relu")
            if is_image
            else keras.layers.Dense(size, "relu")
        )
        x = keras.layers.Add()([layer(x), x]) if each.residual else layer(x)
        layer.set_weights([each.weights.transpose((2, 3, 1, 0) if is_image else (1, 0)), each.bias])
    return keras.Model(data, keras.ops.mean(x, axis=(0, 1)) if network.scalar else x)


def generate(folder: Path) -> dict[str, Any]:
    for file in ("twin_networks.py", "twin_torch.py"):
        shutil.copyfile(_HERE / file, folder / file)
    settings: dict[str, Any] = {}
    for kind, network in NETWORKS.items():
        name, model = f"twin_{kind}", _in_keras(network)
        (folder / f"{name}.onnx").write_bytes(_in_onnx(name, network).SerializeToString())
        model.save(folder / f"{name}.keras")
        fixed = [tf.TensorSpec(network.shape, tf.float32, "x")]
        model.export(str(folder / name), verbose=False, input_signature=fixed)
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / name))
        (folder / f"{name}.tflite").write_bytes(converter.convert())
        np.save(
            folder / f"{name}.npy",
            np.random.RandomState(0).standard_normal(network.shape).astype("float32"),
        )
        interpreter = tf.lite.Interpreter(str(folder / f"{name}.tflite"))
        forms = {
            "onnx": ({"path": f"{name}.onnx"}, "x"),
            "tflite": ({"path": f"{name}.tflite"}, interpreter.get_input_details()[0]["name"]),
            "keras": ({"path": f"{name}.keras"}, "x"),
            "saved_model": ({"path": name}, "x"),
            "torch": ({"builder": f"twin_torch.py:{kind}"}, "input0"),
        }
        for form, (entry, fed) in forms.items():
            common = {"network": name, "inputs": {fed: f"{name}.npy"}, "tags": [form]}
            settings[f"{name}_{form}"] = {**entry, **common}
    settings["twin_quantized_torch"] = {
        "builder": "twin_torch.py:quantized",
        "tags": ["torch", "quantized"],
    }
    return settings
