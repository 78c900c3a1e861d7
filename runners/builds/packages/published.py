"""Asks what the user's index has: releases, their dates and their files.

uv has no command for that, and it alone knows how to reach the index. So each question is put as
a requirement to resolve. None downloads a package, unless the index gives no other way to read
its metadata.
"""

import re
import tomllib
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from packaging.version import VERSION_PATTERN, Version

from zoowatch.runners.builds.packages.uv import NoSolution, compiled
from zoowatch.zoo.support.errors import Untestable

File = dict[str, Any]  # as pylock.toml describes it

_BOUND = re.compile(rf"[<>=](?P<version>{VERSION_PATTERN})", re.VERBOSE)
_NO_SUCH_VERSION = re.compile(r"Because there is no version of \S+ and you require")
_WANTED_FILE = re.compile(r"Failed to download `(\S+)`")


class Release(NamedTuple):
    version: str
    uploaded: datetime | None  # some mirrors do not say
    is_yanked: bool = False


def newest_release(requirement: str, python: str) -> Release | None:
    return _release(requirement, python)


def oldest_release(requirement: str, python: str) -> Release | None:
    """Finds the oldest release with a wheel. Sources of any age would fit, and fail to build."""
    return _release(requirement, python, "--resolution=lowest-direct", "--only-binary=:all:")


def _release(requirement: str, python: str, *flags: str) -> Release | None:
    try:
        pins, log = _pinned([requirement], python, *flags)
    except NoSolution:
        return None
    if not pins or "==" not in pins[0]:  # A marker leaves it out, or it is a URL.
        return None
    name, _, version = pins[0].partition("==")
    (files,) = _files([f"{name}==={version}"], python)
    times = [file["upload-time"] for file in files if "upload-time" in file]
    return Release(str(Version(version)), min(times, default=None), is_yanked="is yanked" in log)


def every_release(package: str, low: str, high: str, python: str) -> set[Version]:
    """Lists the releases of `package` between `low` and `high`, without their local versions.

    uv is asked again and again for one that is not yet listed. It never chooses one that is yanked,
    or that has no file for `python`, but it names those when it explains why there are no more.
    """
    ends = Version(low), Version(high)
    has_candidates = any(end.is_prerelease for end in ends)
    flag = "--prerelease=allow" if has_candidates else "--prerelease=disallow"
    tried = set(ends)
    releases = set()
    while True:
        bounds = [f">={low}", f"<={high}", *(f"!={version}" for version in tried)]
        try:
            (pin,), _ = _pinned([package + ",".join(bounds)], python, flag)
            named = _versions_in(pin)
            releases |= named
        except NoSolution as refusal:
            named = _versions_in(refusal.log) - tried
            named = {version for version in named if ends[0] < version < ends[1]}
            if not named:
                return releases
            releases.update(version for version in named if _exists(package, version, python))
        tried |= named


def _versions_in(text: str) -> set[Version]:
    """Finds the version of each bound, whatever the wording. Some may be Python's, or made up."""
    return {Version(Version(match["version"]).public) for match in _BOUND.finditer(text)}


def _exists(package: str, version: Version, python: str) -> bool:
    """In doubt, a release exists. One too many can hide a culprit, but not blame another."""
    try:
        _pinned([f"{package}=={version}"], python)
    except NoSolution as refusal:
        return not _NO_SUCH_VERSION.search(" ".join(refusal.log.split()))
    return True


def files_of(pins: Sequence[str], python: str) -> list[File]:
    """Returns a file that installs each of `pins`."""
    _pinned(pins, python)
    return [files[0] for files in _files(pins, python)]


def _pinned(requirements: Sequence[str], python: str, *flags: str) -> tuple[list[str], str]:
    """Returns the pins of `requirements`, without what they need, and uv's log."""
    all_flags = ["--no-deps", "--no-header", "--no-annotate", *flags]
    pins, log = compiled(requirements, python, "pins.txt", all_flags)
    return pins.splitlines(), log


def _files(pins: Sequence[str], python: str) -> list[list[File]]:
    """Returns the files of each of `pins`, which were `_pinned` just now.

    To write a lock, uv would download each file for which the index has no hash. So it is kept
    offline, with the pages that it has just read. Of such a file, only the address is then known.
    """
    try:
        lock, _ = compiled(pins, python, "pylock.toml", ["--no-deps", "--offline"])
    except Untestable as error:
        wanted = _WANTED_FILE.search(" ".join(error.log.split()))
        if wanted and len(pins) == 1:
            return [[{"url": wanted[1]}]]
        if wanted:
            return [_files([pin], python)[0] for pin in pins]
        lock, _ = compiled(pins, python, "pylock.toml", ["--no-deps"])  # uv keeps no pages.
    files = []
    for package in tomllib.loads(lock).get("packages", []):
        other = package.get("sdist") or package.get("archive", {})
        files.append([*package.get("wheels", []), other])
    return files
