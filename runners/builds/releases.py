"""Releases: finding them in the user's index, and choosing their packages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from packaging.version import Version

from runners.builds import uv
from runners.builds.compilers import Compiler
from runners.builds.packages import choose_packages
from zoo.cache import cache_folder, make_once
from zoo.errors import UserError
from zoo.hashing import digest
from zoo.specs import Spec


@dataclass(frozen=True)
class ChosenRelease:
    version: str
    date: str | None
    pins: list[str]


def choose_release(compiler: Compiler, version: str) -> ChosenRelease:
    """The packages are chosen once, so that the build stays the same and needs no network."""
    python = uv.find_python(compiler.python)

    def choose(folder: Path) -> None:
        release = _find(compiler, version, python)
        own = [f"{compiler.package}=={release.version}"]
        chosen = {
            "version": release.version,
            "date": release.uploaded and release.uploaded.isoformat(),
            "pins": choose_packages(compiler, own, release.uploaded, python),
        }
        (folder / "release.json").write_text(json.dumps(chosen))

    wanted = [compiler.package, version, compiler.requires, compiler.runner.frontends]
    key = digest(wanted, str(Path(python).resolve()))
    folder = make_once(cache_folder("releases") / key, choose)
    return ChosenRelease(**json.loads((folder / "release.json").read_text()))


def releases_between(compiler: Compiler, first: str, last: str) -> list[Spec]:
    """Oldest first, with both ends. Candidates count only as an end."""
    python = uv.find_python(compiler.python)
    ends = {_find(compiler, end, python).version for end in (first, last)}
    inner = _newest_first(compiler.package, [f">={first}", f"<={last}"], python)
    versions = ends | {version for version in inner if not Version(version).is_prerelease}
    return [Spec(compiler.name, "release", version) for version in sorted(versions, key=Version)]


def _find(compiler: Compiler, version: str, python: str) -> uv.Release:
    if release := uv.newest_release(f"{compiler.package}=={version}", python):
        return release
    known = list(islice(_newest_first(compiler.package, [], python), 8))
    remedy = (
        f"The newest that do: {', '.join(known)}."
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
