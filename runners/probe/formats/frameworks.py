"""Loading Keras and PyTorch models, as both the references and the adapters must."""

from __future__ import annotations

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from zoowatch_probe.factories import load_file
from zoowatch_probe.protocol import File


def call_builder(path: Path, function: str, checkpoint: File | None = None) -> Any:
    """Call `function` of the Python file at `path`, with `checkpoint` if there is one."""
    builder = getattr(load_file(path), function)
    if checkpoint:
        return builder(checkpoint)
    return builder()


def import_tensorflow() -> None:
    """Import TensorFlow as it would load without SciPy, which is a quarter of its import.

    It does not depend on SciPy, and takes it up front only to load training data.
    """
    if "scipy" in sys.modules:
        return
    sys.modules["scipy"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("tensorflow")
    finally:
        del sys.modules["scipy"]


def keras_module() -> Any:
    import tensorflow as tf

    return tf.keras


def load_keras(path: Path) -> Any:
    return keras_module().models.load_model(str(path), compile=False)


def keras_specs(model: Any) -> list[Any]:
    import tensorflow as tf

    return [
        tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name.partition(":")[0])
        for tensor in model.inputs
    ]


def keras_function(model: Any) -> Any:
    """Return a function that takes `model.inputs` in their order, and returns a flat list."""
    import tensorflow as tf

    def call(*tensors: Any) -> list[Any]:
        given = tensors[0]
        if len(tensors) > 1:
            structure = getattr(model, "input", None)
            if structure:
                given = tf.nest.pack_sequence_as(structure, tensors)
        return list(tf.nest.flatten(model(given, training=False)))

    return call


def export(call: Any, specs: list[Any], variables: Any) -> Path:
    """Save `call` as a SavedModel with numbered inputs and outputs, and return its folder.

    `specs` describe the inputs, and `variables` is anything that holds the variables of `call`.
    """
    import tensorflow as tf

    holder = tf.Module()
    holder.kept = variables
    holder.serve = tf.function(
        lambda *tensors: {f"output_{i:04}": output for i, output in enumerate(call(*tensors))},
        input_signature=[
            tf.TensorSpec(spec.shape, spec.dtype, f"input_{i:04}") for i, spec in enumerate(specs)
        ],
    )
    tf.saved_model.save(holder, "exported", signatures=holder.serve)
    return Path("exported")


def export_keras(model: Any, specs: list[Any] | None = None) -> Path:
    # Keras 3 wraps TensorFlow's variables.
    variables = [getattr(variable, "_value", variable) for variable in model.variables]
    return export(keras_function(model), specs or keras_specs(model), variables)


def torch_operator_name(target: Any) -> str:
    """Name what a node of an exported program calls, as aten.relu, aten.add.Tensor or getitem."""
    name: str = str(target) if hasattr(target, "overloadpacket") else target.__name__
    return re.sub(r"\.default$", "", name)


def load_torch(path: Path, model_format: str) -> Any:
    import torch

    # The other engines' integer products saturate on x86 without VNNI.
    if "qnnpack" in torch.backends.quantized.supported_engines:
        torch.backends.quantized.engine = "qnnpack"
    with path.open("rb") as file:  # By path, torch insists on a lower-case suffix.
        if model_format == "torch":
            return torch.export.load(file)
        return torch.jit.load(file, map_location="cpu").eval()
