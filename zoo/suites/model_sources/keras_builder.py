"""The tensorflow suite's Keras model. A builder, as no Keras file loads on every TensorFlow."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def classifier() -> Any:
    layers = tf.keras.layers
    x = image = tf.keras.Input((8, 8, 3), batch_size=1, name="image")
    for _ in range(2):
        x = layers.Conv2D(4, 3, activation="relu", bias_initializer="random_normal")(x)
    return tf.keras.Model(image, layers.Dense(5, activation="softmax")(layers.Flatten()(x)))
