"""Each `to_FORMAT` writes a model in that format.

The sizes of its inputs are fixed, but for the open axes of an export from PyTorch.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.formats.cases import dtype_named, read_sets
from zoowatch_probe.protocol import CaseFacts, WriteCase


class Permutation(NamedTuple):
    """For each input and output of a converted model, its position in the original.

    If `outputs` is empty, they kept their order.
    """

    inputs: list[int]
    outputs: list[int]


def as_binary_onnx(request: WriteCase, path: Path) -> None:
    """Write the ONNX text or the .ort file of `request` to `path`. Its sizes stay as they are."""
    from zoowatch_probe.formats.onnx_files import load_onnx
    from zoowatch_probe.references.ort_reader import save_as_onnx

    if request.format == "ort":
        save_as_onnx(Path(request.model), path)
    else:
        path.write_bytes(load_onnx(Path(request.model)).SerializeToString())


def _tensor_specs(facts: CaseFacts) -> list[Any]:
    import tensorflow as tf

    if not facts["signature"]:
        raise ValueError(facts["unfed"] or "the model has no inputs")
    specs = []
    for _, dtype, shape in facts["signature"]:
        specs.append(tf.TensorSpec(shape, "string" if dtype == "object" else dtype))
    return specs


def to_mlir(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    """Write the model of `reader` to `path` as StableHLO, with the weights as constants."""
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
    return _in_order(facts)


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
    interpreter = tf.lite.Interpreter(model_content=path.read_bytes())
    input_names, output_names = signature_order(interpreter)
    return Permutation(_positions(input_names), _positions(output_names))


def _positions(names: list[str]) -> list[int]:
    """Return the numbers that `export` put into `names`, such as "input_0002"."""
    return [int(name.rpartition("_")[2]) for name in names]


def _examples(reader: Any, request: WriteCase, facts: CaseFacts) -> tuple[Any, ...]:
    """Return inputs to trace with: the case's largest, or else the model's own, or else zeros.

    Tracing takes a size of 0 or 1 for a fixed one.
    """
    from zoowatch_probe.references.torch_reader import to_torch

    zeros = [np.zeros(shape, dtype_named(dtype)) for _, dtype, shape in facts["signature"]]
    candidates = [data_set["inputs"] for data_set in read_sets(Path(request.case))]
    if not candidates:
        own = [list(example.values()) for example in reader.examples]
        candidates = [inputs for inputs in own if _shapes(inputs) == _shapes(zeros)]
    largest = max(candidates, key=_shapes, default=zeros)
    return tuple(map(to_torch, largest))


def _shapes(arrays: list[Any]) -> list[tuple[int, ...]]:
    return [array.shape for array in arrays]


def _with_flat_outputs(reader: Any) -> Any:
    """Return the module of `reader`, made to return only tensors."""
    import torch

    from zoowatch_probe.formats.torch_outputs import outputs_in

    class Flat(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = reader.module

        def forward(self, *tensors: Any) -> tuple[Any, ...]:
            return tuple(outputs_in(self.model(*tensors)))

    return Flat().eval() if reader.returns_objects else reader.module


def _exported(reader: Any, request: WriteCase, facts: CaseFacts) -> Any:
    """Return the model of `reader` as an exported program, with its open axes left open."""
    import torch

    examples = _examples(reader, request, facts)
    sizes = torch.export.ShapesCollection()
    for tensor, axes in zip(examples, facts["open_axes"]):
        if axes:
            sizes[tensor] = dict.fromkeys(axes, torch.export.Dim.AUTO)
    with torch.no_grad():
        return torch.export.export(
            _with_flat_outputs(reader), examples, dynamic_shapes=sizes or None
        )


def _in_order(facts: CaseFacts) -> Permutation:
    return Permutation(list(range(len(facts["signature"]))), [])


def to_torch(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import torch

    program = _exported(reader, request, facts)
    # A frontend follows a write through a view only once the program has been decomposed.
    if not request.settings["decompose"] and any(map(_writes, program.graph.nodes)):
        with torch.no_grad():
            program = program.run_decompositions()
    torch.export.save(program, path)
    return _in_order(facts)


def to_onnx(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import torch

    program = _exported(reader, request, facts)
    torch.onnx.export(program, f=path, input_names=facts["names"], verbose=False)
    return _in_order(facts)


def _writes(node: Any) -> bool:
    """Say whether `node`, of an exported program, writes in place."""
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def to_torchscript(reader: Any, request: WriteCase, facts: CaseFacts, path: Path) -> Permutation:
    import torch

    examples = _examples(reader, request, facts)
    with torch.no_grad():
        traced = torch.jit.trace(_with_flat_outputs(reader), examples, check_trace=False)
    torch.jit.save(traced, str(path))
    return _in_order(facts)
