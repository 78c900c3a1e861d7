"""Joins the tests that each of a command's builds lists into one zoo.

Every build gets a job for every test, and skips one that it lacks. So a test that vanishes is a
regression, and so is a new test that fails. The one exception is a test that a commit has deleted,
which shows in an edit to its file. That test has no job from that commit on.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.sweep.own_code import OwnCode
from zoowatch.runners.sweep.pytest_listing import Lister
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.models.pytest_suites import CHECKOUT, ListedTest, Place, source_of
from zoowatch.zoo.store.names import tests_listed_before
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.python_files import folder_state

# Returns an id for a file on the build with that label, or None if the build lacks the file.
Version = Callable[[str, str], str | None]


def collect_tests(
    place: Place,
    wanted: str,
    builds: Sequence[ResolvedBuild],
    own_code: OwnCode | None,
    lister: Lister,
) -> tuple[list[Source], list[Untestable]]:
    """Return the tests that `builds` have in `place`, and why any of them could not list its own.

    `wanted` is the id of the one test that the user has named, if any.
    """
    if own_code and own_code.is_exploring:  # A user may name them in any order.
        builds = sorted(builds, key=lambda resolved: resolved.build.depth or 0)
    place = _as_the_builds_have_it(place, wanted, builds[0], own_code, lister)
    commits = {resolved.build.label: resolved.build.commit or "" for resolved in builds}
    state = "" if place.is_in_checkout else folder_state(place.top)

    def version(label: str, file: str) -> str | None:
        if own_code and place.is_in_checkout:
            return own_code.version(commits[label], file)
        return state

    listings, failures = lister.listings(place, state, builds)
    inside = place.path.relative_to(place.top)
    remembered = []
    for name, its_version in tests_listed_before(lister.store, builds[-1].compiler.name):
        test = ListedTest.named(name)
        if Path(test.file).is_relative_to(inside):
            remembered.append((test, its_version))

    versions, deleted_on = follow_tests(listings, remembered, version)
    if failures and not versions:
        raise failures[-1]
    listed_on = defaultdict(set)
    for label, listing in listings.items():
        for test in listing or []:
            listed_on[test].add(label)
    sources = []
    for test, listed_from in versions.items():
        source = replace(
            source_of(test, place),
            folder_state=state,
            listed_from=listed_from,
            listed_on=frozenset(listed_on[test]),
            deleted_on=frozenset(deleted_on[test]),
            is_deleted=builds[-1].build.label in deleted_on[test],
        )
        sources.append(source)
    return sources, failures


def _as_the_builds_have_it(
    place: Place, wanted: str, oldest: ResolvedBuild, own_code: OwnCode | None, lister: Lister
) -> Place:
    """Return `place` in each commit's checkout, unless its tests come from the working tree."""
    if place.is_in_checkout:
        if own_code is None:
            raise UserError(
                f"pytest:{CHECKOUT} takes its tests from commits of one repository. Name each "
                "build as COMPILER@git:REV."
            )
        return place
    path = None
    if own_code and place.path.suffix == ".py":
        path = own_code.path_of(place.path)
    elif own_code:
        path = own_code.path_of_folder(place.path)
    if own_code is None or path is None:
        if not place.path.exists():
            raise UserError(f"There is no file or folder {place.path}.")
        return place

    in_checkout = Place(Path(path), True, place.base)
    if wanted and own_code.is_exploring and place.path.exists():
        # A test that is newer than the commits is followed like a file that is.
        listings, _ = lister.listings(in_checkout, "", [oldest])
        tests = listings[oldest.build.label] or []
        if not any(test.is_or_is_in(wanted) or not test.id for test in tests):
            return place
    return in_checkout


def follow_tests(
    listings: Mapping[str, list[ListedTest] | None],
    remembered: Sequence[tuple[ListedTest, str]],
    version: Version,
) -> tuple[dict[ListedTest, str | None], dict[ListedTest, set[str]]]:
    """Follow the tests along `listings`, which has each build's by its label, the oldest first.

    A listing is None if it failed. `remembered` has the tests that earlier commands saw, each with
    the version of its file. Returns all the tests, each with the last version of its file that had
    it, and the builds on which each is deleted.
    """
    versions: dict[ListedTest, str | None] = {}
    deleted_on: dict[ListedTest, set[str]] = defaultdict(set)
    deleted: set[ListedTest] = set()
    for label, listing in listings.items():
        by_file = defaultdict(list)
        for test in listing or []:
            versions[test] = version(label, test.file)
            by_file[test.file].append(test)
        present = set(listing or [])
        for test, its_version in remembered:
            if test in present or its_version != version(label, test.file):
                continue
            if not any(test.holds(other) for other in by_file[test.file]):
                versions[test] = its_version
                present.add(test)

        deleted -= present
        for test in versions.keys() - present:
            if listing is None or versions[test] == version(label, test.file):
                continue
            # A file or a class that does not load is listed in place of its tests.
            if not any(other.holds(test) or test.holds(other) for other in by_file[test.file]):
                deleted.add(test)
        for test in deleted:
            deleted_on[test].add(label)
    return versions, deleted_on
