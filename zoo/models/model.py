"""One entry of the zoo."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.config.pipelines import Passes
from zoowatch.zoo.models import pretrained
from zoowatch.zoo.models.data_folders import DataSet
from zoowatch.zoo.models.external_data import external_files
from zoowatch.zoo.models.formats import FORMATS, PROCESSORS, converter_id, format_of, reference_id
from zoowatch.zoo.support.cache import cache_folder, write_whole
from zoowatch.zoo.support.hashing import Stamp, digest, file_digest
from zoowatch.zoo.support.python_files import (
    defines_tests,
    files_of_test,
    imported_packages,
    script_files,
)

# Bump this when the probe could give a test another verdict than the one that is stored.
_PYTEST_VERSION = 3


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
    # That argument, if it came by way of `nightly`, which finds other models for another compiler.
    own_origin: str | None = None
    download: str | None = None  # where it is still to be fetched from
    is_repository: bool = False  # That address names no file, so `path` is our choice.
    stands_at: str | None = None  # the working tree's file, if this is an older commit's version
    checkpoint: Path | None = None  # the folder for its builder, or an ONNX file's processors
    problem: str | None = None  # why we could not get it
    entry: str | None = None  # the function of a file of IR, or the part of a pretrained model
    is_part: bool = False  # The file has other entries, so its name ends in @ENTRY.
    test: str | None = None  # a pytest test's id within its file; "" for the file as a whole
    in_checkout: str | None = None  # a test's or a script's file, where each commit has its own
    test_folder: Path | None = None  # or else a test's project, from which pytest runs it
    folder_state: str = ""  # of that project, or of its builder's folder
    listed_from: str | None = None  # the last version of its file that was seen to have the test
    listed_on: frozenset[str] = frozenset()  # the labels of the builds that have listed it
    deleted_on: frozenset[str] = frozenset()  # the labels of the commits that have deleted it
    is_deleted: bool = False  # on the newest of the command's builds
    is_named: bool = False  # by the config or a built-in suite, and not after its file
    settings_file: Path | None = None  # where its folder may have settings for it
    configured: ModelSettings = field(default_factory=ModelSettings)  # the config's part of them

    def tuned_by(self, entry: ModelSettings | None) -> Self:
        """Return it with the settings of the config's `entry` laid over those that it has."""
        return replace(
            self,
            settings=self.settings.overlaid_with(entry),
            configured=self.configured.overlaid_with(entry),
        )

    @property
    def location(self) -> str:
        return self.download or self.stands_at or str(self.path)

    @property
    def name_ending(self) -> str:
        """What its name has after the name of its file."""
        return f"@{self.entry}" if self.is_part else ""

    @property
    def file(self) -> Path:
        """What the driver reads of it. A blank file stands for code in a checkout."""
        if not self.in_checkout:
            return self.path
        blank = cache_folder("tests") / "code_in_checkout.py"
        if not blank.exists():
            write_whole(blank, "pass\n")
        return blank

    @cached_property
    def format(self) -> str:
        """A key of FORMATS. For a builder, the imports of its file decide."""
        if self.test is not None:
            return "script"
        if not self.function:
            return format_of(self.path)
        packages = imported_packages(self.path)
        if "tvm" in packages:
            return "builder"
        if packages & {"torch", "torchvision", "transformers", "timm"}:
            return "torch-builder"
        if packages & {"keras", "tensorflow"}:
            return "keras-builder"
        return "builder"

    @property
    def function(self) -> str | None:
        """The name of its builder, if it has one."""
        if not self.settings.builder:
            return None
        return self.settings.builder.rpartition(":")[2]

    @property
    def given_files(self) -> list[Path]:
        """Its data and its checkpoint."""
        files = [*self.settings.inputs.values(), *self.settings.outputs]
        for data_set in self.data_sets:
            files += data_set.inputs + data_set.outputs
        return files + _files_in(self.checkpoint)

    @property
    def requires(self) -> tuple[str, ...]:
        """What has to be installed to read it."""
        return (*FORMATS[self.format].requires, *self.settings.requires)

    @property
    def reference_requires(self) -> tuple[str, ...]:
        """What has to be installed to read it, and to make its inputs."""
        if self.checkpoint and not self.function:
            return (*PROCESSORS, *self.requires)
        return self.requires

    @property
    def needs(self) -> tuple[tuple[str, ...], bool]:
        """What its jobs need of a probe. Jobs with equal needs can share one."""
        return self.requires, self.settings.gpu


@dataclass(frozen=True)
class Model(Source):
    id: str = ""
    external: list[Path] = field(default_factory=list)  # the files beside it that it needs
    stamp: Stamp = field(default_factory=Stamp)

    @property
    def case_id(self) -> str:
        """An id for its case and its conversions. A builder may read any file in its folder."""
        if self.function and self.folder_state:
            return digest(self.id, self.folder_state)
        return self.id

    @property
    def size(self) -> int:
        """Its bytes, as they were when it was identified."""
        return sum(size for _, size, *_ in self.stamp.marks)

    def is_current(self) -> bool:
        """Whether its files still hold what its id was made from."""
        return self.stamp.holds() or identify(self).id == self.id


def identify(source: Source) -> Model:
    """Give `source` an id, made from all that decides its inputs and expected outputs."""
    fields = {name: getattr(source, name) for name in Source.__dataclass_fields__}
    if source.problem is None:
        try:
            external = [file for file in companions(source) if file.is_file()]
            stamped = external
            if FORMATS[source.format].is_source:  # A script may write the files that it names.
                stamped = [file for file in external if file.suffix == ".py"]
            stamp = Stamp.of([source.file, *stamped, *source.given_files])
            return Model(**fields, id=_content_id(source, external), external=external, stamp=stamp)
        except OSError as error:
            fields["problem"] = f"Cannot read {error.filename}: {error.strerror}."
    return Model(**fields, id=digest("missing", source.name))


def companions(source: Source) -> list[Path]:
    """Return the other files that are needed to load `source`."""
    if source.in_checkout:
        return []
    if source.test_folder:
        return files_of_test(source.path, source.test_folder)
    if source.format in ("onnx", "onnx-text"):
        return external_files(source.path)
    if source.format == "saved-model":
        folder = source.path.parent
        return _files_in(folder / "variables") + _files_in(folder / "assets")
    if source.format == "pretrained":
        files = pretrained.files_in(source.path.parent, source.settings.trust)
        return [file for file in files if file != source.path]
    if source.path.suffix.lower() == ".py":
        return script_files(source.path)
    return []


def _files_in(folder: Path | None) -> list[Path]:
    """Return the files below `folder` that are not hidden."""
    if folder is None:
        return []
    files = []
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden:
            files.append(path)
    return sorted(files)


def _content_id(source: Source, external: list[Path]) -> str:
    """Hash the files and settings of `source`. Stored results rest on each part and its place."""
    settings = source.settings
    data_sets = [[_digests(data.inputs), _digests(data.outputs)] for data in source.data_sets]
    return digest(
        [reference_id(source.format), converter_id(source.format), settings.requires],
        file_digest(source.file),
        {os.path.relpath(file, source.path.parent): file_digest(file) for file in external},
        data_sets,
        {name: file_digest(file) for name, file in settings.inputs.items()},
        _digests([*settings.outputs, *_files_in(source.checkpoint)]),
        [settings.shapes, settings.dims, settings.ranges, settings.dynamic, settings.seed],
        [settings.run, source.function, source.passes.id],
        *_optional_parts(source),
    )


def _digests(files: list[Path]) -> list[str]:
    return [file_digest(file) for file in files]


def _optional_parts(source: Source) -> list[object]:
    """Return the parts of the id that only some models have. One added here changes no other id."""
    parts: list[object] = []
    if source.settings.signature:
        parts.append(source.settings.signature)
    if source.test is not None or source.in_checkout:
        parts.append([source.test, source.in_checkout, _PYTEST_VERSION])
    if source.format == "script" and defines_tests(source.file):
        parts.append(["pytest", _PYTEST_VERSION])
    if source.settings.cross_check:
        parts.append("cross_check")
    if not source.settings.decompose:
        parts.append("undecomposed")
    if source.settings.reload:
        parts.append("reload")
    if source.settings.keep_weights:
        parts.append("keep_weights")
    if source.format == "pretrained" or source.is_repository:
        parts.append([source.settings.dtype, source.settings.trust, source.reference_requires])
    if source.settings.fails_if_it_prints:
        parts.append(source.settings.fails_if_it_prints)
    names = []
    for data_set in source.data_sets:
        if data_set.name:
            inputs = [file.stem for file in data_set.inputs] if data_set.by_name else []
            names.append([data_set.name, inputs])
    if names:
        parts.append(names)
    return parts
