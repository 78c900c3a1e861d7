"""One entry of the zoo."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.config.pipelines import Passes
from zoowatch.zoo.models.data_folders import DataSet
from zoowatch.zoo.models.external_data import external_files
from zoowatch.zoo.models.formats import FORMATS, converter_id, format_of, reference_id
from zoowatch.zoo.support.hashing import Stamp, digest, file_digest
from zoowatch.zoo.support.python_files import (
    defines_tests,
    files_of_test,
    imported_packages,
    script_files,
)


@dataclass(frozen=True)
class Source:
    """Where a model was found."""

    name: str
    path: Path
    data_sets: list[DataSet] = field(default_factory=list)
    settings: ModelSettings = field(default_factory=ModelSettings)
    passes: Passes = field(default_factory=Passes)  # its own, run before any pipeline's
    metric: Passes = field(default_factory=Passes)  # the user's function, if its metric is one
    suite: str | None = None
    origin: str | None = None  # a MODEL argument that finds it from any folder
    download: str | None = None  # where it is still to be fetched from
    checkpoint: Path | None = None  # the folder that its builder is called with
    problem: str | None = None  # why we could not get it
    test: str | None = None  # a pytest test's id within its file; "" for the file as a whole
    in_checkout: str | None = None  # that file, where each commit has its own
    test_folder: Path | None = None  # or else its project, from which pytest runs it
    is_named: bool = False  # by the config or a built-in suite, and not after its file

    @property
    def location(self) -> str:
        return self.download or str(self.path)

    @cached_property
    def format(self) -> str:
        if not self.function:
            return format_of(self.path)
        packages = imported_packages(self.path)
        if "tvm" not in packages and packages & {"torch", "torchvision", "transformers", "timm"}:
            return "torch-builder"
        return (
            "keras-builder"
            if "tvm" not in packages and packages & {"keras", "tensorflow"}
            else "builder"
        )

    @property
    def function(self) -> str | None:
        return self.settings.builder and self.settings.builder.rpartition(":")[2]

    @property
    def given_files(self) -> list[Path]:
        """Its data and its checkpoint, which only the reference reads."""
        given = [*self.settings.inputs.values(), *self.settings.outputs]
        given += [file for each in self.data_sets for file in [*each.inputs, *each.outputs]]
        return given + _files_in(self.checkpoint)

    @property
    def requires(self) -> tuple[str, ...]:
        """What has to be installed to read it."""
        return (*FORMATS[self.format].requires, *self.settings.requires)


@dataclass(frozen=True)
class Model(Source):
    id: str = ""
    external: list[Path] = field(default_factory=list)  # the files beside it that it needs
    stamp: Stamp = field(default_factory=Stamp)

    @property
    def size(self) -> int:
        """Its bytes, as they were when it was identified."""
        return sum(size for _, size, *_ in self.stamp.marks)

    def is_current(self) -> bool:
        """Whether its files still hold what its id was made from."""
        return self.stamp.holds() or identify(self).id == self.id


def identify(source: Source) -> Model:
    """Name a model by all that decides its inputs and expected outputs."""
    known = {name: getattr(source, name) for name in Source.__dataclass_fields__}
    if source.problem is None:
        try:
            present = [file for file in _companions(source) if file.is_file()]
            # A script may write the files that it names.
            is_source = FORMATS[source.format].is_source
            fixed = [file for file in present if not is_source or file.suffix == ".py"]
            stamp = Stamp.of([source.path, *fixed, *source.given_files])
            return Model(**known, id=_content_id(source, present), external=present, stamp=stamp)
        except OSError as error:
            known["problem"] = f"Cannot read {error.filename}: {error.strerror}."
    return Model(**known, id=digest("missing", source.name))


def _companions(source: Source) -> list[Path]:
    if source.test is not None:
        return files_of_test(source.path, source.test_folder) if source.test_folder else []
    if source.format == "onnx":
        return external_files(source.path)
    if source.format == "saved-model":
        return [f for part in ("variables", "assets") for f in _files_in(source.path.parent / part)]
    return script_files(source.path) if source.path.suffix.lower() == ".py" else []


def _files_in(folder: Path | None) -> list[Path]:
    files = filter(Path.is_file, folder.rglob("*")) if folder else ()
    return sorted(f for f in files if folder and "/." not in f"/{f.relative_to(folder)}")


def _content_id(source: Source, external: list[Path]) -> str:
    settings = source.settings
    return digest(
        [reference_id(source.format), converter_id(source.format), settings.requires],
        file_digest(source.path),
        {os.path.relpath(file, source.path.parent): file_digest(file) for file in external},
        [[list(map(file_digest, s.inputs)), list(map(file_digest, s.outputs))]
         for s in source.data_sets],
        {name: file_digest(file) for name, file in settings.inputs.items()},
        list(map(file_digest, [*settings.outputs, *_files_in(source.checkpoint)])),
        [settings.shapes, settings.dims, settings.ranges, settings.dynamic, settings.seed],
        [settings.run, source.function, source.passes.id],
        *filter(None, _newer_parts(source)),
    )  # fmt: skip


def _newer_parts(source: Source) -> list[object]:
    """Each is empty for a model that is run as in format 3, which so keeps its id."""
    return [
        source.settings.signature,
        source.test is not None and [source.test, source.in_checkout],
        source.format == "script" and defines_tests(source.path) and "pytest",
        source.settings.fails_if_it_prints,
        [[s.name, [f.stem for f in s.inputs if s.by_name]] for s in source.data_sets if s.name],
    ]
