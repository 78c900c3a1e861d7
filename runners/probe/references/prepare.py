"""Writes a model's case file."""

from __future__ import annotations

import importlib
from functools import partial
from pathlib import Path
from typing import Any, Callable

from zoowatch_probe.formats.cases import read_sets, write_case
from zoowatch_probe.formats.frameworks import call_builder
from zoowatch_probe.formats.reader import Invalid, NoReference, Reader, Rejected, Unfed
from zoowatch_probe.pretrained.onnx_inputs import add_real_examples
from zoowatch_probe.protocol import Finished, Request, WriteCase, WriteCases, WriteInnerValues
from zoowatch_probe.references.case import Case
from zoowatch_probe.references.feeds import make_inputs
from zoowatch_probe.trace import Trace

READERS = {
    "onnx": "onnx_reader.OnnxReader",
    "onnx-text": "onnx_reader.OnnxReader",
    "ort": "ort_reader.OrtReader",
    "tflite": "tflite_reader.TfliteReader",
    "saved-model": "tensorflow_reader.SavedModelReader",
    "keras": "tensorflow_reader.KerasReader",
    "keras-builder": "tensorflow_reader.KerasReader",
    "mlir": "stablehlo_reader.StablehloReader",
    "torch": "torch_reader.ExportedReader",
    "torchscript": "torch_reader.TorchScriptReader",
    "torch-builder": "torch_reader.ModuleReader",
    "pretrained": "pretrained_reader.PretrainedReader",
}


def reader_type(model_format: str) -> type[Reader]:
    module, _, name = READERS[model_format].partition(".")
    reader_class: type[Reader] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return reader_class


def open_model(request: WriteCase) -> Reader:
    path = Path(request.model)
    reader_class: Callable[..., Reader] = reader_type(request.format)
    if request.format in ("tflite", "mlir"):
        return reader_class(path, signature=request.settings["signature"])
    if request.format == "pretrained":
        return reader_class(path, request.settings)
    builder = None
    if request.function:
        builder = partial(call_builder, path, request.function, request.checkpoint)
    reader = reader_class(path, builder)
    if request.checkpoint and not builder:
        add_real_examples(reader, Path(request.checkpoint), request.settings)
    return reader


def write_expected(request: Request, trace: Trace) -> None:
    """Write what `request` asks of the reference: cases, or the values inside a model."""
    if isinstance(request, WriteInnerValues):
        trace.send(Finished(_write_inner_values(request.original, Path(request.into))))
        return
    if isinstance(request, WriteCases):
        for case in request.cases:
            _write_case(case)
    else:
        assert isinstance(request, WriteCase)
        _write_case(request)
    trace.send(Finished())


def _write_case(request: WriteCase) -> None:
    case = Case(request)
    if request.format in READERS:
        case.fill(partial(open_model, request), request.format)
    else:
        case.fill_for_code(request.format)
    write_case(Path(request.case), case.facts, case.sets)


def _write_inner_values(request: WriteCase, into: Path) -> str | None:
    """Write every value inside the model of `request` to the file `into`, or return why not."""
    reader: Any = open_model(request)
    sets = read_sets(Path(request.case))
    try:
        if sets:
            inputs = sets[0]["inputs"]
        else:
            inputs = make_inputs(reader.inputs, {}, request.settings)
        values = reader.by_name(inputs)
        values.update(reader.inner_values(inputs))
    except (Invalid, NoReference, Rejected, Unfed) as error:
        return str(error)
    write_case(into, {"names": list(values)}, [{"values": list(values.values())}])
    return None
