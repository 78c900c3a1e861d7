"""SavedModels, with Grappler off; and Keras models, called eagerly."""

from __future__ import annotations

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.frameworks import keras_function, keras_module, keras_specs, load_keras
from zoowatch_probe.formats.reader import (
    Builder,
    Input,
    Invalid,
    NoReference,
    Reader,
    Rejected,
    Unfed,
    Unreadable,
)
from zoowatch_probe.formats.saved_model import (
    GRAPPLER_OFF,
    NoSignature,
    Served,
    from_tensorflow,
    nodes_of,
    signature_key,
    to_tensorflow,
)

_LACKS = re.compile(r"not registered|No OpKernel|No registered", re.I)


def _dtype(dtype: Any) -> Any:
    return np.dtype(tf.as_dtype(dtype).as_numpy_dtype)


def _shape(shape: Any) -> list[int | str] | None:
    dims = tf.TensorShape(shape)
    if dims.rank is None:
        return None
    return ["" if size is None else size for size in dims.as_list()]


def _meaning(error: Exception, refusal: type[Exception]) -> Exception:
    """Turn `error` into NoReference if TensorFlow lacks something, and else into a `refusal`."""
    text = " ".join(str(getattr(error, "message", error)).split())[-1500:]
    if _LACKS.search(text) or isinstance(error, tf.errors.UnimplementedError):
        return NoReference(f"TensorFlow cannot run the model ({text})")
    return refusal(f"TensorFlow rejects the model: {text}")


def _parsed(folder: Path) -> Any:
    from tensorflow.python.saved_model import loader_impl

    try:
        return loader_impl.parse_saved_model(str(folder))
    except (OSError, DecodeError) as error:
        raise Unreadable(f"The file is truncated or corrupt ({error}). Save it again.") from error


def _described(tensors: Any) -> list[Input]:
    """Return an input for each of a signature's `tensors`, in the order of their keys."""
    inputs = []
    for key, tensor in sorted(tensors.items()):
        inputs.append(Input(key, _dtype(tensor.dtype), _shape(tensor.tensor_shape)))
    return inputs


class SavedModelReader(Reader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        saved = _parsed(path.parent)
        nodes = nodes_of(saved)
        self.operators = sorted({node.op for node in nodes})
        self.quantized = any("Quant" in name for name in self.operators)
        self.inputs = []
        self.dtypes = []
        self.output_steps = []
        self._trouble: Exception | None = None
        self._call: Any = None
        try:
            self.served = Served(path.parent, GRAPPLER_OFF)
        except NoSignature as error:
            self._trouble = Unfed(str(error))
        except (
            tf.errors.NotFoundError,
            tf.errors.DataLossError,
            tf.errors.OutOfRangeError,
        ) as error:
            self._trouble = _meaning(error, Unreadable)
            if isinstance(self._trouble, Unreadable):
                raise self._trouble from error
        except (tf.errors.OpError, ValueError, RuntimeError) as error:
            self._trouble = _meaning(error, Invalid)
        else:
            self.inputs = _described(self.served.inputs)
            codes = {node.attr["T"].type for node in nodes if "T" in node.attr}
            codes.discard(0)  # The attribute is a list of types.
            for tensor in [*self.served.inputs.values(), *self.served.outputs.values()]:
                codes.add(tensor.dtype)
            self.dtypes = sorted(tf.as_dtype(code).name for code in codes)
            self.output_steps = [None] * len(self.served.outputs)
        if isinstance(self._trouble, NoReference):  # A build may have the operator that ours lacks.
            self._describe_unloaded(saved.meta_graphs)

    def _describe_unloaded(self, meta_graphs: list[Any]) -> None:
        """Take the inputs from the signature that `Served` would choose in `meta_graphs`."""
        serving = next(graph for graph in meta_graphs if "serve" in graph.meta_info_def.tags)
        try:
            signature = serving.signature_def[signature_key(serving.signature_def)]
        except NoSignature as error:
            self._trouble = Unfed(str(error))
        else:
            self.inputs = _described(signature.inputs)

    def check(self) -> None:
        if isinstance(self._trouble, Invalid):
            raise self._trouble

    def run(self, inputs: list[Value]) -> list[Value]:
        if self._trouble:
            raise self._trouble
        try:
            self._call = self._call or self.served.prepare()
            return list(map(from_tensorflow, self._call(*map(to_tensorflow, inputs))))
        except tf.errors.OpError as error:
            raise _meaning(error, Rejected) from error

    def is_random(self, inputs: list[Value]) -> bool:
        # Keras saves its training branch too, with the dropout that serving never calls.
        if self._trouble or not super().is_random(inputs):
            return False
        try:
            return not all(map(np.array_equal, self.run(inputs), self.run(inputs)))
        except (NoReference, Rejected):
            return False


def _holds_keras_model(path: Path) -> bool:
    """Say whether the file at `path` is whole, and has a model's layers as well as weights."""
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return "model_config" in file.attrs
        with zipfile.ZipFile(path) as archive:
            return "config.json" in archive.namelist() and archive.testzip() is None
    except (OSError, zipfile.BadZipFile, zlib.error):
        return False


class KerasReader(Reader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        keras_module().utils.set_random_seed(0)
        try:
            self.model = builder() if builder else load_keras(path)
        except Exception as error:
            if builder:
                raise
            if _holds_keras_model(path):  # Another Keras may have the layers that ours lacks.
                version = keras_module().__version__
                reason = re.split(r"\n|\. ", str(error).strip())[0][:200]
                raise NoReference(f"Keras {version} cannot read the file ({reason})") from error
            raise Unreadable(f"Keras cannot read the file: {error}") from error
        if not getattr(self.model, "inputs", None):
            raise TypeError("this is no Keras model with known inputs; start it with keras.Input")
        specs = keras_specs(self.model)
        self.inputs = [Input(spec.name, _dtype(spec.dtype), _shape(spec.shape)) for spec in specs]
        layers = list(self.model._flatten_layers())[1:]
        self.operators = sorted({type(layer).__name__ for layer in layers} - {"InputLayer"})
        self.dtypes = sorted({str(layer.compute_dtype) for layer in layers})
        self.quantized = False
        self.output_steps = [None] * len(self.model.outputs)
        # A build's own Keras would draw other weights.
        self.weights = self.model.get_weights() if builder else []

    def run(self, inputs: list[Value]) -> list[Value]:
        try:
            tensors = [tf.constant(to_tensorflow(value)) for value in inputs]
            outputs = keras_function(self.model)(*tensors)
        except (tf.errors.OpError, ValueError) as error:
            raise _meaning(error, Rejected) from error
        return [from_tensorflow(output.numpy()) for output in outputs]

    def is_random(self, inputs: list[Value]) -> bool:
        return False  # Its random layers act only in training.
