"""Small networks from TensorFlow's own converter, with each of its kinds of quantization.

These have what the converter really writes: its operator versions, its scales, its names, and the
QUANTIZE and DEQUANTIZE that it puts around an operator with no quantized kernel.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from ..generated.values import Array, spread
from ..parts import may_start_with
from .quantization import Quantization
from .writing import PREFIX, Generated, name_of, write

_IMAGE = (1, 6, 6, 4)
_MODES = ("float32", "int8", "uint8_ends", "float_ends", "int16", "hybrid", "float16")
# These would add little to the other networks. The converter leaves small weights as they are.
_CLASSIFIERS_MODES = ("uint8_ends", "hybrid")


class _Layers:
    """Layers with seeded weights, which differ from call to call."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._count = 0

    def weights(self, *shape: int) -> Array:
        self._count += 1
        limit = 2 / math.sqrt(math.prod(shape[:-1]))
        return spread(self._seed, f"weights{self._count}", shape, "float32", -limit, limit)

    def conv(self, x: Any, filters: int, size: int, **options: Any) -> Any:
        kernel = self.weights(size, size, x.shape[3], filters)
        return tf.nn.conv2d(x, kernel, 1, "SAME", **options) + self.weights(filters)

    def dense(self, x: Any, units: int) -> Any:
        return tf.matmul(x, self.weights(x.shape[-1], units)) + self.weights(units)


def _residual(layers: _Layers, x: Any) -> Any:
    for _ in range(2):
        x = tf.nn.relu(x + layers.conv(tf.nn.relu(layers.conv(x, 4, 3)), 4, 1))
    return x


def _mobile(layers: _Layers, x: Any) -> Any:
    wide = tf.nn.relu6(layers.conv(x, 8, 1))
    wide = tf.nn.depthwise_conv2d(wide, layers.weights(3, 3, 8, 1), [1, 1, 1, 1], "SAME")
    wide = wide * tf.nn.relu6(wide + 3) * (1 / 6)
    gate = tf.sigmoid(layers.conv(tf.reduce_mean(wide, [1, 2], keepdims=True), 8, 1))
    return x + layers.conv(wide * gate, 4, 1)


def _classifier(layers: _Layers, x: Any) -> Any:
    """Its first product is large enough for the converter to quantize its weights alone."""
    rows = tf.reshape(tf.nn.relu(layers.conv(x, 8, 3)), [6, 48])
    return tf.nn.softmax(layers.dense(tf.nn.relu(layers.dense(rows, 24)), 5))


def _pooled(layers: _Layers, x: Any) -> Any:
    x = tf.nn.max_pool2d(
        tf.pad(layers.conv(x, 4, 3), [[0, 0], [1, 1], [1, 1], [0, 0]]), 2, 2, "SAME"
    )
    return tf.nn.avg_pool2d(x, 3, 1, "SAME")


def _decoder(layers: _Layers, x: Any) -> Any:
    learned = tf.nn.conv2d_transpose(x, layers.weights(2, 2, 3, 4), [1, 12, 12, 3], 2)
    resized = tf.image.resize(tf.nn.leaky_relu(layers.conv(x, 2, 3, dilations=2)), [12, 12])
    return tf.tanh(layers.conv(tf.concat([learned, resized], 3), 3, 1))


def _float_island(layers: _Layers, x: Any) -> Any:
    return layers.conv(tf.sin(layers.conv(x, 4, 1)), 4, 3)


_NETWORKS = (_residual, _mobile, _classifier, _pooled, _decoder, _float_island)


def _convert(network: Callable[[_Layers, Any], Any], mode: str, seed: int) -> bytes:
    signature = [tf.TensorSpec(_IMAGE, tf.float32, "x")]
    function = tf.function(lambda x: network(_Layers(seed), x), signature, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    if mode != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode not in ("float32", "hybrid", "float16"):
        converter.representative_dataset = lambda: ([_image(seed, number)] for number in range(4))
    if mode == "int16":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            tf.lite.OpsSet.TFLITE_BUILTINS,
        ]
    ends = {"int8": tf.int8, "uint8_ends": tf.uint8, "int16": tf.int16}.get(mode, tf.float32)
    converter.inference_input_type = converter.inference_output_type = ends
    return bytes(converter.convert())


def _image(seed: int, number: int) -> Array:
    return spread(seed, f"image{number}", _IMAGE, "float32", -3, 4)


def _inputs_of(content: bytes, seed: int) -> dict[str, Array]:
    (details,) = tf.lite.Interpreter(model_content=content).get_input_details()
    image = _image(seed, 0)
    scale, zero = details["quantization"]
    if scale:
        image = Quantization(np.dtype(details["dtype"]).name, (scale,), zero).codes(image)
    return {details["name"]: image}


def generate(folder: Path, seed: int = 0, prefix: str = "") -> dict[str, Any]:
    models = []
    for network in _NETWORKS:
        template = f"converted{network.__name__}"
        for mode in _MODES:
            if not may_start_with(f"{PREFIX}{template}-{mode}", prefix):
                continue
            if mode in _CLASSIFIERS_MODES and network is not _classifier:
                continue
            content = _convert(network, mode, seed)
            tags = ["converted"] if mode in ("float32", "float16") else ["converted", "quantized"]
            name = name_of(template, [mode], seed)
            models.append(Generated(name, content, _inputs_of(content, seed), tags))
    return write(folder, models)
