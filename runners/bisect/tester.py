"""Answers a bisection's questions by running jobs, and from the store."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.revisions import Revisions
from zoowatch.runners.bisect.suspects import Clues, Suspect, rank
from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result, as_result
from zoowatch.zoo.records.searches import Search, SearchStep
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries

# A case that fails half the time gets through four reruns of both sides once in 256.
RERUNS = 4
# So many jobs that all repeat one failure are better evidence than four reruns of one.
_CROWD = 8


class RevisionTester:
    def __init__(self, revisions: Revisions, sweeper: Sweeper, search: Search) -> None:
        self.resolve = cache(revisions.resolve)
        self.native = revisions.native_state
        self.unbuilt = revisions.unbuilt
        self.width = sweeper.executor.width
        self.suspects = cache(self._suspects)
        self._revisions = revisions
        self._sweeper = sweeper
        self._search = search
        self._reporter = sweeper.reporter
        self._good_side, self._bad_side = Seen.BEFORE, Seen.AFTER
        if search.fix:
            self._good_side, self._bad_side = Seen.AFTER, Seen.BEFORE
        self._seen: dict[Question, dict[str, Seen]] = defaultdict(dict)
        self._rerun_on: dict[Question, set[str]] = defaultdict(set)
        self._borne_out: dict[tuple[Signature, str, str], bool] = {}
        self.results: dict[tuple[Question, str], Result] = {}

    def seen(self, question: Question) -> Mapping[str, Seen]:
        return self._seen[question]

    def build_of(self, revision: str) -> Build:
        """Returns the build of `revision` as far as it has come, with its problem if it has one."""
        return self._sweeper.executor.latest(self.resolve(revision)).build

    def guess(self, question: Question, revision: str, over: str) -> Seen:
        """Runs the Python of `revision` on the native build of `over`, and stores nothing of it."""
        # A timing needs a true build, and each guess at a timeout would wait out the limit.
        is_dear = question.timer or question.change.kind == Outcome.TIMEOUT
        if is_dear or not isinstance(self._revisions, Commits):
            return Seen.MASKED
        executor = self._sweeper.executor
        planned = self._revisions.over_build_of(revision, over)
        trial = executor.prepare_trial(planned) if planned else None
        side = Seen.MASKED
        if isinstance(trial, UsableBuild):
            (attempt,) = executor.run_variants([(Variant(question.on(trial)), trial)])
            side = question.side(trial, as_result(attempt, question.change.new))
        if side is Seen.MASKED:
            word = "no sign"
        elif side is self._good_side:
            word = "seems good"
        else:
            word = "seems bad"
        label = abbreviate(self._revisions.label(revision))
        self._reporter.say(f"  guess   {label} on the build of {over[:10]}: {word}")
        return side

    def suspicion(self, question: Question, revisions: Sequence[str]) -> Mapping[str, float]:
        suspects = self.suspects(question, revisions)
        return {commit: suspect.chance for commit, suspect in suspects.items()}

    def _suspects(self, question: Question, revisions: Sequence[str]) -> dict[str, Suspect]:
        if not isinstance(self._revisions, Commits):
            return {}
        change = question.change
        failing = change.old if change.direction == "fix" else change.new
        clues = Clues.of(self._sweeper.store, failing, change.pass_name)
        return rank(self._revisions.repository, revisions, clues)

    def reruns(self, question: Question) -> int:
        # Each rerun of a timeout waits out the limit twice, and a timing has many rounds already.
        if question.change.kind == Outcome.TIMEOUT or question.timer:
            return 1
        return RERUNS

    def is_borne_out(self, question: Question, before: str, after: str) -> bool:
        """Says whether a crowd of jobs has rerun this failure, and every one has repeated it.

        If even one has not, the failure may come by chance, and each job needs all its reruns.
        """
        key = question.change.signature, before, after
        if key not in self._borne_out:
            sides = []
            for other, revisions in self._rerun_on.items():
                if other.change.signature == key[0] and {before, after} <= revisions:
                    sides.append((self._seen[other].get(before), self._seen[other].get(after)))
            is_unanimous = set(sides) == {(Seen.BEFORE, Seen.AFTER)}
            self._borne_out[key] = is_unanimous and len(sides) >= _CROWD
        return self._borne_out[key]

    def ask_strictly(self, question: Question) -> None:
        """Stops counting a masked revision as before the change of `question`."""
        question.is_uncovered = False
        for revision in self._seen[question]:
            result = self.results[question, revision]
            self._seen[question][revision] = question.side(self.resolve(revision), result)

    def recall(self, questions: Sequence[Question], revisions: Iterable[str]) -> None:
        """Answers the `questions` for those `revisions` whose results are in the store."""
        store = self._sweeper.store
        stored_labels = {build.label for build in queries.stored_builds(store)}
        for revision in revisions:
            if self._revisions.label(revision) not in stored_labels:
                continue
            resolved = self.resolve(revision)
            results = queries.results_of(store, [resolved.build])
            by_pairing = {result.pairing: result for result in results}
            sides = {}
            for question in questions:
                result = by_pairing.get(question.job.pairing)
                if result is None or result.changes_since or question.timer:
                    continue
                if result.outcome != Outcome.UNTESTED:
                    sides[question] = self._note(question, revision, resolved, result)
            if sides:
                self._record(resolved, "known", sides, built=False, seconds=0.0)

    def test(self, wanted: dict[str, list[Question]], purpose: str) -> None:
        began = time.monotonic()
        confirming = purpose == "confirm"
        builds = {revision: self.resolve(revision) for revision in wanted}
        if confirming:  # A build from an earlier night may have had another toolchain.
            self._sweeper.build_anew(list(builds.values()))
        were_unbuilt = {revision for revision in wanted if self.unbuilt(revision)}
        asked, jobs = [], []
        for revision, questions in wanted.items():
            for question in questions:
                if confirming:
                    self._rerun_on[question].add(revision)
                asked.append((question, revision))
                jobs.append(question.on(builds[revision]))
        tried = self._sweeper.run(jobs, list(builds.values()), rerun=confirming)
        results = self._sweeper.results_for(jobs)
        sides: dict[str, dict[Question, Seen]] = defaultdict(dict)
        for (question, revision), result in zip(asked, results, strict=True):
            # A rerun that could not be made confirms nothing, whatever the store still holds.
            if confirming and tried.get(result.job) in (None, Outcome.UNTESTED):
                result = replace(result, outcome=Outcome.UNTESTED, message="Its rerun failed.")
            earlier = self.results.get((question, revision))
            if confirming and earlier and result.replaces(earlier):
                self._forget_all_but(wanted, question)
            sides[revision][question] = self._note(question, revision, builds[revision], result)
        for revision, resolved in builds.items():
            built = revision in were_unbuilt and not self.unbuilt(revision)
            seconds = (time.monotonic() - began) / len(builds)
            self._record(resolved, purpose, sides[revision], built=built, seconds=seconds)

    def _forget_all_but(self, revisions: Collection[str], question: Question) -> None:
        """Forgets what other `revisions` showed for `question`, as the machine has changed."""
        for revision in self._seen[question].keys() - set(revisions):
            del self._seen[question][revision]
            del self.results[question, revision]

    def observe(
        self, questions: Sequence[Question], resolved: ResolvedBuild
    ) -> dict[Question, Seen]:
        """Answers the `questions` on `resolved`, a build that is no part of the history."""
        began = time.monotonic()
        jobs = [question.on(resolved) for question in questions]
        self._sweeper.run(jobs, [resolved])
        results = self._sweeper.results_for(jobs)
        sides = {}
        for question, result in zip(questions, results, strict=True):
            sides[question] = question.side(resolved, result)
        self._record(resolved, "control", sides, built=False, seconds=time.monotonic() - began)
        return sides

    def _note(
        self, question: Question, revision: str, resolved: ResolvedBuild, result: Result
    ) -> Seen:
        """Keeps the side that `result` shows, and returns it.

        Two runs that differ are flaky, unless the machine has changed between them. An inherited
        result is no run.
        """
        side = question.side(resolved, result)
        earlier_side = self._seen[question].get(revision)
        earlier = self.results.get((question, revision))
        # Outcomes can agree where signatures, verdicts or composites do not.
        ran_twice = earlier and not earlier.inherited_from and result.outcome != Outcome.UNTESTED
        if earlier and ran_twice and earlier_side is not side and not result.replaces(earlier):
            side = Seen.FLAKY
        self._seen[question][revision] = side
        self.results[question, revision] = result
        return side

    def _record(
        self,
        resolved: ResolvedBuild,
        purpose: str,
        sides: dict[Question, Seen],
        *,
        built: bool,
        seconds: float,
    ) -> None:
        """Adds a step to the stored search, and shows it unless it is nothing new."""
        # A job that changes in two ways has two questions, and counts once.
        jobs = {(question.job.pairing, side) for question, side in sides.items()}
        tally = Counter(side for _, side in jobs)
        good, bad = tally[self._good_side], tally[self._bad_side]
        step = SearchStep(
            build=resolved.build.label,
            purpose=purpose,
            built=built,
            good=good,
            bad=bad,
            masked=len(jobs) - good - bad,
            seconds=seconds,
        )
        search = self._search
        is_repeated = any(replace(earlier, seconds=seconds) == step for earlier in search.steps)
        search.steps.append(step)
        search.native_builds, search.native_seconds = self._sweeper.executor.native_builds
        self._sweeper.recorder.add_search(search)
        if purpose != "known" and not is_repeated:
            self._show(step, resolved.build.subject)

    def _show(self, step: SearchStep, subject: str | None) -> None:
        counts = {"good": step.good, "bad": step.bad, "masked": step.masked}
        words = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
        line = f"  {step.purpose:8}{abbreviate(step.build)}: {words}"
        if subject:
            line += f"  {subject[:60]}"
        self._reporter.say(line)
