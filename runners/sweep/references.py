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
CASE_VERSION = 3
# What references and generators import.
ONNX_MODULES = frozenset({"numpy", "ml_dtypes", "onnx", "onnxruntime"})
TENSORFLOW_MODULES = frozenset({"tensorflow", "keras", "tflite", "flatbuffers"})


def case_file(model: Model) -> Path:
    return cache_entry("cases", f"{model.id}.{CASE_VERSION}.case")


def file_set_of(
    content: str, files: list[Path], owner: Model | Passes | None = None, top: Path | None = None
) -> FileSet:
    if len(files) == 1 and not top:  # Every job has two such sets, and pathlib is slow.
        root, names = files[0].parent, [files[0].name]
    else:
        root = Path(os.path.commonpath([top or files[0].parent, *(f.parent for f in files)]))
        names = [str(file.relative_to(root)) for file in files]
    name = digest(content, names)  # The names count too, as ids leave them out.
    return FileSet(name, root, tuple(files), is_current=owner.is_current if owner else None)


def stored_case(model: Model) -> FileInSet:
    return FileInSet(file_set_of(model.id, [case_file(model)]), case_file(model))


def service_for(name: str, model: Model, is_remote: bool) -> Service:
    modules = ONNX_MODULES
    if FORMATS[model.format].reference and model.format != "onnx":
        modules |= TENSORFLOW_MODULES
    if is_remote and model.format in ("keras-builder", "torch-builder"):  # The reference calls it.
        modules |= imported_packages(model.path)
    pins = pins_for(modules) if is_remote else ()
    # Formats that need none of our packages share a probe.
    is_read = FORMATS[model.format].reference or model.requires
    return Service(Options(name, model.format if is_read else ""), model.requires, pins)


def case_request(model: Model, case: File | None = None) -> tuple[WriteCase, list[FileSet]]:
    """With the files that it names."""
    own = file_set_of(model.id, [model.path, *model.external], model)
    given = model.given_files
    data = file_set_of(model.id, given, model, model.checkpoint) if given else own

    def travelling(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: travelling(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(travelling, value))
        return FileInSet(data, value) if isinstance(value, Path) else value

    settings = model.settings.model_dump(include=set(InputSettings.__annotations__))
    sets = [
        DataFiles(travelling(each.inputs), travelling(each.outputs), each.by_name, each.name)
        for each in model.data_sets
    ]
    request = WriteCase(
        FileInSet(own, model.path),
        model.format,
        model.function,
        travelling(model.checkpoint) if given else model.checkpoint,
        case or case_file(model),
        sets,
        cast(InputSettings, travelling(settings)),
    )
    return request, [own, data]


def reference_call(models: Sequence[Model], is_remote: bool) -> Call:
    """Several small models share one fork, which would cost each more than the work."""
    service = service_for("references.prepare", models[0], is_remote)
    made = NewFiles.in_folder(cache_folder("cases"))
    asked = [case_request(model, FileInSet(made, case_file(model))) for model in models]
    requests, needs = [each for each, _ in asked], [each for _, own in asked for each in own]
    if len(models) == 1:
        return Call(services.write_case, (service, requests[0]), needs, made)
    return Call(services.write_small_cases, (service, WriteCases(requests)), needs, made)


def inner_values_call(model: Model, into: Path, is_remote: bool) -> Call:
    case, made = stored_case(model), NewFiles.in_folder(into.parent)
    original, needs = case_request(model, case)
    arguments = (
        service_for("references.prepare", model, is_remote),
        WriteInnerValues(original, FileInSet(made, into)),
    )
    return Call(services.write_inner_values, arguments, [*needs, case.file_set], made)
