"""The TFLite part of the smoke suite: Keras networks, converted as float and as full int8."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

_BIASED = {"bias_initializer": "random_normal"}


def _cnn(x: Any) -> Any:
    for _ in range(2):
        x = layers.Conv2D(8, 3, padding="same", activation="relu", **_BIASED)(x)
        x = layers.MaxPooling2D()(x)
    return layers.Dense(10, **_BIASED)(layers.Flatten()(x))


def _residual(x: Any) -> Any:
    for _ in range(2):
        x = layers.Add()([x, layers.Conv2D(8, 3, padding="same", activation="relu", **_BIASED)(x)])
    return x


def _depthwise(x: Any) -> Any:
    for _ in range(2):
        x = layers.DepthwiseConv2D(3, padding="same", activation="relu6", **_BIASED)(x)
        x = layers.Conv2D(8, 1, **_BIASED)(x)
    return x


def generate(folder: Path) -> dict[str, Any]:
    settings = {}
    for kind, network in [("cnn", _cnn), ("residual", _residual), ("depthwise", _depthwise)]:
        for quantized in (False, True):
            name = f"keras_{kind}"
            tags = ["keras", kind]
            if quantized:
                name += "_int8"
                tags.append("quantized")
            (folder / f"{name}.tflite").write_bytes(_convert(name, network, quantized))
            settings[name] = {"tags": tags}
    return settings


def _convert(name: str, network: Any, quantized: bool) -> bytes:
    keras.backend.clear_session()
    keras.utils.set_random_seed(zlib.crc32(name.encode()) % 2**31)
    image = keras.Input((8, 8, 8), batch_size=1, name="image")
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, network(image)))
    if quantized:
        samples = np.random.RandomState(0).standard_normal((16, 1, 8, 8, 8)).astype(np.float32)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())
