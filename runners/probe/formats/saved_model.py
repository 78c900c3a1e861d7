"""A SavedModel in a session, as TensorFlow Serving loads it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.server.threads import allowed_threads


class NoSignature(Exception):
    """There is nothing that we could call."""


class Served:
    """Its inputs and outputs go by their keys in the signature, sorted."""

    def __init__(self, folder: Path, optimize: bool) -> None:
        v1 = tf.compat.v1
        config = v1.ConfigProto(
            intra_op_parallelism_threads=allowed_threads(), inter_op_parallelism_threads=1
        )
        config.graph_options.rewrite_options.disable_meta_optimizer = not optimize
        self._session = v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            self.meta_graph = v1.saved_model.loader.load(self._session, ["serve"], str(folder))
        self.key = signature_key(self.meta_graph.signature_def)
        signature = self.meta_graph.signature_def[self.key]
        self.inputs = dict(sorted(signature.inputs.items()))
        self.outputs = dict(sorted(signature.outputs.items()))
        if not all(each.name for each in [*self.inputs.values(), *self.outputs.values()]):
            raise NoSignature(
                "Its signature has a sparse or composite tensor, which we cannot feed."
            )

    def prepare(self) -> Callable[..., Any]:
        """Optimises the graph. Functions in it are optimised when they are first called."""
        from tensorflow.core.protobuf import config_pb2

        options = config_pb2.CallableOptions(
            feed=[each.name for each in self.inputs.values()],
            fetch=[each.name for each in self.outputs.values()],
        )
        call: Callable[..., Any] = self._session._make_callable_from_options(options)
        return call


def signature_key(signatures: Any) -> str:
    keys = sorted(key for key in signatures if not key.startswith("__"))
    if not keys:
        raise NoSignature("The SavedModel has no signature. Save it with `signatures=`.")
    return "serving_default" if "serving_default" in keys else str(keys[0])


def signature_function(restored: Any) -> Callable[..., list[Any]]:
    """For what `tf.saved_model.load` gives, with inputs and outputs in the same order."""

    def call(*tensors: Any) -> list[Any]:
        signature = restored.signatures[signature_key(restored.signatures)]
        outputs = signature(**dict(zip(sorted(signature.structured_input_signature[1]), tensors)))
        return [outputs[key] for key in sorted(outputs)]

    return call


def to_tensorflow(value: Value) -> Any:
    return _each_string(value, lambda text: text.encode(errors="surrogateescape"), str)


def from_tensorflow(value: Any) -> Value:
    array = np.array(value, dtype=object) if isinstance(value, bytes) else np.asarray(value)
    return _each_string(array, lambda text: text.decode(errors="surrogateescape"), bytes)


def _each_string(array: Any, convert: Callable[[Any], Any], kind: type) -> Any:
    if array.dtype.kind not in "OSU":
        return array
    texts = [convert(each) if isinstance(each, kind) else each for each in array.flat]
    return np.array(texts, dtype=object).reshape(array.shape)
