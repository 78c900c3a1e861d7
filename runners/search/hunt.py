"""A whole bisect: both ends, the search through releases and commits, and the controls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from runners.builds.catalog import Catalog
from runners.builds.commits import Commits
from runners.latency.referee import confirm_among
from runners.plan import Plan
from runners.reduce.blame import blame_job
from runners.reporter import Reporter
from runners.search.bisection import Bisection, Verdict
from runners.search.controls import control_for_packages
from runners.search.findings import findings_of
from runners.search.laboratory import Laboratory, Question
from runners.search.repeats import repeat_in_doubt
from runners.search.revisions import Releases, Revisions
from runners.search.stopwatch import Stopwatch
from runners.sweep import Sweeper
from zoo.analysis.diff import Diff, Group, diff_results
from zoo.analysis.verdicts import Seen, sighting
from zoo.config import LatencySettings
from zoo.errors import Untestable
from zoo.jobs import Job
from zoo.outcomes import Outcome
from zoo.results import Case, now
from zoo.searches import Finding, Search, Status, Step
from zoo.specs import Spec, abbreviate
from zoo.store import queries
from zoo.store.latency import timings_among
from zoo.words import place

Ends = Mapping[Question, tuple[str, str]]


@dataclass
class Hunt:
    catalog: Catalog
    sweeper: Sweeper
    reporter: Reporter
    search: Search
    latency: LatencySettings | None = None  # With these, suspects between the ends are timed.

    def run(self, plan: Plan, older: Spec, newer: Spec, rerun: bool) -> Diff:
        """Fills in the search for all that differs between the two ends. Returns how they do."""
        recorder = self.sweeper.recorder
        recorder.add_search(self.search)
        self.reporter.say("Running the jobs on both ends.")
        self.sweeper.run(plan.jobs, plan.builds, rerun)
        own = [job for job in plan.jobs if job.build.label == plan.builds[0].build.label]
        repeat_in_doubt(self.sweeper, own, plan.builds, self.reporter)
        results = queries.results_for(recorder.store, plan.jobs)
        sides = ([r for r in results if r.build == ready.build.label] for ready in plan.builds)
        if self.latency:
            confirm_among(self.sweeper, plan.builds, plan.jobs, self.latency, self.reporter, rerun)
        timings = timings_among(recorder.store, [ready.build for ready in plan.builds])
        diff = diff_results(next(sides), next(sides), timings)
        self.explain(diff.fixes if self.search.fix else diff.regressions, plan, older, newer)
        return diff

    def explain(self, groups: Sequence[Group], plan: Plan, older: Spec, newer: Spec) -> None:
        """Fills in the search for these changes between the two ends."""
        recorder = self.sweeper.recorder
        recorder.add_search(self.search)
        if groups:
            self.reporter.say(abbreviate(f"Testing both ends, {older} and {newer}, and between."))
        jobs = {job.case: job for job in plan.jobs}
        questions = [each for group in groups for each in self._questions(group, jobs, plan)]
        if not questions:
            self.search.steps += [
                Step(r.build.label, "ends", False, 0, 0, 0, 0.0) for r in plan.builds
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
        self.search.native_builds, self.search.native_seconds = self.sweeper.native_builds
        self.search.finished_at = now()
        recorder.add_search(self.search)

    def _with_pass(self, finding: Finding, plan: Plan) -> Finding:
        """A wrong answer names no pass by itself. One of its jobs is taken apart."""
        ready = self.sweeper.prepared.get(
            finding.last_before if self.search.fix else finding.first_after
        )
        is_firm = finding.status in (Status.FOUND, Status.HIDDEN) or finding.is_uncovering
        if finding.kind != Outcome.MISMATCH or not is_firm or not ready:
            return finding
        own = (
            j
            for j in plan.jobs
            if j.model.name in finding.models and j.pipeline.name in finding.pipelines
        )
        job = replace(min(own, key=lambda each: each.model.size), build=ready.build)
        if job.model.format == "script":
            return finding
        try:
            found = blame_job(self.sweeper, job, ready)
        except Untestable:
            return finding
        note = " ".join(filter(None, [finding.note, f"On {job.model.name}: {found.note}"]))
        return replace(finding, pass_name=found.pass_name or finding.pass_name, note=note)

    def _questions(self, group: Group, jobs: Mapping[Case, Job], plan: Plan) -> list[Question]:
        """One for each job; but timing is dear, so one job stands for a slowdown."""
        if group.first.timing is None:
            return [Question(change, jobs[change.new.case]) for change in group.changes]
        own = [jobs[change.new.case] for change in group.changes]
        stopwatch = Stopwatch.among(self.sweeper, group.first.timing, own, plan.builds)
        pipelines = tuple({job.pipeline.name for job in own})
        return [Question(group.first, stopwatch.job, tuple(group.models), pipelines, stopwatch)]

    def _bisect(
        self, revisions: Revisions, ends: Ends
    ) -> tuple[dict[Question, Verdict], Laboratory]:
        def announce(searches: int, steps: int) -> None:
            self.reporter.say(f"Ranges open: {searches}. Steps left: about {steps}.")

        lab = Laboratory(revisions, self.sweeper, self.search, self.reporter)
        span = [
            r for pair in set(ends.values()) for r in [pair[0], *revisions.history.between(*pair)]
        ]
        lab.recall(list(ends), dict.fromkeys(span))
        verdicts = Bisection(revisions.history, lab).run(ends, announce)
        verdicts |= {q: _as_uncovering(q, v, lab) for q, v in verdicts.items() if q.is_uncovered}
        for question, verdict in verdicts.items():
            if question.stopwatch and verdict.status == Status.FOUND:
                sides = lab.ready(verdict.before), lab.ready(verdict.after)
                verdicts[question] = question.stopwatch.weigh(verdict, *sides)
        return verdicts, lab

    def _among_commits(
        self, commits: Commits, ends: Ends
    ) -> tuple[dict[Question, Verdict], list[Finding]]:
        cut = {pair for pair in set(ends.values()) if commits.repository.is_cut_between(*pair)}
        verdicts, lab = self._bisect(commits, {q: e for q, e in ends.items() if e not in cut})
        note = "The clone is shallow, and lacks commits between these. Run `git fetch --unshallow`."
        for question, pair in ends.items():
            verdicts.setdefault(question, Verdict(Status.INCONCLUSIVE, *pair, note=note))
        alike = defaultdict(list)
        for question, verdict in verdicts.items():
            if verdict.status in (Status.FOUND, Status.HIDDEN):
                alike[verdict].append(question)
        for verdict, questions in alike.items():
            verdicts |= control_for_packages(verdict, questions, commits, lab)
        findings = findings_of(verdicts, commits, lab)
        depth = {
            commits.label(v.after): commits.repository.depth(v.after)
            for v in set(verdicts.values())
        }
        return verdicts, sorted(findings, key=lambda finding: depth[finding.first_after])

    def _among_releases(self, older: Spec, newer: Spec, questions: list[Question]) -> list[Finding]:
        specs = self.catalog.expand([str(replace(older, until=newer.revision))])
        releases = Releases(self.catalog, specs)
        ends = dict.fromkeys(questions, (releases.versions[0], releases.versions[-1]))
        verdicts, lab = self._bisect(releases, ends)
        if self.catalog.compiler(older.compiler).recipe is None:
            return findings_of(verdicts, releases, lab)

        commits = self.catalog.commits(older.compiler)
        tagged = {}
        for question, verdict in verdicts.items():
            if verdict.status in (Status.FOUND, Status.HIDDEN):
                before, after = commits.tagged(verdict.before), commits.tagged(verdict.after)
                if before and after and before != after:
                    tagged[question] = before, after
                else:
                    note = "The repository has no tags that tell these releases apart: see `tag`."
                    verdicts[question] = replace(verdict, note=note)
        finer: list[Finding] = []
        if tagged:
            self.reporter.say("Going on into the commits between those releases.")
            by_commit, finer = self._among_commits(commits, tagged)
            for question, verdict in by_commit.items():
                if verdict.status == Status.INCONCLUSIVE:  # The release is still an answer.
                    note = f"Built from its tags, the search came to no commit. {verdict.note}"
                    verdicts[question] = replace(verdicts[question], note=note)
                else:
                    del verdicts[question]
        finer = [finding for finding in finer if finding.status != Status.INCONCLUSIVE]
        return finer + findings_of(verdicts, releases, lab)


def _as_uncovering(question: Question, verdict: Verdict, lab: Laboratory) -> Verdict:
    """The revision that ends an earlier failure is no culprit of what shows behind that."""
    if verdict.status not in (Status.FOUND, Status.HIDDEN):
        return verdict
    before = lab.results[question, verdict.before]
    if sighting(question.change, before) is Seen.BEFORE:
        return verdict
    sooner = f"{before.outcome}{place(before.pass_name, before.stage)}"
    note = (
        f"Until then the job stopped sooner ({sooner}), so the fault may be older. "
        "To find it, bisect from a build on which the job passed."
    )
    uncovers = verdict.status == Status.FOUND
    return replace(verdict, status=Status.INCONCLUSIVE, candidates=(), note=note, uncovers=uncovers)
