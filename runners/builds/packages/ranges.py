"""Lists the releases between two others.

A search blames the first bad release of the list. So the list has every release that the index
has, even one that was yanked or cannot be installed here, and has each in the flavour of its ends.
"""

from dataclasses import dataclass

from packaging.version import Version

from zoowatch.runners.builds.packages import published, uv
from zoowatch.runners.builds.packages.installed_releases import (
    installed_release,
    installed_releases,
)
from zoowatch.runners.builds.packages.releases import find_release, known_release
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.records.flavours import PLAIN, flavour_label


@dataclass(frozen=True)
class Member:
    version: str  # as a SPEC has it
    is_yanked: bool = False
    fits: bool = True  # If not, it has no build for our Python, platform and flavour.


def in_one_flavour(compiler: Compiler, first: str, last: str) -> tuple[str, str]:
    """Gives whichever of `first` and `last` names no flavour that of the other, if it has that."""

    def like(version: str, other: str) -> str:
        if compiler.releases or Version(version).local or not Version(other).local:
            return version
        wanted = f"{version}+{Version(other).local}"
        return wanted if find_release(compiler, wanted) else version

    return like(first, last), like(last, first)


def spelt_in_full(compiler: Compiler, version: str) -> str:
    """Returns the release that `version` means, as 2.13.0+cpu for 2.13. It must exist."""
    if compiler.releases:
        installed, _ = installed_release(compiler, version)
        return str(installed)
    release, _ = known_release(compiler, version)
    return release.version


def releases_between(compiler: Compiler, first: str, last: str) -> list[Member]:
    """Lists the releases from `first` to `last`, which are spelt in full. The oldest is first.

    If the ends differ in flavour, a release has that of `first`, or failing that of `last`.
    """
    ends = Version(first), Version(last)
    if compiler.releases:
        between = _installed_between(compiler, ends)
    else:
        between = _published_between(compiler, ends)
    return list(dict.fromkeys([Member(first), *between, Member(last)]))


def _is_between(version: Version, ends: tuple[Version, Version]) -> bool:
    """A candidate or a nightly counts only if an end is another of the same release."""
    low, high = (Version(end.public) for end in ends)
    if not low < Version(version.public) < high:
        return False
    if not version.is_prerelease:
        return True
    return any(end.is_prerelease and end.release == version.release for end in ends)


def _installed_between(compiler: Compiler, ends: tuple[Version, Version]) -> list[Member]:
    flavours = [flavour_label(str(end)) for end in ends]
    builds: dict[Version, list[str]] = {}
    for version in installed_releases(compiler):
        if _is_between(version, ends):
            builds.setdefault(Version(version.public), []).append(str(version))
    members = []
    for release, versions in builds.items():
        fitting = [version for version in versions if flavour_label(version) in flavours]
        fitting.sort(key=lambda version: flavours.index(flavour_label(version)))
        if fitting:
            members.append(Member(fitting[0]))
        else:
            members.append(_missing(release, flavours[0], has_others=True))
    return members


def _published_between(compiler: Compiler, ends: tuple[Version, Version]) -> list[Member]:
    low, high = (end.public for end in ends)
    releases = published.every_release(compiler.package, low, high, uv.find_python(compiler.python))
    members = []
    for release in sorted(releases):
        if _is_between(release, ends):
            members.append(_published(compiler, release, ends))
    return members


def _published(compiler: Compiler, release: Version, ends: tuple[Version, Version]) -> Member:
    """Finds the build of `release` that has the flavour of one of the `ends`."""
    flavours = [flavour_label(str(end)) for end in ends]
    usual = find_release(compiler, str(release))
    for flavour in dict.fromkeys(flavours):
        found = usual
        if not usual or flavour_label(usual[0].version) != flavour:
            found = find_release(compiler, f"{release}+{flavour}")
        if found:
            return Member(found[0].version, is_yanked=found[0].is_yanked)
    return _missing(release, flavours[0], has_others=usual is not None)


def _missing(release: Version, flavour: str, has_others: bool) -> Member:
    """Names the build that `release` lacks, so that the name cannot mean one that it has."""
    if flavour == PLAIN and not has_others:
        return Member(str(release), fits=False)
    return Member(f"{release}+{flavour}", fits=False)
