"""Asks builds which tests a file or a folder has."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild, usable
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep.code_files import lent_file
from zoowatch.runners.sweep.job_requests import USUAL_IMPORTS, lacking_in
from zoowatch.zoo.models.pytest_suites import ListedTest, Place
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.cache import cache_entry, read_note, write_whole
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.python_files import files_below, files_of_test
from zoowatch_probe.protocol import Collected, CollectTests


@dataclass(frozen=True)
class Lister:
    store: Store  # which has the tests that were listed before
    prepare: Callable[[Sequence[ResolvedBuild]], Sequence[ResolvedBuild]]  # builds commits
    say: Callable[[str], None]
    rerun: bool  # whether builds are asked again

    def listings(
        self, place: Place, state: str, builds: Sequence[ResolvedBuild]
    ) -> tuple[dict[str, list[ListedTest] | None], list[Untestable]]:
        """Return the tests in `place` by the label of each of `builds`, and what went wrong.

        A build is asked only if the cache lacks its answer, and has None if it cannot give one.
        `state` is an id for the project's files, if they are the working tree's.
        """

        def note_of(resolved: ResolvedBuild) -> Path:
            key = digest(str(place.path), str(place.top), state, resolved.build.id)
            return cache_entry("tests", key)

        listings: dict[str, list[ListedTest] | None] = {}
        unasked = []
        for resolved in builds:
            names = None if self.rerun else read_note(note_of(resolved))
            if names is None:
                listings[resolved.build.label] = None
                unasked.append(resolved)
            else:
                listings[resolved.build.label] = list(map(ListedTest.named, names))

        failures = []
        for resolved in self.prepare(unasked):
            where = abbreviate(f"the tests of {place.path} on {resolved.build.label}")
            self.say(f"Listing {where}.")
            try:
                tests = _ask(place, state, usable(resolved))
            except Untestable as error:
                text = f"pytest cannot list {where}. {error.message}"
                failures.append(Untestable(text, error.log))
                continue
            listings[resolved.build.label] = tests
            # What kept a file from loading may be the machine, and soon be mended.
            if all(test.id for test in tests):
                write_whole(note_of(resolved), json.dumps([test.name for test in tests]))
        return listings, failures


def _ask(place: Place, state: str, build: UsableBuild) -> list[ListedTest]:
    interpreter = build.source.realize()
    if place.is_in_checkout:
        assert interpreter.checkout
        top = interpreter.checkout
    else:
        top = _project_for(place, state, build)
    path = top / place.path.relative_to(place.top)
    if not path.exists():
        return []
    launch = launch_of(build.compiler, interpreter, warm_up=False, for_tests=True)
    launch, _lease = with_extras(launch, lacking_in(build, USUAL_IMPORTS))
    with build.source.in_use(), Probe(launch) as probe:
        answer = probe.answer(CollectTests(path, top), Collected)
    if answer.failure:
        raise Untestable(answer.failure)
    tests = []
    for file, ids in answer.tests.items():
        tests += [ListedTest(str(Path(file).relative_to(top)), test) for test in ids]
    return tests


def _project_for(place: Place, state: str, build: UsableBuild) -> Path:
    """Return the folder in which `build` finds the project of `place`, as its jobs will."""
    if build.commit_source is None:
        return place.top
    files = files_below(place.path) if place.path.is_dir() else [place.path]
    needs: set[Path] = set()
    for file in files:
        if file.suffix == ".py":
            needs.update(files_of_test(file, place.top))
    lent = lent_file(build, place.top, replacing=files, needs=sorted(needs), content=state)
    return Path(lent) if lent else place.top
