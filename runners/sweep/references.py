"""Runs references, converters and suite generators, in zoowatch's own pinned environment."""

import queue
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import cast

from runners.builds.packages.extras import with_extras
from runners.host.processes import PROBE
from runners.host.supervisor import Died, Launch, Probe
from runners.probe.cases import is_whole
from runners.probe.protocol import (
    DataFiles,
    Finished,
    Generate,
    InputSettings,
    Options,
    WriteCase,
    WriteCases,
)
from zoo.cache import cache_folder, make_once
from zoo.errors import Untestable
from zoo.hashing import digest, file_digest, tree_digest
from zoo.models.formats import FORMATS, reference_id
from zoo.models.model import Model
from zoo.models.suites import GENERATOR_REQUIRES

EDITED = "Its files changed while the run was going on. Run it again."
# Bump when a case would hold more, or be made where it could not be. Results stay as they are.
CASE_VERSION = 3
_SMALL, _TOGETHER = 1 << 17, 50  # bytes, and models


def generate(generator: str, say: Callable[[str], None]) -> Path:
    """The folder in the cache with a generator's models."""

    def fill(folder: Path) -> None:
        say(f"Generating the models of {generator}; they will be cached.")
        generate_into(folder, generator)

    top, package = PROBE.parent / "generators", generator.rpartition(".")[0]
    shared = [file_digest(file) for file in sorted(top.glob("*.py"))]
    source = [shared, tree_digest(top / package) if package else None]
    key = digest(source, list(map(reference_id, FORMATS)), _requires(generator))
    return make_once(cache_folder("suites") / f"{generator.replace(':', '.')}-{key[:16]}", fill)


def generate_into(folder: Path, generator: str) -> Path:
    try:
        launch = Launch(sys.executable, Options("generators.service"))
        launch, _lease = with_extras(launch, _requires(generator))
        with Probe(launch) as probe:
            probe.answer(Generate(generator, folder), Finished)
    except Untestable as error:
        raise Untestable(f"Generating {generator} failed: {error}", error.log) from error
    return folder


def _requires(generator: str) -> tuple[str, ...]:
    return GENERATOR_REQUIRES.get(generator.partition(":")[0], ())


def case_file(model: Model) -> Path:
    return cache_folder("cases") / f"{model.id}.{CASE_VERSION}.case"


def prepare_cases(
    models: Sequence[Model], workers: int, advance: Callable[[], None]
) -> dict[str, Untestable]:
    """Write the case file of each model. Returns what went wrong, by model id."""

    def prepare(probe: Probe, model: Model) -> None:
        try:
            _write_case(probe, case_request(model))
        except Untestable as error:
            remedy = (
                "If it lacks a package, add that to the model's `requires`."
                if model.function
                else "To do without it, give the model `inputs` and `outputs`, or `run = false`."
            )
            message = f"The reference failed on this model: {error.message.rstrip('.')}. {remedy}"
            raise Untestable(message, error.log) from error
        finally:
            if not model.is_current():
                case_file(model).unlink(missing_ok=True)
                raise Untestable(EDITED)

    done = _prepare_small_ones(models, workers, advance) if len(models) > _TOGETHER else set()
    rest = [model for model in models if model.id not in done]
    return with_probes("references.prepare", rest, prepare, workers, advance)


def _write_case(probe: Probe, request: WriteCase) -> None:
    """A model that always kills the reference is still run, as it may kill the build as well."""
    for _ in range(2):
        try:
            probe.answer(request, Finished)
            return
        except Died as error:
            death = error.message
    probe.answer(replace(request, death=f"the reference fails on the model, as {death}"), Finished)


def _prepare_small_ones(
    models: Sequence[Model], workers: int, advance: Callable[[], None]
) -> set[str]:
    """Many in each fork. Returns the ids that are done: one failure leaves its successors out."""
    small = [m for m in models if m.format == "onnx" and m.size < _SMALL and not m.requires]
    groups = {small[n].id: small[n : n + _TOGETHER] for n in range(0, len(small), _TOGETHER)}
    done: set[str] = set()

    def prepare(probe: Probe, first: Model) -> None:
        try:
            probe.answer(WriteCases(list(map(case_request, groups[first.id]))), Finished)
        finally:
            for model in groups[first.id]:
                if not model.is_current():
                    case_file(model).unlink(missing_ok=True)
                elif is_whole(case_file(model)):
                    done.add(model.id)
                    advance()

    with_probes("references.prepare", small[::_TOGETHER], prepare, workers, lambda: None)
    return done


def with_probes(
    service: str,
    models: Sequence[Model],
    work: Callable[[Probe, Model], None],
    workers: int,
    advance: Callable[[], None],
) -> dict[str, Untestable]:
    """Do `work` for each model, with a probe that can read it. Returns the failures, by id."""
    waiting: queue.SimpleQueue[Model] = queue.SimpleQueue()
    for model in sorted(models, key=_needs, reverse=True):
        waiting.put(model)
    failures: dict[str, Untestable] = {}
    stopping = threading.Event()

    def serve() -> None:
        probe, loaded = None, None
        try:
            while not stopping.is_set():
                model = waiting.get_nowait()
                try:
                    if probe and (loaded != _needs(model) or not probe.alive):
                        probe.close()
                        probe = None
                    if probe is None:
                        launch = Launch(sys.executable, Options(service, model.format))
                        launch, _lease = with_extras(launch, model.requires)
                        probe, loaded = Probe(launch), _needs(model)
                    work(probe, model)
                except Untestable as error:
                    failures[model.id] = error
                advance()
        except queue.Empty:
            pass
        finally:
            if probe:
                probe.close()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(serve) for _ in range(min(workers, len(models)))]:
                worker.result()
        finally:
            stopping.set()
    return failures


def _needs(model: Model) -> tuple[str, ...]:
    """Equal for models that one probe can read."""
    return *FORMATS[model.format].reference[:1], *model.requires


def case_request(model: Model) -> WriteCase:
    settings = model.settings.model_dump(include=set(InputSettings.__annotations__))
    return WriteCase(
        model.path,
        model.format,
        model.function,
        model.checkpoint,
        case_file(model),
        [DataFiles(each.inputs, each.outputs, each.by_name, each.name) for each in model.data_sets],
        cast(InputSettings, settings),
    )
