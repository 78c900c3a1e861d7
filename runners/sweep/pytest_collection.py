"""Asks builds which tests a file or a folder has."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild, usable
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep.job_requests import USUAL_IMPORTS, lacking_in
from zoowatch.zoo.models.pytest_suites import CHECKOUT, Place
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.cache import cache_entry, read_note, write_whole
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest, file_digest, tree_digest
from zoowatch.zoo.support.python_files import files_of_test
from zoowatch_probe.protocol import Collected, CollectTests

# Builds a commit, if need be.
Prepare = Callable[[ResolvedBuild], ResolvedBuild]


def collect_tests(
    place: Place, builds: Sequence[ResolvedBuild], prepare: Prepare, say: Callable[[str], None]
) -> dict[Path, list[str]]:
    """Returns the tests of each file in `place`. A file that does not load has one, with no name.

    The first and the last of `builds` are both asked, as parameters can depend on the build. For a
    checkout only the last is: a test that a commit has deleted is no longer in the zoo.
    """
    if place.is_in_checkout and not builds[-1].build.commit:
        raise UserError(
            f"pytest:{CHECKOUT} takes its tests from a commit, and the last build is not one. "
            "Name a commit, as COMPILER@git:REV."
        )
    asked = [builds[-1]]
    if not place.is_in_checkout and builds[0].build.label != builds[-1].build.label:
        asked.insert(0, builds[0])
    tests_of: dict[Path, list[str]] = {}
    failures = []
    for resolved in asked:
        try:
            for file, tests in _remembered(place, resolved, prepare, say).items():
                tests_of.setdefault(Path(file), []).extend(filter(None, tests))
        except Untestable as error:
            text = f"pytest cannot list the tests of {place.path} on {resolved.build.label}."
            failures.append(Untestable(f"{abbreviate(text)} {error.message}", error.log))
    if failures and not tests_of:
        raise failures[-1]
    return {file: list(dict.fromkeys(tests)) or [""] for file, tests in tests_of.items()}


def _remembered(
    place: Place, resolved: ResolvedBuild, prepare: Prepare, say: Callable[[str], None]
) -> dict[str, list[str]]:
    """Returns the tests in `place` on `resolved`, which is asked only if the cache lacks them."""
    note = cache_entry("tests", digest(str(place.path), _contents(place), resolved.build.id))
    tests_of = read_note(note)
    if tests_of is None:
        say(abbreviate(f"Listing the tests of {place.path} on {resolved.build.label}."))
        tests_of = _ask(place, usable(prepare(resolved)))
        if [""] not in tests_of.values():  # What kept a file from loading may soon be mended.
            write_whole(note, json.dumps(tests_of))
    return dict(tests_of)


def _contents(place: Place) -> list[str]:
    """Returns ids for the files that decide which tests `place` has, other than a commit's."""
    if place.is_in_checkout:
        return []
    test_files = [place.path] if place.path.is_file() else place.path.rglob("*test*.py")
    # Parameters may come from any file that a test needs.
    needed: set[Path] = set()
    for file in test_files:
        needed.update(files_of_test(file, place.top_of(file)))
    return [tree_digest(place.path, (".py",)), *map(file_digest, sorted(needed))]


def _ask(place: Place, build: UsableBuild) -> dict[str, list[str]]:
    interpreter = build.source.realize()
    top = Path()
    if place.is_in_checkout and interpreter.checkout:
        top = interpreter.checkout
    if not (top / place.path).exists():
        raise UserError(f"{abbreviate(build.build.label)} has no {place.path}.")
    launch = launch_of(build.compiler, interpreter, warm_up=False)
    launch, _lease = with_extras(launch, lacking_in(build, USUAL_IMPORTS))
    if place.is_in_checkout:
        folder = top
    elif place.path.is_file():
        folder = place.top_of(place.path)
    else:
        folder = place.top_of(place.path / "conftest.py")
    with Probe(launch) as probe:
        answer = probe.answer(CollectTests(top / place.path, folder), Collected)
    if answer.failure:
        raise Untestable(answer.failure)
    if not place.is_in_checkout:
        return answer.tests
    return {str(Path(file).relative_to(top)): tests for file, tests in answer.tests.items()}
