"""Chooses the packages of a build's environment."""

import contextlib
import tomllib
from collections.abc import Sequence
from datetime import datetime, timedelta

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.packages.uv import NoSolution, oldest_release, resolve
from zoowatch.runners.compilers.compiler import Compiler

# Packages that are released together reach the index over some hours.
_GRACE = timedelta(days=1)


def choose_packages(
    compiler: Compiler, own: Sequence[str], date: datetime | None, python: str
) -> list[str]:
    """Pins for the compiler's `own` requirements as of `date`, the config's, and the frontends.

    Today's dependencies can break yesterday's compiler, so those are dated. The config's pins
    and the frontends are not: a dated onnx could not read today's models.
    """
    requires = compiler.requires
    pinned = [text for text in requires if is_pin(text)]
    loose = [*own, *(text for text in requires if text not in pinned)]
    pins = _as_of(date and date + _GRACE, loose, python) if loose else []
    if pinned:
        pins = resolve([*loose, *pinned], python, preferring=pins)

    named = {package_name(text) for text in requires}
    frontends = [
        text
        for text in compiler.adapter.manifest.frontend_packages
        if package_name(text) not in named
    ]
    # A frontend that the compiler itself requires still gets our version, if it allows that.
    others = [pin for pin in pins if package_name(pin) not in map(package_name, frontends)]
    try:
        return resolve([*loose, *others, *frontends], python)
    except NoSolution:  # An old Python or NumPy: take the newest frontends that fit it.
        return resolve([*loose, *others, *map(package_name, frontends)], python)


def _as_of(date: datetime | None, requirements: Sequence[str], python: str) -> list[str]:
    """What nothing of that date satisfies gets the oldest release that does.

    A commit may ask for a version that is still to come. The newest is the least like that.
    """
    try:
        return resolve(requirements, python, as_of=date)
    except NoSolution:
        oldest = {text: oldest_release(text, python) for text in requirements if date}
        later = {
            text: f"{package_name(text)}=={release.version}"
            for text, release in oldest.items()
            if date and release and release.uploaded and release.uploaded > date
        }
        if not later:
            raise
    rest = [text for text in requirements if text not in later]
    dated = resolve(rest, python, as_of=date) if rest else []
    return resolve([*requirements, *later.values()], python, preferring=dated)


def pinned_versions(pins: Sequence[str]) -> dict[str, str]:
    return {package_name(pin): Requirement(pin).url or pin.partition("==")[2] for pin in pins}


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def is_pin(text: str) -> bool:
    requirement = Requirement(text)
    return bool(requirement.url) or any(s.operator in ("==", "===") for s in requirement.specifier)


def declared_in(pyproject: str | None) -> tuple[str | None, list[str] | None]:
    """A project's name and requirements. None where only its own build can tell."""
    name = None
    with contextlib.suppress(tomllib.TOMLDecodeError, KeyError, TypeError, InvalidRequirement):
        project = tomllib.loads(pyproject or "")["project"]
        name = project.get("name") and canonicalize_name(project["name"])
        if "dependencies" not in project.get("dynamic", []):
            return name, [str(Requirement(text)) for text in project.get("dependencies", [])]
    return name, None
