"""A whole bisect: both ends, the search through releases and commits, and the controls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from zoowatch.runners.bisect.bisection import Bisection, Conclusion
from zoowatch.runners.bisect.choice import Gap
from zoowatch.runners.bisect.controls import (
    control_for_flavour,
    control_for_machine,
    control_for_packages,
)
from zoowatch.runners.bisect.findings import findings_of
from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.revisions import Releases, Revisions
from zoowatch.runners.bisect.slowdown_timer import SlowdownTimer
from zoowatch.runners.bisect.suspects import in_words
from zoowatch.runners.bisect.tester import RevisionTester
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.sweep.plan import Plan
from zoowatch.runners.sweep.repeats import repeat_in_doubt
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.verdicts.changes import Change, Seen
from zoowatch.zoo.analysis.verdicts.native_code import MAY_NEED_LIBRARIES
from zoowatch.zoo.analysis.verdicts.rules import is_uncovered, sighting
from zoowatch.zoo.config import LatencySettings
from zoowatch.zoo.records.builds import native_edits
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import now
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.records.specs import Spec, abbreviate
from zoowatch.zoo.store.latency import timings_among
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count, place

Ends = Mapping[Question, tuple[str, str]]
_MOST_RANKINGS = 3  # shown for a round


@dataclass
class Bisector:
    """Carries out `search`, and stores its steps and findings."""

    catalog: Catalog
    sweeper: Sweeper
    search: Search
    latency: LatencySettings | None = None  # With these, suspects between the ends are timed.

    def run(self, plan: Plan, older: Spec, newer: Spec, rerun: bool) -> None:
        """Run the jobs of `plan` on the two ends, and search for all that differs between them."""
        self.sweeper.recorder.add_search(self.search)
        self.sweeper.reporter.say("Running the jobs on both ends.")
        self.sweeper.run(plan.jobs, plan.builds, rerun)
        old, new = (resolved.build for resolved in plan.builds)
        old_jobs = [job for job in plan.jobs if job.build.label == old.label]
        new_jobs = [job for job in plan.jobs if job.build.label == new.label]
        repeat_in_doubt(self.sweeper, old_jobs, plan.builds)
        if self.latency:
            confirm_among(self.sweeper, plan.builds, plan.jobs, self.latency, rerun)
        before = self.sweeper.results_for(old_jobs)
        after = self.sweeper.results_for(new_jobs)
        diff = diff_results(before, after, timings_among(self.sweeper.store, [old, new]))
        changes = diff.changes_towards("fix" if self.search.fix else "regression")
        self.explain(changes, plan, older, newer)

    def explain(self, changes: Sequence[Change], plan: Plan, older: Spec, newer: Spec) -> None:
        """Fill in the search for `changes`, which the jobs of `plan` show between the two ends."""
        search = self.search
        recorder = self.sweeper.recorder
        recorder.add_search(search)
        if changes:
            self.sweeper.reporter.say(
                abbreviate(f"Searching between {older} and {newer} for the cause of each change.")
            )
        questions = self._questions(changes, plan)
        are_releases = older.kind == newer.kind == "release"
        if not questions:
            for end in plan.builds:
                step = SearchStep(
                    end.build.label, "ends", built=False, good=0, bad=0, masked=0, seconds=0.0
                )
                search.steps.append(step)
        elif older.kind == newer.kind == "git":
            ends = dict.fromkeys(questions, (older.revision, newer.revision))
            _, search.findings = self._among_commits(self.catalog.commits(older.compiler), ends)
        elif are_releases and Version(older.revision) < Version(newer.revision):
            search.findings = self._among_releases(older, newer, questions)
        search.findings = [self._with_pass(finding, plan) for finding in search.findings]
        search.native_builds, search.native_seconds = self.sweeper.executor.native_builds
        search.finished_at = now()
        recorder.add_search(search)

    def _with_pass(self, finding: Finding, plan: Plan) -> Finding:
        """Name the pass of a wrong answer, by taking the finding's smallest job apart."""
        failing_label = finding.last_before if self.search.fix else finding.first_after
        resolved = self.sweeper.executor.builds.get(failing_label)
        is_firm = finding.status in (Status.FOUND, Status.HIDDEN) or finding.is_uncovering
        if finding.kind != Outcome.MISMATCH or not is_firm or not resolved:
            return finding
        cases = {job.case for job in finding.jobs}
        jobs = [job for job in plan.jobs if job.case in cases]
        smallest = replace(min(jobs, key=lambda job: job.model.size), build=resolved.build)
        if smallest.model.format == "script":
            return finding
        try:
            blame = blame_job(self.sweeper, smallest, resolved)
        except Untestable:
            return finding
        when = ", before the fix" if self.search.fix else ""
        note = f"{finding.note or ''} On {smallest.model.name}{when}: {blame.note}".strip()
        return replace(finding, pass_name=blame.pass_name or finding.pass_name, note=note)

    def _questions(self, changes: Sequence[Change], plan: Plan) -> list[Question]:
        """Ask one question for each job. But timing is dear, so one job stands for a slowdown."""
        jobs = {job.case: job for job in plan.jobs}
        questions = []
        slowdowns = defaultdict(list)
        for change in sorted(changes, key=lambda change: jobs[change.new.case].model.size):
            if change.timing:
                slowdowns[change.signature].append(change)
            else:
                job = jobs[change.new.case]
                questions.append(Question(change, job, is_uncovered=is_uncovered(change)))
        for alike in slowdowns.values():
            first = alike[0]
            assert first.timing
            slow_jobs = [jobs[change.new.case] for change in alike]
            timer = SlowdownTimer.among(self.sweeper.executor, first.timing, slow_jobs, plan.builds)
            questions.append(Question(first, timer.job, stands_for=tuple(alike), timer=timer))
        return questions

    def _bisect(
        self, revisions: Revisions, ends: Ends
    ) -> tuple[dict[Question, Conclusion], RevisionTester]:
        """Search `revisions` for each question of `ends`, between that question's own two ends."""
        history = revisions.history
        tester = RevisionTester(revisions, self.sweeper, self.search)
        said: set[str] = set()

        def announce(gaps: Mapping[Gap, Question], steps: int) -> None:
            self.sweeper.reporter.say(
                f"{count(len(gaps), 'range')} left to search, in about {count(steps, 'step')}."
            )
            for gap, question in list(gaps.items())[:_MOST_RANKINGS]:
                line = gap.line.revisions
                suspects = tester.suspects(question, line[1:])
                ranking = in_words(suspects, line[gap.low + 1 : gap.high + 1])
                if ranking and ranking not in said:
                    said.add(ranking)
                    self.sweeper.reporter.say(f"  {ranking}")

        span = []
        for older, newer in set(ends.values()):
            span.append(older)
            span += history.between(older, newer)
        tester.recall(list(ends), dict.fromkeys(span))
        conclusions = Bisection(history, tester).run(ends, announce)

        # A merge that is left with a good first parent may owe the failure to a masked branch.
        merges = {}
        for question in conclusions:
            if question.is_uncovered:
                conclusion = _as_uncovering(question, conclusions[question], tester)
                conclusions[question] = conclusion
                if any(len(history.parents(revision)) > 1 for revision in conclusion.candidates):
                    merges[question] = conclusion.before, conclusion.after
        for question in merges:
            tester.ask_strictly(question)
        conclusions |= Bisection(history, tester).run(merges, announce)

        for question, conclusion in conclusions.items():
            if conclusion.status == Status.INCONCLUSIVE:
                conclusions[question] = control_for_machine(
                    conclusion, question, tester, self.sweeper.store
                )
            elif question.timer and conclusion.status == Status.FOUND:
                before = tester.resolve(conclusion.before)
                after = tester.resolve(conclusion.after)
                conclusions[question] = question.timer.weigh(conclusion, before, after)
        return conclusions, tester

    def _among_commits(
        self, commits: Commits, ends: Ends
    ) -> tuple[dict[Question, Conclusion], list[Finding]]:
        """Search `commits`, and put each answer to the controls. Findings come oldest first."""
        cut = {pair for pair in set(ends.values()) if commits.repository.is_cut_between(*pair)}
        searchable = {question: pair for question, pair in ends.items() if pair not in cut}
        conclusions, tester = self._bisect(commits, searchable)
        note = "The clone is shallow, and lacks commits between these. Run `git fetch --unshallow`."
        for question, pair in ends.items():
            conclusions.setdefault(question, Conclusion(Status.INCONCLUSIVE, *pair, note=note))
        alike = defaultdict(list)
        for question, conclusion in conclusions.items():
            if conclusion.is_placed:
                alike[conclusion].append(question)
        for conclusion, questions in alike.items():
            if _crosses_native_edits(conclusion, tester):
                doubtful = replace(conclusion, status=Status.LIBRARIES).noting(MAY_NEED_LIBRARIES)
                conclusions |= dict.fromkeys(questions, doubtful)
            else:
                conclusions |= control_for_packages(conclusion, questions, commits, tester)
        findings = findings_of(conclusions, commits, tester)
        depth = {}
        for conclusion in set(conclusions.values()):
            depth[commits.label(conclusion.after)] = commits.repository.depth(conclusion.after)
        return conclusions, sorted(findings, key=lambda finding: depth[finding.first_after])

    def _among_releases(self, older: Spec, newer: Spec, questions: list[Question]) -> list[Finding]:
        """Search the releases, and then, if the compiler has a recipe, the commits between two."""
        releases = Releases(self.catalog, older, newer)
        ends = dict.fromkeys(questions, (releases.versions[0], releases.versions[-1]))
        conclusions, tester = self._bisect(releases, ends)
        for question, conclusion in conclusions.items():
            conclusions[question] = control_for_flavour(conclusion, tester)
        if self.catalog.compiler(older.compiler).recipe is None:
            return findings_of(conclusions, releases, tester)

        commits = self.catalog.commits(older.compiler)
        tagged = {}
        for question, conclusion in conclusions.items():
            if conclusion.is_placed:
                before = commits.tagged(conclusion.before)
                after = commits.tagged(conclusion.after)
                if before and after and before != after:
                    tagged[question] = before, after
                else:
                    note = (
                        "The commits were not searched, as the repository has no tags that tell "
                        f"these releases apart. Set `tag` in [compilers.{older.compiler}]."
                    )
                    conclusions[question] = replace(conclusion, note=note)
        finer: list[Finding] = []
        if tagged:
            self.sweeper.reporter.say("Searching the commits between those releases.")
            first, _ = next(iter(tagged.values()))
            start = self.catalog.with_libraries(Spec(older.compiler, "git", first))
            commits = self.catalog.commits(start.compiler)
            by_commit, finer = self._among_commits(commits, tagged)
            for question, conclusion in by_commit.items():
                if conclusion.status == Status.INCONCLUSIVE:  # The release is still an answer.
                    note = (
                        f"The search between the releases' tags found no commit. {conclusion.note}"
                    )
                    conclusions[question] = replace(conclusions[question], note=note)
                else:
                    del conclusions[question]
        finer = [finding for finding in finer if finding.status != Status.INCONCLUSIVE]
        return finer + findings_of(conclusions, releases, tester)


def _crosses_native_edits(conclusion: Conclusion, tester: RevisionTester) -> bool:
    """Say whether the culprit of `conclusion` edits native code that its build does not have."""
    before, after = tester.resolve(conclusion.before), tester.resolve(conclusion.after)
    return bool(native_edits(before.build, after.build))


def _as_uncovering(
    question: Question, conclusion: Conclusion, tester: RevisionTester
) -> Conclusion:
    """Withdraw the culprit of `conclusion` if, before it, the job stopped at an earlier failure.

    The revision that ends one failure is not to blame for what shows behind it.
    """
    if not conclusion.is_placed:
        return conclusion
    before = tester.results[question, conclusion.before]
    if sighting(question.change, before) is Seen.BEFORE:
        return conclusion
    sooner = f"{before.outcome}{place(before.pass_name, before.stage)}"
    note = (
        f"Until then the job stopped sooner ({sooner}), so the fault may be older. "
        "To find it, bisect from a build on which the job passed."
    )
    uncovers = conclusion.status == Status.FOUND
    return replace(
        conclusion, status=Status.INCONCLUSIVE, candidates=(), note=note, uncovers=uncovers
    )
