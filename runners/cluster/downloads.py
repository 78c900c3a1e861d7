"""Says the size of the packages that a task will install, before the task starts.

A worker installs them when it first needs them, and has no way to speak to the user.
"""

import contextlib
from collections.abc import Callable, Sequence
from functools import cache

from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.extras import extra_pins, real_interpreter
from zoowatch.runners.builds.packages.sizes import download_of
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.jobs import JobRequest
from zoowatch.runners.cluster.services import Service
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.cache import is_ready
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import listing

_WORTH_SAYING = 250_000_000  # bytes


class Downloads:
    """Speaks for this machine, so it is of use only while tasks run here."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._announce_extras = cache(self._extras)
        self._measured: set[tuple[str, ...]] = set()

    def announce(self, call: Call) -> None:
        match call.arguments:
            case (Service() as service, *_) if service.requires:
                self._announce_extras(service.requires, None, None)
            case (UsableBuild() as usable, JobRequest() as request, *_) if request.requires:
                compiler = usable.compiler
                self._announce_extras(request.requires, compiler.python, compiler.package)
            case (CommitSource() as source, *_) if not source.is_installed:
                python = uv.find_python(source.compiler.python)
                self._say_size(f"the packages of {abbreviate(source.label)}", source.pins, python)

    def _extras(
        self, requires: tuple[str, ...], python: str | None, under_test: str | None
    ) -> None:
        interpreter = real_interpreter(uv.find_python(python))
        with contextlib.suppress(Untestable):  # The task meets that too, and reports it.
            pins = extra_pins(requires, interpreter, under_test)
            if not is_ready(uv.environment_folder(pins, interpreter)):
                self._say_size(f"{listing(list(requires))} for the models", pins, interpreter)

    def _say_size(self, what: str, pins: Sequence[str], python: str) -> None:
        key = (python, *pins)
        if key in self._measured or not pins:
            return
        self._measured.add(key)
        download = download_of(pins, python)
        if download.unknown or download.known_bytes >= _WORTH_SAYING:
            self._say(f"Installing {what}. {download}")
