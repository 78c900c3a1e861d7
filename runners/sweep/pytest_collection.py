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
    """Of the first build and the last, as parameters can depend on the build.

    Of a checkout, only the last's: a test that a commit has deleted is no longer in the zoo.
    """
    if place.is_in_checkout and not builds[-1].build.commit:
        raise UserError(
            f"pytest:{CHECKOUT} takes its tests from a commit, and the last build is not one. "
            "Name a commit, as COMPILER@git:REV."
        )
    ends = builds[-1:] if place.is_in_checkout else [builds[0], builds[-1]]
    found: dict[Path, list[str]] = {}
    failures = []
    for build in {each.build.label: each for each in ends}.values():
        try:
            for file, tests in _remembered(place, build, prepare, say).items():
                found[Path(file)] = list(dict.fromkeys([*found.get(Path(file), []), *tests]))
        except Untestable as error:
            text = f"pytest cannot list the tests of {place.path} on {build.build.label}."
            failures.append(Untestable(f"{abbreviate(text)} {error.message}", error.log))
    if failures and not found:
        raise failures[-1]
    return {file: list(filter(None, tests)) or [""] for file, tests in found.items()}


def _remembered(
    place: Place, build: ResolvedBuild, prepare: Prepare, say: Callable[[str], None]
) -> dict[str, list[str]]:
    contents: list[str] = []
    if not place.is_in_checkout:
        # Parameters may come from any file that a test needs.
        tests = [place.path] if place.path.is_file() else place.path.rglob("*test*.py")
        needed = {file for test in tests for file in files_of_test(test, place.top_of(test))}
        contents = [tree_digest(place.path, (".py",)), *map(file_digest, sorted(needed))]
    note = cache_entry("tests", digest(str(place.path), contents, build.build.id))
    if (found := read_note(note)) is None:
        say(abbreviate(f"Listing the tests of {place.path} on {build.build.label}."))
        found = _ask(place, usable(prepare(build)))
        if [""] in found.values():  # What kept a file from loading may soon be mended.
            return found
        write_whole(note, json.dumps(found))
    return dict(found)


def _ask(place: Place, build: UsableBuild) -> dict[str, list[str]]:
    interpreter = build.source.realize()
    top = interpreter.checkout if place.is_in_checkout and interpreter.checkout else Path()
    if not (top / place.path).exists():
        raise UserError(f"{abbreviate(build.build.label)} has no {place.path}.")
    launch = launch_of(build.compiler, interpreter, warm_up=False)
    launch, _lease = with_extras(launch, lacking_in(build, USUAL_IMPORTS))
    with Probe(launch) as probe:
        inside = place.path if place.path.is_file() else place.path / "conftest.py"
        folder = top if place.is_in_checkout else place.top_of(inside)
        answer = probe.answer(CollectTests(top / place.path, folder), Collected)
    if answer.failure:
        raise Untestable(answer.failure)
    if not place.is_in_checkout:
        return answer.tests
    return {str(Path(file).relative_to(top)): tests for file, tests in answer.tests.items()}
