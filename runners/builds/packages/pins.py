"""Chooses the packages of a build's environment."""

import contextlib
import tomllib
from collections.abc import Sequence
from datetime import datetime, timedelta

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.packages.published import oldest_release
from zoowatch.runners.builds.packages.uv import NoSolution, resolve
from zoowatch.runners.compilers.compiler import Compiler

# Packages that are released together reach the index over some hours.
_GRACE = timedelta(days=1)


def choose_packages(
    compiler: Compiler,
    own: Sequence[str],
    date: datetime | None,
    python: str,
    preferring: Sequence[str] = (),
) -> list[str]:
    """Pins the compiler's `own` requirements as of `date`, the config's, and the frontends.

    Today's dependencies can break yesterday's compiler, so those are dated. The config's pins
    and the frontends are not: a dated onnx could not read today's models. Any pin in
    `preferring` stays if it can.
    """
    pinned, loose = [], list(own)
    for text in compiler.requires:
        if is_pin(text):
            pinned.append(text)
        else:
            loose.append(text)
    pins = []
    if loose and date:
        pins = _resolve_as_of(date + _GRACE, loose, python, preferring)
    elif loose:
        pins = resolve(loose, python, preferring=preferring)
    if pinned:
        pins = resolve(loose + pinned, python, preferring=pins)

    in_config = {package_name(text) for text in compiler.requires}
    usual_frontends = compiler.adapter.manifest.frontend_packages
    frontends = [text for text in usual_frontends if package_name(text) not in in_config]
    frontend_names = [package_name(text) for text in frontends]
    # A frontend that the compiler itself requires still gets our version, if it allows that.
    others = [pin for pin in pins if package_name(pin) not in frontend_names]
    try:
        return resolve(loose + others + frontends, python)
    except NoSolution:  # An old Python or NumPy: take the newest frontends that fit it.
        return resolve(loose + others + frontend_names, python)


def _resolve_as_of(
    date: datetime, requirements: Sequence[str], python: str, preferring: Sequence[str]
) -> list[str]:
    """Pins `requirements` as of `date`. One that nothing so old satisfies gets its oldest release.

    A commit may ask for a version that is still to come. The newest is the least like that.
    """
    try:
        return resolve(requirements, python, as_of=date, preferring=preferring)
    except NoSolution:
        later_pins = {}
        for text in requirements:
            oldest = oldest_release(text, python)
            if oldest and oldest.uploaded and oldest.uploaded > date:
                later_pins[text] = f"{package_name(text)}=={oldest.version}"
    rest = [text for text in requirements if text not in later_pins]
    dated = _resolve_nearly_as_of(date, rest, python, preferring) if rest else []
    return resolve([*requirements, *later_pins.values()], python, preferring=dated)


def _resolve_nearly_as_of(
    date: datetime, requirements: Sequence[str], python: str, preferring: Sequence[str]
) -> list[str]:
    """Pins `requirements` as of `date`, but for the packages that cannot be had so.

    uv passes over every file without an upload time. Yet an index that gives none may also have
    copies of dated packages, so each package keeps the date if there is a solution with it.
    """
    with contextlib.suppress(NoSolution):
        return resolve(requirements, python, as_of=date, preferring=preferring)
    pins = resolve(requirements, python, preferring=preferring)
    undated = [package_name(pin) for pin in pins]
    for name in undated.copy():
        others = [other for other in undated if other != name]
        with contextlib.suppress(NoSolution):
            pins = resolve(requirements, python, as_of=date, undated=others, preferring=preferring)
            undated = others
    return pins


def pinned_versions(pins: Sequence[str]) -> dict[str, str]:
    """Maps the package of each of `pins` to its version, or to its URL."""
    return {package_name(pin): Requirement(pin).url or pin.rpartition("=")[2] for pin in pins}


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def is_pin(text: str) -> bool:
    requirement = Requirement(text)
    if requirement.url:
        return True
    return any(specifier.operator in ("==", "===") for specifier in requirement.specifier)


def declared_in(pyproject: str | None) -> tuple[str | None, list[str] | None]:
    """Returns the name and the requirements in `pyproject`. Each is None if only a build tells."""
    name = None
    with contextlib.suppress(tomllib.TOMLDecodeError, KeyError, TypeError, InvalidRequirement):
        project = tomllib.loads(pyproject or "")["project"]
        if project.get("name"):
            name = canonicalize_name(project["name"])
        if "dependencies" not in project.get("dynamic", []):
            return name, [str(Requirement(text)) for text in project.get("dependencies", [])]
    return name, None
