"""Answers a bisection's questions by running jobs, and from the store."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.revisions import Revisions
from zoowatch.runners.bisect.suspects import Clues, Suspect, rank
from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild, UsableBuild
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts.rules import Seen
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result, as_result
from zoowatch.zoo.records.searches import Search, SearchStep
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries

# A case that fails half the time gets through four reruns of both sides once in 256.
RERUNS = 4


class RevisionTester:
    def __init__(self, revisions: Revisions, sweeper: Sweeper, search: Search) -> None:
        self.resolve = cache(revisions.resolve)
        self.native, self.unbuilt = revisions.native_state, revisions.unbuilt
        self.width = sweeper.executor.width
        self.suspects = cache(self._suspects)
        self._revisions = revisions
        self._sweeper = sweeper
        self._search = search
        self._reporter = sweeper.reporter
        self._seen: dict[Question, dict[str, Seen]] = defaultdict(dict)
        self.results: dict[tuple[Question, str], Result] = {}

    def seen(self, question: Question) -> Mapping[str, Seen]:
        return self._seen[question]

    def guess(self, question: Question, revision: str, over: str) -> Seen:
        # A timing needs a true build, and each guess at a timeout would wait out the limit.
        is_dear = question.timer or question.change.kind == Outcome.TIMEOUT
        if is_dear or not isinstance(self._revisions, Commits):
            return Seen.MASKED
        side = self.try_out(question, self._revisions.over_build_of(revision, over))
        good = Seen.AFTER if self._search.fix else Seen.BEFORE
        word = "no sign" if side is Seen.MASKED else "seems good" if side is good else "seems bad"
        label = abbreviate(self._revisions.label(revision))
        self._reporter.say(f"  guess   {label} on the build of {over[:10]}: {word}")
        return side

    def try_out(self, question: Question, build: PlannedBuild | None) -> Seen:
        """Nothing of it is stored."""
        executor = self._sweeper.executor
        usable = build and executor.prepare_trial(build)
        if not isinstance(usable, UsableBuild):
            return Seen.MASKED
        (attempt,) = executor.run_variants([(Variant(question.on(usable)), usable)])
        return question.side(usable, as_result(attempt, question.change.new))

    def suspicion(self, question: Question, revisions: Sequence[str]) -> Mapping[str, float]:
        return {commit: each.chance for commit, each in self.suspects(question, revisions).items()}

    def _suspects(self, question: Question, revisions: Sequence[str]) -> dict[str, Suspect]:
        if not isinstance(self._revisions, Commits):
            return {}
        change = question.change
        failing = change.old if change.direction == "fix" else change.new
        clues = Clues.of(self._sweeper.store, failing, change.pass_name)
        return rank(self._revisions.repository, revisions, clues)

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
