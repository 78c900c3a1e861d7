"""The frontends suite: the same networks, with the same weights, in every format."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .graph import Graph
from .model_sources import copy_source
from .model_sources.twin_networks import NETWORKS, Network
from .stable_files import stabilize_keras, stabilize_saved_model


def _in_onnx(name: str, network: Network) -> Any:
    g = Graph(name)
    is_image = len(network.shape) == 4
    x = g.input("x", network.shape)
    if is_image:
        x = g.op("Transpose", x, perm=[0, 3, 1, 2])
    for layer in network.layers:
        weights = g.constant(layer.weights)
        bias = g.constant(layer.bias)
        if is_image:
            y = g.op("Conv", x, weights, bias, pads=[1] * 4)
        else:
            y = g.op("Gemm", x, weights, bias, transB=1)
        y = g.op("Relu", y)
        if layer.residual:
            y = g.op("Add", y, x)
        x = y
    if is_image:
        x = g.op("Transpose", x, perm=[0, 2, 3, 1])
    if network.scalar:
        x = g.op("ReduceMean", x, keepdims=0)
    return g.model([x])


def _in_keras(network: Network) -> Any:
    data = keras.Input(network.shape[1:], batch_size=network.shape[0], name="x")
    x = data
    for layer in network.layers:
        units = len(layer.bias)
        if layer.weights.ndim == 4:
            keras_layer = keras.layers.Conv2D(units, 3, padding="same", activation="relu")
            weights = layer.weights.transpose(2, 3, 1, 0)
        else:
            keras_layer = keras.layers.Dense(units, "relu")
            weights = layer.weights.transpose(1, 0)
        y = keras_layer(x)
        keras_layer.set_weights([weights, layer.bias])
        if layer.residual:
            y = keras.layers.Add()([y, x])
        x = y
    if network.scalar:
        x = keras.ops.mean(x, axis=(0, 1))
    return keras.Model(data, x)


def _in_tflite(model: Any, signature: list[Any]) -> Any:
    with tempfile.TemporaryDirectory() as exported:
        model.export(exported, verbose=False, input_signature=signature)
        return tf.lite.TFLiteConverter.from_saved_model(exported).convert()


def _write_saved_model(model: Any, signature: list[Any], place: Path) -> None:
    """Saves `model` without Keras's `export`, which lists the variables in no fixed order."""
    holder = tf.Module()
    holder.weights = [variable.value for variable in model.variables]
    serve = tf.function(lambda x: model(x), input_signature=signature, autograph=False)
    tf.saved_model.save(holder, str(place), signatures=serve)
    stabilize_saved_model(place)


def _write_files(folder: Path, name: str, network: Network) -> None:
    """Writes `network` as ONNX, Keras, SavedModel and TFLite, and one input for them all."""
    (folder / f"{name}.onnx").write_bytes(_in_onnx(name, network).SerializeToString())
    model = _in_keras(network)
    model.save(folder / f"{name}.keras")
    stabilize_keras(folder / f"{name}.keras")
    signature = [tf.TensorSpec(network.shape, tf.float32, "x")]
    (folder / f"{name}.tflite").write_bytes(_in_tflite(model, signature))
    _write_saved_model(model, signature, folder / name)
    data = np.random.RandomState(0).standard_normal(network.shape).astype("float32")
    np.save(folder / f"{name}.npy", data)


def generate(folder: Path) -> dict[str, Any]:
    copy_source("twin_networks.py", folder)
    copy_source("twin_torch.py", folder)
    settings: dict[str, Any] = {}
    for kind, network in NETWORKS.items():
        name = f"twin_{kind}"
        _write_files(folder, name, network)
        interpreter = tf.lite.Interpreter(str(folder / f"{name}.tflite"))
        forms = {
            "onnx": ({"path": f"{name}.onnx"}, "x"),
            "tflite": ({"path": f"{name}.tflite"}, interpreter.get_input_details()[0]["name"]),
            "keras": ({"path": f"{name}.keras"}, "x"),
            "saved_model": ({"path": name}, "x"),
            "torch": ({"builder": f"twin_torch.py:{kind}"}, "input0"),
        }
        for form, (source, input_name) in forms.items():
            settings[f"{name}_{form}"] = {
                **source,
                "network": name,
                "inputs": {input_name: f"{name}.npy"},
                "tags": [form],
            }
    settings["twin_quantized_torch"] = {
        "builder": "twin_torch.py:quantized",
        "tags": ["torch", "quantized"],
    }
    return settings
