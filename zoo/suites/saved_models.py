"""The tensorflow suite: what served graphs have, and a converted network lacks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from .model_sources import copy_source
from .stable_files import stabilize_saved_model

_FLOATS = np.random.RandomState(0).standard_normal((3, 4)).astype(np.float32)
_WORDS = np.array(["The quick fox", "jumps", "över the Lazy dog"])
_RAGGED = {"values": _FLOATS.ravel()[:6], "row_splits": np.array([0, 1, 1, 4, 6])}


class _Models(tf.Module):  # type: ignore[misc]
    """Each method is a model. It makes its state once, and returns the function to serve.

    TensorFlow saves the name of a served function, so a lambda here must stay a lambda.
    """

    def _layer(self) -> Any:
        self.weights = tf.Variable(
            np.random.RandomState(1).standard_normal((4, 4)) / 2, dtype=tf.float32
        )
        return lambda x: tf.tanh(x @ self.weights)

    def dense_layers(self) -> Any:
        layer = self._layer()
        return lambda x: tf.nn.relu(layer(layer(x)) + 0.5) * 2 * 3

    def branches(self) -> Any:
        layer = self._layer()

        def serve(x: Any) -> Any:
            total = tf.reduce_sum(x)
            x = tf.cond(total > 0, lambda: layer(x), lambda: -x)
            return tf.cond(total < 0, lambda: layer(x), lambda: x * x)

        return serve

    def loop(self) -> Any:
        layer = self._layer()

        def five_times(x: Any) -> Any:
            _, result = tf.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, layer(y)), (0, x))
            return result

        return lambda x: five_times(x)

    def scan(self) -> Any:
        layer = self._layer()
        return lambda x: tf.scan(lambda state, row: layer((state + row)[None])[0], x)

    def static_table(self) -> Any:
        pairs = tf.lookup.KeyValueTensorInitializer(["jumps", "fox"], tf.constant([7, 9], tf.int64))
        self.table = tf.lookup.StaticVocabularyTable(pairs, num_oov_buckets=3)
        return lambda words: self.table.lookup(words)

    def dense_table_in_map(self) -> Any:
        def serve(keys: Any) -> Any:
            table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, -1, -2)
            table.insert(tf.constant([0, 1], tf.int64), tf.constant([10, 20], tf.int64))
            return tf.map_fn(table.lookup, keys)

        return serve

    def strings(self) -> Any:
        def serve(words: Any) -> Any:
            plain = tf.strings.regex_replace(tf.strings.lower(words), r"\s+", "_")
            return tf.strings.join([plain, tf.strings.as_string(tf.strings.length(words))], ":")

        return serve

    def tokens(self) -> Any:
        self.vectors = tf.Variable(
            np.random.RandomState(2).standard_normal((11, 4)), dtype=tf.float32
        )

        def serve(words: Any) -> Any:
            ids = tf.strings.to_hash_bucket_fast(tf.strings.split(words), 11)
            return tf.reduce_mean(tf.gather(self.vectors, ids), axis=1)

        return serve

    def ragged_rows(self) -> Any:
        def serve(values: Any, row_splits: Any) -> Any:
            rows = tf.RaggedTensor.from_row_splits(values, row_splits)
            return (rows * 2).to_tensor() + tf.reduce_sum(rows, axis=1)[:, None]

        return serve


_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "dense_layers": ("dense", {"x": _FLOATS}),
    "branches": ("control-flow", {"x": _FLOATS}),
    "loop": ("control-flow", {"x": _FLOATS}),
    "scan": ("control-flow", {"x": _FLOATS}),
    "static_table": ("lookup", {"words": _WORDS}),
    "dense_table_in_map": ("lookup", {"keys": np.array([[0, 1], [1, 5], [0, 0]])}),
    "strings": ("strings", {"words": _WORDS}),
    "tokens": ("ragged", {"words": _WORDS}),
    "ragged_rows": ("ragged", _RAGGED),
}


def _make_portable(file: Path) -> None:
    """Disables an operator in `file` that only speeds up saving, as older releases refuse it."""
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            if node.op == "DisableCopyOnRead":
                node.op = "NoOp"
                del node.input[:]
    file.write_bytes(saved.SerializeToString())


def generate(folder: Path) -> dict[str, Any]:
    copy_source("keras_builder.py", folder)
    settings: dict[str, Any] = {
        "tf_keras_classifier": {"builder": "keras_builder.py:classifier", "tags": ["keras"]}
    }
    for kind, (tag, inputs) in _MODELS.items():
        name = f"tf_{kind}"
        holder = _Models()
        specs = []
        files = {}
        for input_name, value in inputs.items():
            dtype = tf.string if value.dtype.kind == "U" else value.dtype
            specs.append(tf.TensorSpec(value.shape, dtype, input_name))
            files[input_name] = f"{name}_{input_name}.npy"
            np.save(folder / files[input_name], value)
        serve = tf.function(getattr(holder, kind)(), input_signature=specs, autograph=False)
        tf.saved_model.save(holder, str(folder / name), signatures=serve)
        _make_portable(folder / name / "saved_model.pb")
        stabilize_saved_model(folder / name)
        settings[name] = {"path": name, "inputs": files, "tags": [tag]}
    return settings
