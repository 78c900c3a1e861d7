"""Finds releases in the user's index, and chooses their packages."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from packaging.version import Version

from zoowatch.runners.builds.packages import published, uv
from zoowatch.runners.builds.packages.installed_releases import installed_releases
from zoowatch.runners.builds.packages.pins import choose_packages, package_name
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.records.flavours import PLAIN
from zoowatch.zoo.records.specs import Spec
from zoowatch.zoo.support.cache import cache_folder, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

_OTHER_PYTHONS = ("3.11", "3.10", "3.9", "3.8", "3.12", "3.13", "3.14")


@dataclass(frozen=True)
class ChosenRelease:
    version: str
    date: str | None
    pins: list[str]
    python: str | None = None  # the version that it needs, if ours will not do


def choose_release(compiler: Compiler, version: str) -> ChosenRelease:
    """Finds the release `version` of `compiler`, and pins its packages.

    The choice is made once, so that the build stays the same and needs no network.
    """
    manifest = compiler.adapter.manifest
    packages = [compiler.package]
    # A fork's versions are its own, so it names its siblings in `requires`.
    if compiler.package == manifest.package:
        in_config = {package_name(text) for text in compiler.requires}
        packages += [name for name in manifest.sibling_packages if name not in in_config]

    def choose(folder: Path) -> None:
        release, python = known_release(compiler, version)
        exact = {package_name(name): _requirement(name, release.version) for name in packages}
        interpreter = uv.find_python(python)
        pins = choose_packages(compiler, list(exact.values()), release.uploaded, interpreter)
        if Version(release.version).local == PLAIN:  # uv's pins would admit any flavour again.
            pins = [exact.get(package_name(pin), pin) for pin in pins]
        chosen = ChosenRelease(
            version=release.version,
            date=release.uploaded.isoformat() if release.uploaded else None,
            pins=pins,
            python=None if python == compiler.python else python,
        )
        (folder / "release.json").write_text(json.dumps(asdict(chosen)))

    wanted = [*packages, version, compiler.requires, manifest.frontend_packages]
    interpreter = Path(uv.find_python(compiler.python)).resolve()
    key = digest(wanted, str(interpreter), bool(compiler.python))
    folder = make_once(cache_folder("releases") / key, choose)
    return ChosenRelease(**json.loads((folder / "release.json").read_text()))


def releases_around(compiler: Compiler, date: datetime, before: int) -> list[published.Release]:
    """Lists the releases and candidates since `date`, and so many from `before` it."""
    releases = []
    older = 0
    # A bound that is a candidate lets candidates in.
    for release in _newest_first(compiler.package, [">=0a0"], uv.find_python(compiler.python)):
        releases.append(release)
        older += release.uploaded is None or release.uploaded < date
        if older == before:
            break
    return releases


def newest_release(compiler: Compiler) -> Spec:
    if compiler.releases:
        installed = list(installed_releases(compiler))
        final = [version for version in installed if not version.is_prerelease]
        return Spec(compiler.name, "release", str(max(final or installed)))
    python = uv.find_python(compiler.python)
    if release := published.newest_release(compiler.package, python):
        return Spec(compiler.name, "release", release.version)
    raise UserError(f"{compiler.package} has no release that fits this Python and platform.")


def find_release(compiler: Compiler, version: str) -> tuple[published.Release, str | None] | None:
    """Returns the release `version` of `compiler`, and the Python that it fits, if there is one.

    Where the config names no Python, any that is installed will do. A `version` without a flavour
    means the one that an installer takes: the last label in alphabetical order, if there is any.
    """
    requests = [compiler.python] if compiler.python else [None, *_OTHER_PYTHONS]
    for request in requests:
        try:
            python = uv.find_python(request)
        except UserError:
            continue
        if release := published.newest_release(_requirement(compiler.package, version), python):
            if Version(version).local == PLAIN:
                release = release._replace(version=f"{release.version}+{PLAIN}")
            return release, request
    return None


def _requirement(package: str, version: str) -> str:
    if Version(version).local == PLAIN:
        return f"{package}==={Version(version).public}"
    return f"{package}=={version}"


def known_release(compiler: Compiler, version: str) -> tuple[published.Release, str | None]:
    """Returns what `find_release` does, or raises a UserError that names some other releases."""
    if found := find_release(compiler, version):
        return found
    fitting = _newest_first(compiler.package, [], uv.find_python(compiler.python))
    remedy = f"None does: check your index, `package` and `python` in [compilers.{compiler.name}]."
    if newest := ", ".join(release.version for release in islice(fitting, 8)):
        remedy = f"The newest that do: {newest}. An older one may need an older Python installed."
    raise UserError(
        f"Unknown version: {compiler.package} has no release {version} that fits this Python "
        f"and platform. {remedy}"
    )


def _newest_first(package: str, bounds: list[str], python: str) -> Iterator[published.Release]:
    """Yields the releases that an installer would take, each in the flavour that it would take."""
    while release := published.newest_release(package + ",".join(bounds), python):
        yield release
        bounds = [*bounds, f"!={Version(release.version).public}"]
