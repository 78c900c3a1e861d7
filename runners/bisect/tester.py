"""Answers a bisection's questions by running jobs, and from the store."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from runners.bisect.revisions import Revisions
from runners.bisect.slowdown_timer import SlowdownTimer
from runners.builds.resolved import ResolvedBuild
from runners.sweep.sweeper import Sweeper
from zoo.analysis.verdicts import Change, Seen, is_tested, sighting
from zoo.jobs import Job
from zoo.outcomes import Outcome
from zoo.results import Result
from zoo.searches import Search, SearchStep
from zoo.specs import abbreviate
from zoo.store import queries

# A case that fails half the time gets through four reruns of both sides once in 256.
RERUNS = 4


@dataclass(eq=False)
class Question:
    """Where did this job change?"""

    change: Change
    job: Job  # on any build
    stands_for: tuple[str, ...] = ()  # for a slowdown, all its models
    pipelines: tuple[str, ...] = ()  # and all their pipelines
    timer: SlowdownTimer | None = None
    # Whether the older end is masked, so that the search is for where the failure first shows.
    is_uncovered: bool = False

    def on(self, resolved: ResolvedBuild) -> Job:
        return replace(self.job, build=resolved.build)

    def side(self, resolved: ResolvedBuild, result: Result) -> Seen:
        if self.timer is None:
            seen = sighting(self.change, result)
            is_hidden = seen is Seen.MASKED and self.is_uncovered and is_tested(result)
            return Seen.BEFORE if is_hidden else seen
        return self.timer.side(resolved) if result.outcome == Outcome.PASS else Seen.MASKED


class RevisionTester:
    def __init__(self, revisions: Revisions, sweeper: Sweeper, search: Search) -> None:
        self.resolve = cache(revisions.resolve)
        self.native = revisions.native_key
        self.width = sweeper.executor.width
        self._revisions = revisions
        self._sweeper = sweeper
        self._search = search
        self._reporter = sweeper.reporter
        self._seen: dict[Question, dict[str, Seen]] = defaultdict(dict)
        self.results: dict[tuple[Question, str], Result] = {}

    def seen(self, question: Question) -> Mapping[str, Seen]:
        return self._seen[question]

    def unbuilt(self, revision: str) -> str | None:
        return self.native(revision) if self._revisions.needs_building(revision) else None

    def reruns(self, question: Question) -> int:
        # Each rerun of a timeout waits out the limit twice, and a timing has many rounds already.
        return 1 if question.change.kind == Outcome.TIMEOUT or question.timer else RERUNS

    def ask_strictly(self, question: Question) -> None:
        """From now on, a masked revision no longer counts as before the change."""
        question.is_uncovered = False
        for revision in self._seen[question]:
            result = self.results[question, revision]
            self._seen[question][revision] = question.side(self.resolve(revision), result)

    def recall(self, questions: Sequence[Question], revisions: Iterable[str]) -> None:
        """Take in what earlier runs and searches found."""
        store = self._sweeper.store
        stored = {build.label for build in queries.stored_builds(store)}
        for revision in revisions:
            if self._revisions.label(revision) in stored:
                resolved = self.resolve(revision)
                known = {r.pairing: r for r in queries.results_of(store, [resolved.build])}
                found = [(q, known.get(q.job.pairing)) for q in questions if not q.timer]
                usable = [(q, r) for q, r in found if r and r.outcome != Outcome.UNTESTED]
                sides = {q: self._note(q, revision, resolved, result) for q, result in usable}
                if sides:
                    self._record(resolved, "known", False, sides, 0.0)

    def test(self, wanted: dict[str, list[Question]], purpose: str) -> None:
        began, confirming = time.monotonic(), purpose == "confirm"
        builds = {revision: self.resolve(revision) for revision in wanted}
        unbuilt = {revision: self.unbuilt(revision) for revision in wanted}
        asked = [(question, revision) for revision in wanted for question in wanted[revision]]
        jobs = [question.on(builds[revision]) for question, revision in asked]
        tried = self._sweeper.run(jobs, list(builds.values()), rerun=confirming)
        results = self._sweeper.results_for(jobs)
        sides: dict[str, dict[Question, Seen]] = defaultdict(dict)
        for (question, revision), result in zip(asked, results, strict=True):
            if confirming and tried.get(result.job) == Outcome.UNTESTED:
                result = replace(result, outcome=Outcome.UNTESTED, message="Its rerun failed.")
            sides[revision][question] = self._note(question, revision, builds[revision], result)
        for revision, resolved in builds.items():
            built = bool(unbuilt[revision]) and not self.unbuilt(revision)
            self._record(
                resolved, purpose, built, sides[revision], (time.monotonic() - began) / len(builds)
            )

    def observe(
        self, questions: Sequence[Question], resolved: ResolvedBuild
    ) -> dict[Question, Seen]:
        """Test a build that is no part of the history."""
        began = time.monotonic()
        jobs = [question.on(resolved) for question in questions]
        self._sweeper.run(jobs, [resolved])
        results = self._sweeper.results_for(jobs)
        sides = {q: q.side(resolved, result) for q, result in zip(questions, results, strict=True)}
        self._record(resolved, "control", False, sides, time.monotonic() - began)
        return sides

    def _note(
        self, question: Question, revision: str, resolved: ResolvedBuild, result: Result
    ) -> Seen:
        side, was = question.side(resolved, result), self._seen[question].get(revision)
        earlier = self.results.get((question, revision))
        # Outcomes can agree where signatures, verdicts or composites do not.
        ran_twice = earlier and not earlier.inherited_from and result.outcome != Outcome.UNTESTED
        if ran_twice and was is not side:
            side = Seen.FLAKY
        self._seen[question][revision] = side
        self.results[question, revision] = result
        return side

    def _record(
        self,
        resolved: ResolvedBuild,
        purpose: str,
        built: bool,
        sides: dict[Question, Seen],
        seconds: float,
    ) -> None:
        jobs = {(q.job.pairing, side) for q, side in sides.items()}  # One may change in two ways.
        search, tally = self._search, Counter(side for _, side in jobs)
        good, bad = tally[Seen.BEFORE], tally[Seen.AFTER]
        if search.fix:
            good, bad = bad, good
        step = SearchStep(
            resolved.build.label, purpose, built, good, bad, len(jobs) - good - bad, seconds
        )
        repeated = any(replace(each, seconds=seconds) == step for each in search.steps)
        search.steps.append(step)
        search.native_builds, search.native_seconds = self._sweeper.executor.native_builds
        self._sweeper.recorder.add_search(search)
        if purpose != "known" and not repeated:
            counts = {"good": step.good, "bad": step.bad, "masked": step.masked}
            words = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
            subject = f"  {resolved.build.subject[:60]}" if resolved.build.subject else ""
            self._reporter.say(f"  {purpose:8}{abbreviate(step.build)}: {words}{subject}")
