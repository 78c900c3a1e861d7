"""Each `to_FORMAT` writes a model in that format, with its inputs' sizes fixed."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.formats.cases import dtype_named
from zoowatch_probe.protocol import CaseFacts, WriteCase


class Permutation(NamedTuple):
    """Which of the original's inputs and outputs the new model's are. No outputs: the same."""

    inputs: list[int]
    outputs: list[int]


def _tensor_specs(facts: CaseFacts) -> list[Any]:
    import tensorflow as tf

    if not facts["signature"]:
        raise ValueError(facts["unfed"] or "the model has no inputs")
    return [
        tf.TensorSpec(shape, "string" if dtype == "object" else dtype)
        for _, dtype, shape in facts["signature"]
    ]


def to_mlir(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    """StableHLO, with the weights as constants."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    from zoowatch_probe.formats.frameworks import keras_function
    from zoowatch_probe.formats.saved_model import signature_function

    specs = _tensor_specs(facts)
    if hasattr(reader, "served"):
        call = signature_function(tf.saved_model.load(str(Path(request.model).parent)))
    else:
        call = keras_function(reader.model)
    traced = tf.function(call).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    compiled = tf.function(lambda *tensors: frozen(*tensors), jit_compile=True)
    path.write_text(compiled.experimental_get_compiler_ir(*specs)(stage="stablehlo"))
    return Permutation(list(range(len(specs))), [])


def to_tflite(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import tensorflow as tf

    from zoowatch_probe.formats.frameworks import export, export_keras
    from zoowatch_probe.formats.saved_model import signature_function
    from zoowatch_probe.formats.tflite_runs import signature_order

    specs = _tensor_specs(facts)
    if hasattr(reader, "served"):
        loaded = tf.saved_model.load(str(Path(request.model).parent))
        fixed = export(signature_function(loaded), specs, loaded)
    else:
        fixed = export_keras(reader.model, specs)
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(fixed)).convert())
    ends = signature_order(tf.lite.Interpreter(model_content=path.read_bytes()))
    return Permutation(*([int(name.rpartition("_")[2]) for name in names] for names in ends))


def _examples(reader: Any, facts: CaseFacts) -> tuple[Any, ...]:
    from zoowatch_probe.references.torch_reader import to_torch

    fed = [np.zeros(shape, dtype_named(dtype)) for _, dtype, shape in facts["signature"]]
    alike = [(a.shape, a.dtype) for a in fed] == [(a.shape, a.dtype) for a in reader.examples]
    return tuple(map(to_torch, reader.examples if alike else fed))


def to_torch(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import torch

    examples = _examples(reader, facts)
    with torch.no_grad():
        torch.export.save(torch.export.export(reader.module, examples), path)
    return Permutation(list(range(len(examples))), [])


def to_torchscript(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import torch

    examples = _examples(reader, facts)
    with torch.no_grad():
        torch.jit.save(torch.jit.trace(reader.module, examples, check_trace=False), str(path))
    return Permutation(list(range(len(examples))), [])
