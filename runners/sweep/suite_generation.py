"""Has the nodes run the generators of built-in suites."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from zoowatch.runners.builds.packages.own_packages import pins_for
from zoowatch.runners.cluster import services
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.sweep.references import ONNX_MODULES, TENSORFLOW_MODULES
from zoowatch.zoo.models.formats import FORMATS, reference_id
from zoowatch.zoo.models.suites import GENERATOR_REQUIRES
from zoowatch.zoo.support.cache import cache_entry, is_ready
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest, tree_digest
from zoowatch_probe.protocol import Options


def generate(
    tasks: TaskStream,
    say: Callable[[str], None],
    generators: Sequence[str],
    scratch: Path | None = None,
    before: Callable[[], None] = lambda: None,
) -> list[Path | Untestable]:
    """For each, the folder with its models: in the cache, unless they are for `scratch`.

    `before` is called if any has to be made.
    """
    found: dict[str, Path | Untestable] = {}

    def made(generator: str, done: Done) -> None:
        if error := done.error:
            found[generator] = Untestable(f"Generating {generator} failed: {error}", error.log)

    for generator in generators:
        name = _folder_name(generator)
        folder = found[generator] = scratch / name if scratch else cache_entry("suites", name)
        if not is_ready(folder):
            if not scratch:
                say(f"Generating the models of {generator}; they will be cached.")
            before()
            into = FileSet(name, folder, cache_name="suites")
            call = partial(_call, generator, into, tasks.is_remote)
            tasks.submit(Task(call, partial(made, generator)))
    tasks.finish()
    return [found[each] for each in generators]


def _folder_name(generator: str) -> str:
    source = tree_digest(services.SUITES)  # All of it, as generators import from each other.
    key = digest(source, list(map(reference_id, FORMATS)), _requires(generator))
    return f"{generator.replace(':', '.')}-{key[:16]}"


def _requires(generator: str) -> tuple[str, ...]:
    return GENERATOR_REQUIRES.get(generator.partition(":")[0], ())


def _call(generator: str, into: FileSet, is_remote: bool) -> Call:
    pins = pins_for(ONNX_MODULES | TENSORFLOW_MODULES) if is_remote else ()
    service = services.Service(Options("server.generator_service"), _requires(generator), pins)
    return Call(services.generate, (service, generator, into), makes=into)
