"""Has the nodes run the generators of built-in suites."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from zoowatch.runners.builds.packages.own_packages import pins_for
from zoowatch.runners.cluster import services
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.sweep.references import ONNX_MODULES, TENSORFLOW_MODULES, options_for
from zoowatch.zoo.models.formats import FORMATS, reference_id
from zoowatch.zoo.models.suites import GENERATOR_FORMATS, GENERATOR_REQUIRES
from zoowatch.zoo.support.cache import cache_entry, is_ready
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest, tree_digest


def generate(
    tasks: TaskStream,
    say: Callable[[str], None],
    generators: Sequence[str],
    scratch: Path | None = None,
    before: Callable[[], None] = lambda: None,
) -> list[Path | Untestable]:
    """Returns the folder with the models of each of `generators`, or else why it failed.

    The folders are in `scratch` if that is given, and else in the cache. `before` is called if
    any has to be made.
    """
    outcomes: dict[str, Path | Untestable] = {}

    def on_done(generator: str, done: Done) -> None:
        if error := done.error:
            outcomes[generator] = Untestable(f"Generating {generator} failed: {error}", error.log)

    has_said = False
    for generator in generators:
        whole = generator.partition("#")[0]
        name = _folder_name(whole)
        if not is_ready(cache_entry("suites", name)):  # The whole has every part.
            name = _folder_name(generator)
        folder = scratch / name if scratch else cache_entry("suites", name)
        outcomes[generator] = folder
        if not is_ready(folder):
            if not scratch and not has_said:
                say("Generating built-in models; they will be cached.")
                has_said = True
            before()
            into = FileSet(name, folder, cache_name="suites")
            call = partial(_call, generator, into, tasks.is_remote)
            tasks.submit(Task(call, then=partial(on_done, generator)))
    tasks.finish()
    return [outcomes[generator] for generator in generators]


def _folder_name(generator: str) -> str:
    whole, _, prefix = generator.partition("#")
    source = tree_digest(services.SUITES)  # All of it, as generators import from each other.
    key = digest(source, list(map(reference_id, FORMATS)), _requires(generator), prefix)
    return f"{whole.replace(':', '.')}-{key[:16]}"


def _requires(generator: str) -> tuple[str, ...]:
    return GENERATOR_REQUIRES.get(_module_of(generator), ())


def _module_of(generator: str) -> str:
    return re.split("[:@#]", generator)[0]


def _call(generator: str, into: FileSet, is_remote: bool) -> Call:
    pins = pins_for(ONNX_MODULES | TENSORFLOW_MODULES) if is_remote else ()
    options = options_for(GENERATOR_FORMATS.get(_module_of(generator)))
    service = services.Service(options, _requires(generator), pins)
    return Call(services.generate, (service, generator, into), makes=into)
