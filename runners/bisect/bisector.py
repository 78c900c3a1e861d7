"""A whole bisect: both ends, the search through releases and commits, and the controls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from zoowatch.runners.bisect.bisection import Bisection, Conclusion
from zoowatch.runners.bisect.choice import Gap
from zoowatch.runners.bisect.controls import control_for_packages, control_for_sharing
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
from zoowatch.zoo.analysis.diff import Diff, Group, diff_results
from zoowatch.zoo.analysis.verdicts.rules import Seen, sighting
from zoowatch.zoo.config import LatencySettings
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.records.specs import Spec, abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.latency import timings_among
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count, place

Ends = Mapping[Question, tuple[str, str]]
_MOST_RANKINGS = 3  # shown for a round


@dataclass
class Bisector:
    catalog: Catalog
    sweeper: Sweeper
    search: Search
    latency: LatencySettings | None = None  # With these, suspects between the ends are timed.

    def run(self, plan: Plan, older: Spec, newer: Spec, rerun: bool) -> Diff:
        """Fills in the search for all that differs between the two ends. Returns how they do."""
        recorder = self.sweeper.recorder
        recorder.add_search(self.search)
        self.sweeper.reporter.say("Running the jobs on both ends.")
        self.sweeper.run(plan.jobs, plan.builds, rerun)
        own = [job for job in plan.jobs if job.build.label == plan.builds[0].build.label]
        repeat_in_doubt(self.sweeper, own, plan.builds)
        results = queries.results_for(recorder.store, plan.jobs)
        sides = (
            [r for r in results if r.build == resolved.build.label] for resolved in plan.builds
        )
        if self.latency:
            confirm_among(self.sweeper, plan.builds, plan.jobs, self.latency, rerun)
        timings = timings_among(recorder.store, [resolved.build for resolved in plan.builds])
        diff = diff_results(next(sides), next(sides), timings)
        self.explain(diff.fixes if self.search.fix else diff.regressions, plan, older, newer)
        return diff

    def explain(self, groups: Sequence[Group], plan: Plan, older: Spec, newer: Spec) -> None:
        """Fills in the search for these changes between the two ends."""
        recorder = self.sweeper.recorder
        recorder.add_search(self.search)
        if groups:
            self.sweeper.reporter.say(
                abbreviate(f"Searching between {older} and {newer} for the cause of each change.")
            )
        jobs = {job.case: job for job in plan.jobs}
        questions = [each for group in groups for each in self._questions(group, jobs, plan)]
        if not questions:
            self.search.steps += [
                SearchStep(r.build.label, "ends", False, 0, 0, 0, 0.0) for r in plan.builds
            ]
        elif older.kind == newer.kind == "git":
            ends = dict.fromkeys(questions, (older.revision, newer.revision))
            commits = self.catalog.commits(older.compiler)
            _, self.search.findings = self._among_commits(commits, ends)
        elif older.kind == newer.kind == "release" and Version(older.revision) < Version(
            newer.revision
        ):
            self.search.findings = self._among_releases(older, newer, questions)
        self.search.findings = [self._with_pass(each, plan) for each in self.search.findings]
        self.search.native_builds, self.search.native_seconds = self.sweeper.executor.native_builds
        self.search.finished_at = now()
        recorder.add_search(self.search)

    def _with_pass(self, finding: Finding, plan: Plan) -> Finding:
        """A wrong answer names no pass by itself. One of its jobs is taken apart."""
        resolved = self.sweeper.executor.builds.get(
            finding.last_before if self.search.fix else finding.first_after
        )
        is_firm = finding.status in (Status.FOUND, Status.HIDDEN) or finding.is_uncovering
        if finding.kind != Outcome.MISMATCH or not is_firm or not resolved:
            return finding
        own = (
            j
            for j in plan.jobs
            if j.model.name in finding.models and j.pipeline.name in finding.pipelines
        )
        job = replace(min(own, key=lambda each: each.model.size), build=resolved.build)
        if job.model.format == "script":
            return finding
        try:
            found = blame_job(self.sweeper, job, resolved)
        except Untestable:
            return finding
        note = " ".join(filter(None, [finding.note, f"On {job.model.name}: {found.note}"]))
        return replace(finding, pass_name=found.pass_name or finding.pass_name, note=note)

    def _questions(self, group: Group, jobs: Mapping[Case, Job], plan: Plan) -> list[Question]:
        """One for each job; but timing is dear, so one job stands for a slowdown."""
        if group.first.timing is None:
            return [
                Question(c, jobs[c.new.case], is_uncovered=c.is_uncovered) for c in group.changes
            ]
        own = [jobs[change.new.case] for change in group.changes]
        timer = SlowdownTimer.among(self.sweeper.executor, group.first.timing, own, plan.builds)
        pipelines = tuple({job.pipeline.name for job in own})
        return [Question(group.first, timer.job, tuple(group.models), pipelines, timer)]

    def _bisect(
        self, revisions: Revisions, ends: Ends
    ) -> tuple[dict[Question, Conclusion], RevisionTester]:
        tester, said = RevisionTester(revisions, self.sweeper, self.search), set[str]()

        def announce(gaps: Mapping[Gap, Question], steps: int) -> None:
            self.sweeper.reporter.say(
                f"{count(len(gaps), 'range')} left to search, in about {count(steps, 'step')}."
            )
            for gap, question in list(gaps.items())[:_MOST_RANKINGS]:
                line = gap.line.revisions
                ranking = in_words(
                    tester.suspects(question, line[1:]), line[gap.low + 1 : gap.high + 1]
                )
                if ranking and ranking not in said:
                    said.add(ranking)
                    self.sweeper.reporter.say(f"  {ranking}")

        span = [
            r for pair in set(ends.values()) for r in [pair[0], *revisions.history.between(*pair)]
        ]
        tester.recall(list(ends), dict.fromkeys(span))
        conclusions = Bisection(revisions.history, tester).run(ends, announce)
        conclusions |= {
            q: _as_uncovering(q, v, tester) for q, v in conclusions.items() if q.is_uncovered
        }
        # A merge that is left with a good first parent may owe the failure to a masked branch.
        merges = {
            q: (c.before, c.after)
            for q, c in conclusions.items()
            if q.is_uncovered and any(len(revisions.history.parents(r)) > 1 for r in c.candidates)
        }
        for question in merges:
            tester.ask_strictly(question)
        conclusions |= Bisection(revisions.history, tester).run(merges, announce)
        for question, conclusion in conclusions.items():
            if question.timer and conclusion.status == Status.FOUND:
                sides = tester.resolve(conclusion.before), tester.resolve(conclusion.after)
                conclusions[question] = question.timer.weigh(conclusion, *sides)
        return conclusions, tester

    def _among_commits(
        self, commits: Commits, ends: Ends
    ) -> tuple[dict[Question, Conclusion], list[Finding]]:
        cut = {pair for pair in set(ends.values()) if commits.repository.is_cut_between(*pair)}
        conclusions, tester = self._bisect(commits, {q: e for q, e in ends.items() if e not in cut})
        note = "The clone is shallow, and lacks commits between these. Run `git fetch --unshallow`."
        for question, pair in ends.items():
            conclusions.setdefault(question, Conclusion(Status.INCONCLUSIVE, *pair, note=note))
        alike = defaultdict(list)
        for question, conclusion in conclusions.items():
            if conclusion.status in (Status.FOUND, Status.HIDDEN):
                alike[conclusion].append(question)
        for conclusion, questions in alike.items():
            proved = control_for_sharing(conclusion, questions[0], commits, tester)
            if proved.status == Status.INCONCLUSIVE:
                conclusions |= dict.fromkeys(questions, proved)
            else:
                conclusions |= control_for_packages(proved, questions, commits, tester)
        findings = findings_of(conclusions, commits, tester)
        depth = {
            commits.label(v.after): commits.repository.depth(v.after)
            for v in set(conclusions.values())
        }
        return conclusions, sorted(findings, key=lambda finding: depth[finding.first_after])

    def _among_releases(self, older: Spec, newer: Spec, questions: list[Question]) -> list[Finding]:
        specs = self.catalog.expand([str(replace(older, until=newer.revision))])
        releases = Releases(self.catalog, specs)
        ends = dict.fromkeys(questions, (releases.versions[0], releases.versions[-1]))
        conclusions, tester = self._bisect(releases, ends)
        if self.catalog.compiler(older.compiler).recipe is None:
            return findings_of(conclusions, releases, tester)

        commits = self.catalog.commits(older.compiler)
        tagged = {}
        for question, conclusion in conclusions.items():
            if conclusion.status in (Status.FOUND, Status.HIDDEN):
                before, after = commits.tagged(conclusion.before), commits.tagged(conclusion.after)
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


def _as_uncovering(
    question: Question, conclusion: Conclusion, tester: RevisionTester
) -> Conclusion:
    """The revision that ends an earlier failure is no culprit of what shows behind that."""
    if conclusion.status not in (Status.FOUND, Status.HIDDEN):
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
