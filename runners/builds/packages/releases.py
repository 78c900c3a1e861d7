"""Releases: finding them in the user's index, and choosing their packages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from packaging.version import Version

from zoowatch.runners.builds.packages import uv
from zoowatch.runners.builds.packages.installed_releases import (
    installed_release,
    installed_releases,
)
from zoowatch.runners.builds.packages.pins import choose_packages, package_name
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.records.specs import Spec
from zoowatch.zoo.support.cache import cache_folder, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

_OTHER_PYTHONS = ("3.10", "3.9", "3.8", "3.12", "3.13")


@dataclass(frozen=True)
class ChosenRelease:
    version: str
    date: str | None
    pins: list[str]
    python: str | None = None  # the version that it needs, if ours will not do


def choose_release(compiler: Compiler, version: str) -> ChosenRelease:
    """The packages are chosen once, so that the build stays the same and needs no network."""

    def choose(folder: Path) -> None:
        release, python = _find(compiler, version)
        own = [f"{name}=={release.version}" for name in [compiler.package, *siblings]]
        chosen = {
            "version": release.version,
            "date": release.uploaded and release.uploaded.isoformat(),
            "pins": choose_packages(compiler, own, release.uploaded, uv.find_python(python)),
            "python": None if python == compiler.python else python,
        }
        (folder / "release.json").write_text(json.dumps(chosen))

    manifest, named = compiler.adapter.manifest, set(map(package_name, compiler.requires))
    # A fork's versions are its own, so it names its siblings in `requires`.
    siblings = [
        name
        for name in manifest.sibling_packages
        if compiler.package == manifest.package and name not in named
    ]
    wanted = [
        compiler.package,
        *siblings,
        version,
        compiler.requires,
        compiler.adapter.manifest.frontend_packages,
    ]
    key = digest(
        wanted, str(Path(uv.find_python(compiler.python)).resolve()), bool(compiler.python)
    )
    folder = make_once(cache_folder("releases") / key, choose)
    return ChosenRelease(**json.loads((folder / "release.json").read_text()))


def releases_between(compiler: Compiler, first: str, last: str) -> list[Spec]:
    """Oldest first, with both ends. Candidates count only as an end."""
    if compiler.releases:
        low, high = (installed_release(compiler, end)[0] for end in (first, last))
        inside = (v for v in installed_releases(compiler) if low < v < high and not v.is_prerelease)
        return [Spec(compiler.name, "release", str(v)) for v in sorted({low, *inside, high})]
    ends = [_find(compiler, end) for end in (first, last)]
    versions = {release.version for release, _ in ends}
    for python in {python for _, python in ends}:
        inner = _newest_first(compiler.package, [f">={first}", f"<={last}"], uv.find_python(python))
        versions |= {version for version in inner if not Version(version).is_prerelease}
    return [Spec(compiler.name, "release", version) for version in sorted(versions, key=Version)]


def newest_release(compiler: Compiler) -> Spec:
    if compiler.releases:
        newest = max(installed_releases(compiler), key=lambda v: (not v.is_prerelease, v))
        return Spec(compiler.name, "release", str(newest))
    python = uv.find_python(compiler.python)
    if release := uv.newest_release(compiler.package, python):
        return Spec(compiler.name, "release", release.version)
    raise UserError(f"{compiler.package} has no release that fits this Python and platform.")


def _find(compiler: Compiler, version: str) -> tuple[uv.Release, str | None]:
    """With the Python that it fits. Where the config names none, any that is installed will do."""
    for request in [compiler.python] if compiler.python else [None, *_OTHER_PYTHONS]:
        try:
            python = uv.find_python(request)
        except UserError:
            continue
        if release := uv.newest_release(f"{compiler.package}=={version}", python):
            return release, request
    known = list(islice(_newest_first(compiler.package, [], uv.find_python(compiler.python)), 8))
    remedy = (
        f"The newest that do: {', '.join(known)}. An older one may need an older Python installed."
        if known
        else f"None does: check your index, `package` and `python` in [compilers.{compiler.name}]."
    )
    raise UserError(
        f"Unknown version: {compiler.package} has no release {version} that fits this Python "
        f"and platform. {remedy}"
    )


def _newest_first(package: str, bounds: list[str], python: str) -> Iterator[str]:
    # uv has no command that lists versions, and it alone knows how to reach the user's index.
    while release := uv.newest_release(package + ",".join(bounds), python):
        yield release.version
        bounds = [*bounds, f"!={release.version}"]
