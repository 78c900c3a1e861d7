"""Packages that only some models need, such as PyTorch. They lie beside a build, not in it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoowatch.runners.builds.packages import uv
from zoowatch.runners.host.supervisor import Launch
from zoowatch.zoo.support.cache import Lease, cache_folder, make_once
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest

# Importing these takes seconds, so a probe does it once.
_SLOW = {
    # The last one is for programs with dynamic shapes.
    "torch": ["torch", "torch.export.pt2_archive._package", "torch._dynamo", "torch.export._trace"]
}


def real_interpreter(python: str) -> str:
    """Returns the interpreter behind `python`, so that its virtual environments share extras."""
    return str(Path(python).resolve())


def extra_pins(requires: Sequence[str], interpreter: str, under_test: str | None) -> list[str]:
    """Pins `requires` and all that they need, but for `under_test`. The choice is made once."""

    def choose(folder: Path) -> None:
        pins = uv.resolve(requires, interpreter, without=under_test)
        (folder / "pins.json").write_text(json.dumps(pins))

    key = digest(sorted(requires), interpreter, under_test)
    chosen = make_once(cache_folder("releases") / key, choose)
    pins: list[str] = json.loads((chosen / "pins.json").read_text())
    return pins


def with_extras(
    launch: Launch, requires: Sequence[str], under_test: str | None = None
) -> tuple[Launch, Lease | None]:
    """Returns `launch` with the packages in `requires`, and the lease that keeps them cached.

    The package `under_test` is the build's own, even where one of them asks for another release.
    """
    if not requires:
        return launch, None
    interpreter = real_interpreter(launch.python)
    try:
        pins = extra_pins(requires, interpreter, under_test)
        lease = uv.environment_with(pins, interpreter)
    except Untestable as error:
        raise Untestable(f"The model needs {', '.join(requires)}. {error}", error.log) from error
    slow_imports = []
    for pin in pins:
        name, _, _ = pin.partition("==")
        slow_imports += _SLOW.get(name, [])
    folders = [str(folder) for folder in lease.folder.glob("lib/python*/site-packages")]
    options = replace(
        launch.options,
        packages=[*launch.options.packages, *folders],
        imports=[*launch.options.imports, *slow_imports],
    )
    return replace(launch, options=options), lease
