"""Releases that the user has installed, each in an environment that `releases` names."""

import glob
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.config import VERSION
from zoowatch.zoo.support.errors import Untestable, UserError


def installed_releases(compiler: Compiler) -> dict[Version, str]:
    """Returns the interpreter of each installed release of `compiler`, oldest first."""
    assert compiler.releases
    start, _, end = compiler.releases.partition(VERSION)
    interpreters = {}
    for path in sorted(glob.glob(f"{glob.escape(start)}*{glob.escape(end)}")):  # noqa: PTH207
        with suppress(InvalidVersion):
            version = Version(path.removeprefix(start).removesuffix(end))
            interpreters[version] = path
    if not interpreters:
        raise UserError(
            f"`releases` in [compilers.{compiler.name}] matches no interpreter: "
            f"{compiler.releases}. Install a release there, with its version in place of {VERSION}."
        )
    return dict(sorted(interpreters.items()))


def installed_release(compiler: Compiler, version: str) -> tuple[Version, str]:
    """Returns `version` as its path spells it, and its interpreter."""
    known = installed_releases(compiler)
    for installed, python in known.items():
        if installed == Version(version):
            return installed, python
    path = str(compiler.releases).replace(VERSION, version)
    raise UserError(
        f"{compiler.name}@{version} is not installed: there is no {path}. Install it there, or "
        f"name one of {', '.join(map(str, known))}."
    )


def check_version(compiler: Compiler, wanted: Version, held: str) -> None:
    """Refuses an interpreter whose `held` version is not the `wanted` one that its path names.

    Otherwise a search would name a release that it never ran.
    """
    with suppress(InvalidVersion):
        if Version(Version(held).public) == Version(wanted.public):
            return
    raise Untestable(
        f"{compiler.python} has {compiler.package} {held}, and not {wanted}. "
        "Rename its folder, or install that release in it."
    )
