"""A model's case, and the calls that have a node's reference write it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from zoowatch.runners.builds.packages.own_packages import pins_for
from zoowatch.runners.cluster import services
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.services import Service
from zoowatch.runners.host.file_sets import FileInSet, FileSet, NewFiles
from zoowatch.zoo.config.pipelines import Passes
from zoowatch.zoo.models.formats import FORMATS
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.support.cache import cache_entry, cache_folder
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.python_files import imported_packages
from zoowatch_probe.protocol import (
    DataFiles,
    File,
    InputSettings,
    Options,
    WriteCase,
    WriteCases,
    WriteInnerValues,
)

# Bump when a case would hold more, or be made where it could not be. Results stay as they are.
CASE_VERSION = 5
# What references and generators import.
ONNX_MODULES = frozenset({"numpy", "ml_dtypes", "onnx", "onnxruntime"})
TENSORFLOW_MODULES = frozenset({"tensorflow", "keras", "tflite", "flatbuffers"})
# The formats that have a reader, by the framework that it imports.
_READ_TOGETHER = (
    ("onnx", "onnx-text", "ort"),
    ("tflite", "saved-model", "keras", "keras-builder", "mlir"),
    ("torch", "torchscript", "torch-builder"),
    ("pretrained",),
)


def case_file(model: Model) -> Path:
    return cache_entry("cases", f"{model.case_id}.{CASE_VERSION}.case")


def file_set_of(
    content: str, files: list[Path], owner: Model | Passes | None = None, top: Path | None = None
) -> FileSet:
    """Returns `files` as a set that is named after `content`, an id of what they hold.

    Its root is the deepest folder that holds them and `top`. `owner` tells if they were edited.
    """
    if len(files) == 1 and not top:  # Every job has two such sets, and pathlib is slow.
        root = files[0].parent
        names = [files[0].name]
    else:
        folders = [file.parent for file in files]
        if top:
            folders.append(top)
        root = Path(os.path.commonpath(folders))
        names = [str(file.relative_to(root)) for file in files]
    name = digest(content, names)  # The names count too, as ids leave them out.
    return FileSet(name, root, tuple(files), is_current=owner.is_current if owner else None)


def given_file_set(model: Model) -> FileSet:
    """Returns the data and the checkpoint of `model`, which must have some."""
    return file_set_of(model.id, model.given_files, model, model.checkpoint)


def stored_case(model: Model) -> FileInSet:
    return FileInSet(file_set_of(model.case_id, [case_file(model)]), case_file(model))


def options_for(model_format: str | None) -> Options:
    """Returns the options of the probe that reads `model_format`, and all else of its framework."""
    for formats in _READ_TOGETHER:
        if model_format in formats:
            return Options("references.service", formats)
    return Options("references.service")


def service_for(model: Model, is_remote: bool) -> Service:
    """Returns the service with the packages that a node needs to read `model`."""
    modules = ONNX_MODULES
    if not ONNX_MODULES.issuperset(FORMATS[model.format].reference):
        modules |= TENSORFLOW_MODULES
    if is_remote and model.format in ("keras-builder", "torch-builder"):  # The reference calls it.
        modules |= imported_packages(model.path)
    pins = pins_for(modules) if is_remote else ()
    return Service(options_for(model.format), model.reference_requires, pins)


def case_request(model: Model, case: File | None = None) -> tuple[WriteCase, list[FileSet]]:
    """Returns the request to write the `case` of `model`, and the file sets that it names."""
    model_files = file_set_of(model.id, [model.file, *model.external], model)
    given = model.given_files
    data_files = given_file_set(model) if given else model_files

    def travelling(value: Any) -> Any:
        """Replaces each path within `value` by one that a node can find."""
        if isinstance(value, dict):
            return {name: travelling(member) for name, member in value.items()}
        if isinstance(value, list):
            return [travelling(member) for member in value]
        if isinstance(value, Path):
            return FileInSet(data_files, value)
        return value

    settings = model.settings.model_dump(include=set(InputSettings.__annotations__))
    data_sets = []
    for data_set in model.data_sets:
        inputs, outputs = travelling(data_set.inputs), travelling(data_set.outputs)
        data_sets.append(DataFiles(inputs, outputs, by_name=data_set.by_name, name=data_set.name))
    request = WriteCase(
        model=FileInSet(model_files, model.file),
        format=model.format,
        function=model.function,
        checkpoint=travelling(model.checkpoint) if given else model.checkpoint,
        case=case or case_file(model),
        data_sets=data_sets,
        settings=cast(InputSettings, travelling(settings)),
    )
    return request, [model_files, data_files]


def reference_call(models: Sequence[Model], is_remote: bool) -> Call:
    """Returns the call that writes the cases of `models`.

    Several small models share one fork, as a fork for each would cost more than the work.
    """
    service = service_for(models[0], is_remote)
    cases = NewFiles.in_folder(cache_folder("cases"))
    requests, needs = [], []
    for model in models:
        request, file_sets = case_request(model, FileInSet(cases, case_file(model)))
        requests.append(request)
        needs += file_sets
    if len(models) == 1:
        return Call(services.write_case, (service, requests[0]), needs, makes=cases)
    return Call(services.write_small_cases, (service, WriteCases(requests)), needs, makes=cases)


def inner_values_call(model: Model, into: Path, is_remote: bool) -> Call:
    """Returns the call that writes the reference's values inside `model` `into` that file."""
    case = stored_case(model)
    outputs = NewFiles.in_folder(into.parent)
    original, needs = case_request(model, case)
    service = service_for(model, is_remote)
    request = WriteInnerValues(original, FileInSet(outputs, into))
    needs.append(case.file_set)
    return Call(services.write_inner_values, (service, request), needs, makes=outputs)
