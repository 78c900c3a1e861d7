"""Loading Keras models in the build under test, and calling what each pipeline made."""

from __future__ import annotations

import contextlib
import json
import zipfile
from typing import Any, Callable, NamedTuple

import numpy as np
import tensorflow as tf

from zoowatch_probe.adapter import ModelFile, Program, Skip
from zoowatch_probe.formats import frameworks, tflite_runs
from zoowatch_probe.formats.cases import Value, read_sets
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.formats.saved_model import (
    from_tensorflow,
    signature_function,
    signature_key,
    to_tensorflow,
)
from zoowatch_probe.server.threads import allowed_threads

# Takes the inputs in the case's order, and gives the call to time.
Binder = Callable[["list[Value]"], Program]


class Loaded(NamedTuple):
    model: ModelFile
    keras: Any = None


def keras_model(model: ModelFile) -> Any:
    """Load `model`, or call its builder and give the result the reference's weights."""
    if model.function:
        assert model.case
        built = frameworks.call_builder(model.path, model.function)
        built.set_weights(read_sets(model.case)[0].get("weights") or built.get_weights())
        return built
    try:
        return frameworks.load_keras(model.path)
    except Exception as error:
        if model.is_unread:
            raise Skip(
                f"Neither this build's Keras nor zoowatch's can read the file: {error}"[:1000]
            ) from error
        with contextlib.suppress(KeyError, ValueError, zipfile.BadZipFile):
            metadata = json.loads(zipfile.ZipFile(model.path).read("metadata.json"))
            our_version = getattr(frameworks.keras_module(), "__version__", tf.__version__)
            if _release(metadata["keras_version"]) > _release(our_version):
                raise Skip(
                    f"The file is from Keras {metadata['keras_version']}, and this build's Keras "
                    f"{our_version} cannot read it. A builder works on every build."
                ) from error
        raise


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def keras_inputs(keras: Any) -> list[Input]:
    inputs = []
    for spec in frameworks.keras_specs(keras):
        shape = ["" if size is None else size for size in spec.shape]
        inputs.append(Input(spec.name, np.dtype(spec.dtype.as_numpy_dtype), shape))
    return inputs


def eager_outputs(keras: Any, inputs: list[Value]) -> list[Value] | None:
    """Call `keras` on `inputs` as the reference would. Returns None if two calls disagree."""
    tensors = [tf.constant(to_tensorflow(value)) for value in inputs]
    call = frameworks.keras_function(keras)
    first = [from_tensorflow(output.numpy()) for output in call(*tensors)]
    second = [from_tensorflow(output.numpy()) for output in call(*tensors)]
    for one, other in zip(first, second):
        if not np.array_equal(one, other, equal_nan=one.dtype.kind == "f"):
            return None
    return first


def session_binder(call: Callable[..., Any]) -> Binder:
    def bind(inputs: list[Value]) -> Program:
        tensors = list(map(to_tensorflow, inputs))
        return Program(lambda: call(*tensors), lambda outputs: list(map(from_tensorflow, outputs)))

    return bind


def xla_binder(loaded: Loaded) -> Binder:
    if loaded.keras:
        plain = frameworks.keras_function(loaded.keras)
    else:
        plain = signature_function(tf.saved_model.load(str(loaded.model.path.parent)))
    compiled = tf.function(plain, jit_compile=True)

    def bind(inputs: list[Value]) -> Program:
        tensors = [tf.constant(to_tensorflow(value)) for value in inputs]
        return Program(lambda: [from_tensorflow(output.numpy()) for output in compiled(*tensors)])

    # XLA compiles at the first call, for the values of the inputs that decide shapes.
    assert loaded.model.case
    sets = read_sets(loaded.model.case)
    if sets and not loaded.model.is_unread:
        bind(sets[0]["inputs"]).call()
    return bind


def converted_binder(loaded: Loaded, content: bytes) -> Binder:
    interpreter = tf.lite.Interpreter(model_content=content, num_threads=allowed_threads())
    keys = interpreter.get_signature_list()
    if not keys:
        raise Skip("The converter wrote no signature, so we cannot tell its inputs apart.")
    # The same names twice: in the order of the converted graph, and in that of the case.
    graph_inputs, graph_outputs = tflite_runs.signature_order(interpreter, signature_key(keys))
    if loaded.keras:
        specs = frameworks.keras_specs(loaded.keras)
        case_inputs = _in_keras_order(graph_inputs, [spec.name for spec in specs])
        output_names = list(getattr(loaded.keras, "output_names", []))
        case_outputs = _in_keras_order(graph_outputs, output_names)
    else:
        case_inputs = sorted(graph_inputs)
        case_outputs = sorted(graph_outputs)

    def read(outputs: list[Value]) -> list[Value]:
        return [outputs[graph_outputs.index(name)] for name in case_outputs]

    def bind(inputs: list[Value]) -> Program:
        reordered = [inputs[case_inputs.index(name)] for name in graph_inputs]
        return Program(tflite_runs.bound(interpreter, reordered), read)

    return bind


def _in_keras_order(names: list[str], keras_names: list[str]) -> list[str]:
    """Order a signature's `names` as Keras does. They are `keras_names`, or else numbered."""
    if sorted(names) == sorted(keras_names):
        return keras_names
    return sorted(names, key=lambda name: (len(name), name))
