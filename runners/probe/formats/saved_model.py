"""A SavedModel in a session, as TensorFlow Serving loads it."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np
import tensorflow as tf

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.server.threads import allowed_threads

GRAPPLER_OFF = {"disable_meta_optimizer": True}


class NoSignature(Exception):
    """The SavedModel has no signature that we could call."""


class Served:
    """A loaded SavedModel. Its inputs and outputs are sorted by their keys in the signature."""

    def __init__(self, folder: Path, switches: Mapping[str, Any]) -> None:
        """Load the model in `folder`. `switches` are fields of Grappler's RewriterConfig."""
        v1 = tf.compat.v1
        config = v1.ConfigProto(
            intra_op_parallelism_threads=allowed_threads(),
            inter_op_parallelism_threads=1,
            graph_options={"rewrite_options": switches},
        )
        if switches:
            folder = _with_switches_in_calls(folder, switches)
        self._session = v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            self.meta_graph = v1.saved_model.loader.load(self._session, ["serve"], str(folder))
        self.key = signature_key(self.meta_graph.signature_def)
        signature = self.meta_graph.signature_def[self.key]
        self.inputs = dict(sorted(signature.inputs.items()))
        self.outputs = dict(sorted(signature.outputs.items()))
        if not all(tensor.name for tensor in [*self.inputs.values(), *self.outputs.values()]):
            raise NoSignature(
                "Its signature has a sparse or composite tensor, which we cannot feed."
            )

    def prepare(self) -> Callable[..., Any]:
        """Optimise the graph, and return its call. Its functions are optimised on first use."""
        from tensorflow.core.protobuf import config_pb2

        options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in self.inputs.values()],
            fetch=[tensor.name for tensor in self.outputs.values()],
        )
        call: Callable[..., Any] = self._session._make_callable_from_options(options)
        return call


def _with_switches_in_calls(folder: Path, switches: Mapping[str, Any]) -> Path:
    """Copy the model in `folder` into the probe's own folder, with `switches` in its calls.

    Grappler optimises a called function by the config in its call, whatever the session's says.
    """
    from tensorflow.python.saved_model import loader_impl

    switched = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": switches})
    saved = loader_impl.parse_saved_model(str(folder))
    for node in nodes_of(saved):
        if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
            # Joined messages are read as one, in which the later fields win.
            node.attr["config_proto"].s += switched.SerializeToString()
    copy = Path("switched-model").absolute()
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    (copy / "saved_model.pb").write_bytes(saved.SerializeToString())
    for name in ("variables", "assets"):
        if (folder / name).exists():
            (copy / name).symlink_to((folder / name).absolute())
    return copy


def nodes_of(saved: Any) -> list[Any]:
    """List the nodes of all graphs and functions of the parsed SavedModel `saved`."""
    nodes = []
    for meta_graph in saved.meta_graphs:
        nodes.extend(meta_graph.graph_def.node)
        for function in meta_graph.graph_def.library.function:
            nodes.extend(function.node_def)
    return nodes


def signature_key(signatures: Any) -> str:
    """Choose which of `signatures` to test."""
    keys = sorted(key for key in signatures if not key.startswith("__"))
    if not keys:
        raise NoSignature("The SavedModel has no signature. Save it with `signatures=`.")
    if "serving_default" in keys:
        return "serving_default"
    return str(keys[0])


def signature_function(restored: Any) -> Callable[..., list[Any]]:
    """Return a function that calls `restored`, a result of `tf.saved_model.load`.

    Its inputs and outputs are in the same order as those of `Served`.
    """

    def call(*tensors: Any) -> list[Any]:
        signature = restored.signatures[signature_key(restored.signatures)]
        input_keys = sorted(signature.structured_input_signature[1])
        outputs = signature(**dict(zip(input_keys, tensors)))
        return [outputs[key] for key in sorted(outputs)]

    return call


def to_tensorflow(value: Value) -> Any:
    """Return `value` with its strings as bytes, which is how TensorFlow holds them."""
    return _convert_strings(value, str, lambda text: text.encode(errors="surrogateescape"))


def from_tensorflow(value: Any) -> Value:
    """Return `value` as an array, with its strings as text."""
    if isinstance(value, bytes):
        value = np.array(value, dtype=object)
    array = np.asarray(value)
    return _convert_strings(array, bytes, lambda text: text.decode(errors="surrogateescape"))


def _convert_strings(array: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if array.dtype.kind not in "OSU":
        return array
    texts = []
    for element in array.flat:
        if isinstance(element, kind):
            element = convert(element)
        texts.append(element)
    return np.array(texts, dtype=object).reshape(array.shape)
