"""Runs the references and the suite generators, in zoowatch's own pinned environment."""

import queue
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runners.cluster.supervisor import Launch, Probe
from runners.processes import PROBE
from zoo.cache import cache_folder, make_once
from zoo.errors import Untestable
from zoo.hashing import digest, tree_digest
from zoo.models.model import FORMATS, Model, reference_id

_INPUT_SETTINGS = {"shapes", "dims", "dynamic", "inputs", "outputs", "ranges", "seed", "run"}
EDITED = "Its files changed while the run was going on. Run it again."


def generate(generator: str, say: Callable[[str], None]) -> Path:
    """The folder with a generator's models."""

    def fill(folder: Path) -> None:
        say(f"Generating the models of {generator}; they will be cached.")
        try:
            with Probe(Launch(sys.executable, "generators.service")) as probe:
                probe.answer({"generator": generator, "folder": folder})
        except Untestable as error:
            raise Untestable(f"Generating {generator} failed: {error}", error.log) from error

    key = digest(
        tree_digest(PROBE.parent / "generators"), list(map(reference_id, FORMATS.values()))
    )
    return make_once(cache_folder("suites") / f"{generator}-{key[:16]}", fill)


def case_file(model: Model) -> Path:
    return cache_folder("cases") / f"{model.id}.case"


def prepare_cases(
    models: Sequence[Model], workers: int, advance: Callable[[], None]
) -> dict[str, Untestable]:
    """Write the case file of each model. Returns what went wrong, by model id."""
    waiting: queue.SimpleQueue[Model] = queue.SimpleQueue()
    for model in sorted(models, key=lambda model: model.format, reverse=True):
        waiting.put(model)
    failures: dict[str, Untestable] = {}
    stopping = threading.Event()

    def work() -> None:
        probes: dict[str, Probe] = {}
        try:
            while not stopping.is_set():
                model = waiting.get_nowait()
                try:
                    if model.format not in probes or not probes[model.format].alive:
                        options = {"format": model.format}
                        probes[model.format] = Probe(
                            Launch(sys.executable, "references.prepare", options)
                        )
                    probes[model.format].answer(_request(model))
                except Untestable as error:
                    failures[model.id] = Untestable(
                        f"The reference failed on this model: {error.message.rstrip('.')}. To do "
                        "without it, give the model `inputs` and `outputs`, or `run = false`.",
                        error.log,
                    )
                if not model.stamp.holds():
                    case_file(model).unlink(missing_ok=True)
                    failures[model.id] = Untestable(EDITED)
                advance()
        except queue.Empty:
            pass
        finally:
            for probe in probes.values():
                probe.close()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(min(workers, len(models)))]:
                worker.result()
        finally:
            stopping.set()
    return failures


def _request(model: Model) -> dict[str, object]:
    return {
        "model": model.path,
        "case": case_file(model),
        "data_sets": [vars(data_set) for data_set in model.data_sets],
        "settings": model.settings.model_dump(include=_INPUT_SETTINGS),
    }
