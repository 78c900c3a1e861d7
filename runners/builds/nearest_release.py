"""Chooses the release on whose libraries a commit's Python is to run."""

import json
from collections.abc import Callable

from packaging.version import Version

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.examine import examine
from zoowatch.runners.builds.packages.published import Release
from zoowatch.runners.builds.packages.releases import releases_around
from zoowatch.runners.builds.resolved import PlannedBuild
from zoowatch.zoo.support.cache import cache_folder, read_note, write_whole
from zoowatch.zoo.support.errors import Unbuildable, UserError
from zoowatch.zoo.support.hashing import digest

_MOST_TRIED = 4  # Each is an installation, and Python seldom works with libraries further off.


def nearest_that_works(commit: str, plain: Commits, commits_on: Callable[[str], Commits]) -> str:
    """Returns the version whose libraries suit `commit` of `plain`, or else the nearest.

    Final releases go before candidates, so that a watch changes its libraries less often. A choice
    that works is made once, so that the commit stays the same build when a release comes out.
    """
    compiler = plain.compiler
    asked = [compiler.package, compiler.requires, compiler.python, compiler.adapter.id]
    note = cache_folder("pins") / digest("libraries", commit, asked)
    if chosen := read_note(note):
        return str(chosen)
    date = plain.repository.commit(commit).date
    releases = releases_around(compiler, date, before=_MOST_TRIED)
    if not releases:
        raise UserError(
            f"`libraries` needs a release, and {compiler.package} has none that fits this Python "
            f"and platform. Check your index, and `package` in [compilers.{compiler.name}]."
        )

    def distance(release: Release) -> float:
        return abs((release.uploaded or date) - date).total_seconds()

    versions = [release.version for release in sorted(releases, key=distance)[:_MOST_TRIED]]
    versions.sort(key=lambda version: Version(version).is_prerelease)
    for version in versions:
        if _works(commits_on(version), commit):
            write_whole(note, json.dumps(version))
            return version
    return versions[0]


def _works(commits: Commits, commit: str) -> bool:
    """Says whether the Python of `commit` loads, and gives the known-good model's right answer."""
    planned = commits.resolve(commit)
    if not isinstance(planned, PlannedBuild):
        return False
    try:
        return examine(planned.compiler, planned.source.realize(), planned.build.id).healthy
    except Unbuildable:
        return False
