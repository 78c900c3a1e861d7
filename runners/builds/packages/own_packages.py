"""zoowatch's own packages, for the references and generators that other nodes run."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.packages import uv
from zoowatch.zoo.support.cache import Lease
from zoowatch.zoo.support.errors import Untestable


@cache
def pins_for(modules: frozenset[str]) -> tuple[str, ...]:
    """Pins the packages that provide these top-level `modules` here, and all that they need."""
    wanted = []
    for module in modules:
        wanted += _providers().get(module, [])
    pins: dict[str, str] = {}
    while wanted:
        name = canonicalize_name(wanted.pop())
        if name in pins:
            continue
        version = _version(name)
        if not version:
            continue
        pins[name] = f"{name}=={version}"
        for text in metadata.requires(name) or ():
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                wanted.append(requirement.name)
    return tuple(sorted(pins.values()))


def python_with(pins: Iterable[str]) -> tuple[str, Lease | None]:
    """Returns an interpreter that has all `pins`: this one, or a cached one with its lease."""
    wanted = dict(pin.split("==") for pin in pins)
    if all(_version(name) == version for name, version in wanted.items()):
        return sys.executable, None
    try:
        lease = uv.environment_with(list(pins), sys.executable)
    except Untestable as error:
        raise Untestable(
            f"A node needs the driver's packages for this. {error} Give the nodes your package "
            "index, or install on them what the driver has",
            error.log,
        ) from error
    return str(lease.folder / "bin/python"), lease


@cache
def _providers() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
