"""Converts models for compilers that cannot read them. Each result is kept, a refusal too."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from runners.host.attempts import death_of
from runners.host.supervisor import Probe
from runners.probe.protocol import Broken, Convert, Converting, Finished
from runners.sweep.references import CASE_VERSION, case_request, with_probes
from zoo.cache import cache_folder, is_ready, make_once
from zoo.errors import Untestable
from zoo.hashing import digest
from zoo.models.formats import FORMATS, converter_id
from zoo.models.model import Model

_SECONDS = 3600


@dataclass(frozen=True)
class Conversion:
    model: Model
    format: str  # the one that it is converted to

    @property
    def folder(self) -> Path:
        settings = self.model.settings
        key = digest(self.model.id, self.format, settings.rtol, settings.atol, CASE_VERSION)
        return cache_folder("conversions") / key

    @property
    def file(self) -> Path:
        return self.folder / f"model{FORMATS[self.format].suffixes[0]}"

    @property
    def case(self) -> Path:
        return self.folder / "case"

    @property
    def is_done(self) -> bool:
        return is_ready(self.folder)

    @property
    def fault(self) -> str | None:
        """Why the converter gave nothing that is fit to test a compiler with."""
        fault: str | None = json.loads((self.folder / "fault.json").read_text())
        return fault and f"The converter is at fault, not the compiler ({self}): {fault}"

    def __str__(self) -> str:
        return f"{self.model.format} to {self.format}, {converter_id(self.model.format)}"


def convert(
    models: Sequence[Model], to: str, workers: int, advance: Callable[[], None]
) -> dict[str, Untestable]:
    """Returns what went wrong on our side, by model id."""

    def work(probe: Probe, model: Model) -> None:
        conversion = Conversion(model, to)

        def fill(folder: Path) -> None:
            tolerance = [model.settings.rtol, model.settings.atol]
            request = Convert(case_request(model), to, conversion.file, tolerance)
            transcript = probe.ask(request, _SECONDS, float("inf"))
            end, broken = transcript.last(Finished), transcript.last(Broken)
            death = death_of(transcript) if transcript.last(Converting) else None
            if not end and not death:
                reason = broken.message if broken else "it was stopped"
                raise Untestable(f"Converting it did not finish: {reason}", transcript.log)
            (folder / "fault.json").write_text(json.dumps(end.refusal if end else death))

        make_once(conversion.folder, fill, model.name)

    return with_probes("references.convert", models, work, workers, advance)
