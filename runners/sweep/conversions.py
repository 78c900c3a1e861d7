"""Converts models for compilers that cannot read them. Each result is kept, a refusal too."""

import json
from dataclasses import dataclass
from pathlib import Path

from zoowatch.runners.cluster import services
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.host.file_sets import FileInSet, FileSet
from zoowatch.runners.sweep.references import (
    CASE_VERSION,
    case_file,
    case_request,
    service_for,
    stored_case,
)
from zoowatch.zoo.models.external_data import external_files
from zoowatch.zoo.models.formats import FORMATS, ONNX_EXPORTER, converter_id
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.support.cache import cache_entry, is_ready
from zoowatch.zoo.support.hashing import digest
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.protocol import Convert


@dataclass(frozen=True)
class Conversion:
    model: Model
    format: str  # the one that it is converted to

    @property
    def folder(self) -> Path:
        settings = self.model.settings
        key = digest(self.model.case_id, self.format, settings.rtol, settings.atol, CASE_VERSION)
        return cache_entry("conversions", key)

    @property
    def file(self) -> Path:
        return self.folder / f"model{FORMATS[self.format].suffixes[0]}"

    @property
    def case(self) -> Path:
        return self.folder / "case"

    @property
    def external(self) -> list[Path]:
        """The files beside the converted one that it needs."""
        return external_files(self.file) if self.format == "onnx" else []

    @property
    def has_fixed_sizes(self) -> bool:
        """Whether the model has a dynamic dimension, and the converted one has none."""
        return read_facts(case_file(self.model))["dynamic"] and not read_facts(self.case)["dynamic"]

    @property
    def is_done(self) -> bool:
        return is_ready(self.folder)

    @property
    def fault(self) -> str | None:
        """Why the converter gave nothing that is fit to test a compiler with."""
        fault: str | None = json.loads((self.folder / "fault.json").read_text())
        if not fault:
            return None
        return f"The converter is at fault, not the compiler ({self}): {fault}"

    def call(self, is_remote: bool) -> Call:
        """Returns the call that has a node make it. The model's case must exist."""
        model = self.model
        case = stored_case(model)
        outputs = FileSet(self.folder.name, self.folder, cache_name="conversions")
        original, needs = case_request(model, case)
        request = Convert(
            original=original,
            to=self.format,
            into=FileInSet(outputs, self.file),
            rtol=model.settings.rtol,
            atol=model.settings.atol,
        )
        service = service_for(model, is_remote)
        if self.format == "onnx" and model.format == "torch-builder":
            service = service._replace(requires=(*service.requires, ONNX_EXPORTER))
        arguments = (service, request, outputs, model.name)
        return Call(services.convert, arguments, [*needs, case.file_set], makes=outputs)

    def __str__(self) -> str:
        return f"{self.model.format} to {self.format}, {converter_id(self.model.format)}"
