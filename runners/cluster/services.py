"""What a node does to generate and convert models and run references, with zoowatch's packages."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.builds.packages.own_packages import python_with
from zoowatch.runners.cluster.probes import SERVICES, HeldProbe, machine
from zoowatch.runners.host.attempts import death_of
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.host.supervisor import Died, Launch, Probe
from zoowatch.zoo import suites
from zoowatch.zoo.support.cache import make_once
from zoowatch.zoo.support.errors import Transient, Untestable
from zoowatch_probe.protocol import (
    Broken,
    Convert,
    Converting,
    Finished,
    Generate,
    Options,
    WriteCase,
    WriteCases,
    WriteInnerValues,
)

SUITES = Path(suites.__file__).parent
_CONVERSION_SECONDS = 3600
_CASE_SECONDS = 4 * 3600  # The reference runs each data set about ten times.


class Service(NamedTuple):
    """A probe that runs on our own packages, and not on a build's."""

    options: Options
    requires: tuple[str, ...]  # what the models need beside our own packages
    pins: tuple[str, ...]  # those of the driver's packages that another node has to match

    def start(self) -> HeldProbe:
        python, lease = python_with(self.pins)
        launch, extras = with_extras(Launch(python, self.options), self.requires)
        return Probe(launch), (lease, extras)

    @contextlib.contextmanager
    def probe(self) -> Iterator[Probe]:
        with machine(alone=False):
            yield SERVICES.get(self, self.start)


def generate(service: Service, generator: str, into: FileSet) -> tuple[()]:
    def fill(folder: Path) -> None:
        with service.probe() as probe:
            probe.answer(Generate(SUITES, generator, folder), Finished)

    make_once(into.folder(), fill, generator)
    return ()


def write_case(service: Service, request: WriteCase) -> tuple[()]:
    """Have the reference write a model's case. If it dies twice, write the case without it.

    Such a model is still run, as it may kill the build as well.
    """
    with service.probe() as probe:
        for _ in range(2):
            try:
                probe.answer(request, Finished, _CASE_SECONDS)
                return ()
            except Died as error:
                death = f"the reference fails on the model, as {error.message}"
        probe.answer(replace(request, death=death), Finished)
    return ()


def write_small_cases(service: Service, request: WriteCases) -> tuple[()]:
    """Write cases until one fails. The driver has the rest written one by one."""
    with service.probe() as probe, contextlib.suppress(Untestable):
        probe.answer(request, Finished)
    return ()


def write_inner_values(service: Service, request: WriteInnerValues) -> Iterator[str | None]:
    """Have the reference write a model's inner values. Yield why it cannot, or None."""
    with service.probe() as probe:
        yield probe.answer(request, Finished).refusal


def convert(service: Service, request: Convert, into: FileSet, label: str) -> tuple[()]:
    """Convert a model `into` the cache. A converter's refusal or death is kept as its result."""

    def fill(folder: Path) -> None:
        with service.probe() as probe:
            transcript = probe.ask(request, _CONVERSION_SECONDS, float("inf"))
        end = transcript.last(Finished)
        broken = transcript.last(Broken)
        death = death_of(transcript) if transcript.last(Converting) else None
        if not end and not death:
            kind = Untestable if broken or transcript.stopped_for else Transient
            reason = broken.message if broken else "it was stopped"
            raise kind(f"Converting it did not finish: {reason}", transcript.log)
        fault = end.refusal if end else death
        (folder / "fault.json").write_text(json.dumps(fault))

    make_once(into.folder(), fill, label)
    return ()
