"""Loading Keras models in the build under test, and calling what each pipeline made."""

from __future__ import annotations

import contextlib
import json
import zipfile
from typing import Any, Callable, NamedTuple

import tensorflow as tf

from zoowatch_probe.adapter import ModelFile, Program, Skip
from zoowatch_probe.formats import frameworks, tflite_runs
from zoowatch_probe.formats.cases import Value, read_sets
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
    if model.function:
        assert model.case
        made = frameworks.call_builder(model.path, model.function)
        made.set_weights(read_sets(model.case)[0].get("weights") or made.get_weights())
        return made
    try:
        return frameworks.load_keras(model.path)
    except Exception as error:
        with contextlib.suppress(KeyError, ValueError, zipfile.BadZipFile):
            about = json.loads(zipfile.ZipFile(model.path).read("metadata.json"))
            ours = getattr(frameworks.keras_module(), "__version__", tf.__version__)
            if _release(about["keras_version"]) > _release(ours):
                raise Skip(
                    f"The file is from Keras {about['keras_version']}, and this build's Keras "
                    f"{ours} cannot read it. A builder works on every build."
                ) from error
        raise


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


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
        tensors = [tf.constant(to_tensorflow(each)) for each in inputs]
        return Program(lambda: [from_tensorflow(each.numpy()) for each in compiled(*tensors)])

    # XLA compiles at the first call, for the values of the inputs that decide shapes.
    assert loaded.model.case
    for each in read_sets(loaded.model.case)[:1]:
        bind(each["inputs"]).call()
    return bind


def converted_binder(loaded: Loaded, content: bytes) -> Binder:
    interpreter = tf.lite.Interpreter(model_content=content, num_threads=allowed_threads())
    keys = interpreter.get_signature_list()
    if not keys:
        raise Skip("The converter wrote no signature, so we cannot tell its inputs apart.")
    fed, made = tflite_runs.signature_order(interpreter, signature_key(keys))
    inputs_by, outputs_by = sorted(fed), sorted(made)
    if loaded.keras:
        inputs_by = _as_keras_orders(fed, [s.name for s in frameworks.keras_specs(loaded.keras)])
        outputs_by = _as_keras_orders(made, list(getattr(loaded.keras, "output_names", [])))

    def bind(inputs: list[Value]) -> Program:
        call = tflite_runs.bound(interpreter, [inputs[inputs_by.index(name)] for name in fed])
        return Program(call, lambda outputs: [outputs[made.index(name)] for name in outputs_by])

    return bind


def _as_keras_orders(names: list[str], own: list[str]) -> list[str]:
    """A signature has Keras's own names, or else numbers them."""
    if sorted(names) == sorted(own):
        return own
    return sorted(names, key=lambda name: (len(name), name))
