"""One entry of the zoo."""

from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from pathlib import Path

from zoo.config import ModelSettings
from zoo.hashing import Stamp, digest, file_digest
from zoo.models.external_data import external_files
from zoo.models.scripts import script_files
from zoo.pipelines import Passes

FORMATS = {".onnx": "onnx", ".tflite": "tflite", ".relay": "relay"}
# Code runs with the user's rights, so it is never picked up from a folder or a download.
NAMED_FORMATS = FORMATS | {".py": "script", ".relax": "relax"}

# Bump when the same model would get other inputs, expected outputs or tolerances.
_REFERENCE_VERSION = 1
_REFERENCE_PACKAGES = {"onnx": ("onnx", "onnxruntime"), "tflite": ("tensorflow-cpu",)}
_COMPANIONS = {"onnx": external_files, "script": script_files, "builder": script_files}


@dataclass(frozen=True)
class DataSet:
    """The files of one test_data_set_N folder, in the order of the graph's inputs and outputs."""

    inputs: list[Path]
    outputs: list[Path]


@dataclass(frozen=True)
class Source:
    """Where a model was found."""

    name: str
    path: Path
    data_sets: list[DataSet] = field(default_factory=list)
    settings: ModelSettings = field(default_factory=ModelSettings)
    passes: Passes = field(default_factory=Passes)  # its own, run before any pipeline's
    suite: str | None = None
    origin: str | None = None  # a MODEL argument that finds it from any folder
    problem: str | None = None  # why we could not get it

    @property
    def format(self) -> str:
        return (
            "builder" if self.function else NAMED_FORMATS.get(self.path.suffix.lower(), "unknown")
        )

    @property
    def function(self) -> str | None:
        return self.settings.builder and self.settings.builder.rpartition(":")[2]


@dataclass(frozen=True)
class Model(Source):
    id: str = ""
    external: list[Path] = field(default_factory=list)  # the files beside it that it needs
    stamp: Stamp = field(default_factory=Stamp)


def identify(source: Source) -> Model:
    """Name a model by all that decides its inputs and expected outputs."""
    problem = source.problem
    if problem is None:
        try:
            find = _COMPANIONS.get(source.format)
            external = find(source.path) if find else []
            present = [file for file in external if file.is_file()]
            given = [*source.settings.inputs.values(), *source.settings.outputs]
            given += [file for each in source.data_sets for file in [*each.inputs, *each.outputs]]
            # A script may write the files that it names.
            fixed = [f for f in present if source.format == "onnx" or f.suffix == ".py"]
            stamp = Stamp.of([source.path, *fixed, *given])
            return Model(
                **vars(source), id=_content_id(source, present), external=present, stamp=stamp
            )
        except OSError as error:
            problem = f"Cannot read {error.filename}: {error.strerror}."
    return Model(**vars(replace(source, problem=problem)), id=digest("missing", source.name))


def _content_id(source: Source, external: list[Path]) -> str:
    settings = source.settings
    return digest(
        reference_id(source.format),
        file_digest(source.path),
        {str(file.relative_to(source.path.parent)): file_digest(file) for file in external},
        [[list(map(file_digest, s.inputs)), list(map(file_digest, s.outputs))]
         for s in source.data_sets],
        {name: file_digest(file) for name, file in settings.inputs.items()},
        list(map(file_digest, settings.outputs)),
        [settings.shapes, settings.dims, settings.ranges, settings.dynamic, settings.seed],
        [settings.run, source.function, source.passes.id],
    )  # fmt: skip


@cache
def reference_id(model_format: str) -> str:
    packages = [
        f"{name} {installed_version(name)}" for name in _REFERENCE_PACKAGES.get(model_format, ())
    ]
    return ", ".join([f"{model_format} {_REFERENCE_VERSION}", *packages])


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
