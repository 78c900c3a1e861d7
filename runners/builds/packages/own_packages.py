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
    """Of what provides these top-level modules here, and of all that it needs."""
    pins: dict[str, str] = {}
    wanted = [name for module in modules for name in _providers().get(module, ())]
    while wanted:
        name = canonicalize_name(wanted.pop())
        if name not in pins and (version := _version(name)):
            pins[name] = f"{name}=={version}"
            needs = map(Requirement, metadata.requires(name) or ())
            wanted += [r.name for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
    return tuple(sorted(pins.values()))


def python_with(pins: Iterable[str]) -> tuple[str, Lease | None]:
    """This interpreter if it has them all. Also returns what keeps another in the cache."""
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
