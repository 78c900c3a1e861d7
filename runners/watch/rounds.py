"""One round: run the zoo on the newest revision, and explain and report what is new.

All that a round needs to know of earlier ones is in the store. So whatever a killed round left
undone, be it jobs, a search, a notice or its report, is simply found undone by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.runners.builds.packages.releases import newest_release
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import repeat_in_doubt, repeat_until
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch import explaining
from zoowatch.runners.watch.bases import base_of, build_if_there, last_whole_head
from zoowatch.runners.watch.definitions import edit_between
from zoowatch.runners.watch.doubts import missing_models, stale_jobs, worse_since_edit
from zoowatch.runners.watch.news import news_of_round
from zoowatch.runners.watch.outbox import Outbox
from zoowatch.runners.watch.webhooks import Webhook, call_webhooks
from zoowatch.zoo.analysis.regressions.placing import searched_job
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.regressions.reported import as_concluded, records_to_open
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import is_intermittent
from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.records.specs import Spec, abbreviate, parse_single
from zoowatch.zoo.reports.content import Report
from zoowatch.zoo.reports.rounds import report_of_round
from zoowatch.zoo.store import queries, trends, watching
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import duration, first_line

LATEST = "latest"
# A search can bring another failure to light, which then needs a search of its own.
_MOST_SEARCHES_IN_A_ROW = 4


@dataclass(frozen=True)
class FinishedRound:
    """A round that has done all but count as reported: see `Watcher.conclude`."""

    round: Round
    report: Report
    selection: Selection
    undelivered: list[str]
    records: list[Reported]  # those that it changes
    outbox: Outbox


@dataclass
class Watcher:
    workspace: Workspace
    follows: str  # COMPILER@git:BRANCH, or COMPILER@latest
    wanted: JobSelection
    budget: float | None
    reduce: bool
    explore: float | None = None  # seconds

    def history(self) -> History:
        self.workspace.store.ingest()
        return History(self.workspace.store, config=self.workspace.config)

    def rounds(self) -> list[Round]:
        rounds = watching.stored_rounds(self.workspace.store)
        return [each for each in rounds if each.follows == self.follows]

    def run_round(
        self, sweeper: Sweeper, since: str | None, webhooks: Sequence[Webhook]
    ) -> FinishedRound:
        workspace, newest, earlier = self.workspace, self._newest(), self.rounds()
        base_label = base_of(earlier, newest, since, workspace.catalog)
        plan = workspace.plan(self.wanted.as_watched(workspace.config.watch), [newest])
        (head,) = plan.builds
        if self.budget:
            plan = replace(plan, jobs=self._by_urgency(plan.jobs, earlier))
        base = build_if_there(base_label, workspace.catalog) if base_label else None
        this = Round(self.follows, head.build.label, base_label)
        # Before the round, which names them. A stored base keeps its results as they are.
        is_unseen = base and not any(each.head == base_label for each in earlier)
        sweeper.recorder.add_builds([head.build, *([base.build] if base and is_unseen else [])])
        sweeper.recorder.add_round(this)
        opening = (
            f"This round tests {this.head}, and compares it with {this.base}."
            if this.base
            else f"This round tests {this.head}. There is no earlier build to compare it with yet."
        )
        workspace.reporter.say(abbreviate(opening))
        if base_label and not base:
            workspace.reporter.say(
                "The earlier build is no longer available, so the round uses its stored results."
            )

        sweeper.run(plan.jobs, [head], budget=self.budget)
        base, doubts = self._run_on_earlier_heads(sweeper, plan, base, last_whole_head(earlier))
        notes, has_found = self._explore(sweeper, plan, base, len(earlier))
        if has_found:
            plan = self._with_new_findings(sweeper, plan, newest)
            whole = last_whole_head(earlier)
            base, doubts = self._run_on_earlier_heads(sweeper, plan, base, whole)
        self._repeat_where_it_last_passed(sweeper, plan, earlier, doubts)
        history = self._explain(sweeper, plan, this, base)
        done = self._report(history, plan, this, earlier, webhooks, doubts)
        notes += [first_line(each.message, 400) for each in sweeper.executor.timing_failures]
        return replace(done, report=replace(done.report, notes=notes))

    def conclude(self, finished: FinishedRound) -> None:
        """Call this once the report is out. A round that is killed sooner reports again."""
        ended = vars(finished.round) | {"finished_at": now()}
        self.workspace.store.put(
            {"rounds": [ended], "reported": watching.record_rows(finished.records)}
        )
        self.workspace.store.ingest()

    def _run_on_earlier_heads(
        self, sweeper: Sweeper, plan: Plan, base: ResolvedBuild | None, whole: str | None
    ) -> tuple[ResolvedBuild | None, dict[Case, str]]:
        """Mostly known. But a job that is new, or was left out, needs something to compare with.

        Returns the base as its own config builds it, and the doubts that come of edited jobs.
        """
        workspace, (head,) = self.workspace, plan.builds
        results = sweeper.results_for(plan.jobs)
        tested = [(j, r) for j, r in zip(plan.jobs, results, strict=True) if rules.is_tested(r)]
        jobs = [job for job, _ in tested]
        unsound = [job for job, result in tested if not rules.is_sound(result)]
        doubts: dict[Case, str] = {}

        def run_on(older: ResolvedBuild, needed: list[Job]) -> ResolvedBuild:
            if edit := edit_between(workspace, self.wanted, older, plan):
                older = edit.older
                own = [job for case, job in edit.jobs.items() if case in edit.redefined]
                sweeper.run(own, [older])
                before, known = sweeper.results_for(own), self.history().known
                doubts.update(worse_since_edit(edit, before, results, known) | stale_jobs(edit))
            if due := [replace(j, build=older.build) for j in needed if j.case not in doubts]:
                sweeper.run(due, [older])
            return older

        base = base and run_on(base, unsound if self.budget else jobs)
        # It may have broken in a partial round: when it was left out, or when it was edited.
        is_older = whole not in (head.build.label, base and base.build.label)
        if whole and is_older and (start := build_if_there(whole, workspace.catalog)):
            run_on(start, unsound)
        if base and jobs:
            repeat_in_doubt(sweeper, [j for j in unsound if j.case not in doubts], [base, head])
            if workspace.latency:
                confirm_among(sweeper, [base, head], jobs, workspace.latency)
        return base, doubts

    def _explore(
        self, sweeper: Sweeper, plan: Plan, base: ResolvedBuild | None, number: int
    ) -> tuple[list[str], bool]:
        """Returns notes for the report, and whether a model has joined the zoo."""
        if not (self.explore and self.wanted.findings):
            return [], False
        from zoowatch.runners.watch.exploring import Explorer  # It imports onnx.

        is_other = base and base.build.label != plan.builds[0].build.label
        ends = sweeper.executor.prepare([base, *plan.builds]) if base and is_other else []
        if len(usable := [each for each in ends if isinstance(each, UsableBuild)]) < 2:
            return ["Nothing was explored, as that needs two different builds that work."], False
        self.workspace.reporter.say(f"Exploring for {duration(self.explore)}.")
        folder = self.wanted.findings
        explorer = Explorer(sweeper, self.workspace.config, usable[0], usable[1], folder)
        return [explorer.explore(plan.jobs, self.explore, number)], bool(explorer.kept)

    def _with_new_findings(self, sweeper: Sweeper, plan: Plan, newest: Spec) -> Plan:
        """Their jobs run whatever the budget."""
        workspace, cases = self.workspace, {job.case for job in plan.jobs}
        wider = workspace.plan(self.wanted.as_watched(workspace.config.watch), [newest])
        sweeper.run([job for job in wider.jobs if job.case not in cases], wider.builds)
        return wider

    def _repeat_where_it_last_passed(
        self, sweeper: Sweeper, plan: Plan, earlier: list[Round], doubts: dict[Case, str]
    ) -> None:
        """A job may be newly flaky behind a failure that the base still had."""
        pairs = zip(plan.jobs, sweeper.results_for(plan.jobs), strict=True)
        jobs = [job for job, result in pairs if is_intermittent(result) and job.case not in doubts]
        builds = self.history().builds if jobs else {}
        heads = dict.fromkeys(label for r in reversed(earlier) for label in (r.head, r.base))
        for build in (builds[label] for label in heads if label in builds):
            results = queries.results_of(sweeper.store, [build]) if jobs else []
            passed = {each.identity for each in results if each.outcome == Outcome.PASS}
            due = [job for job in jobs if job.identity in passed]
            if due and (older := build_if_there(build.label, self.workspace.catalog)):
                sweeper.run([replace(job, build=older.build) for job in due], [older])
                repeat_in_doubt(sweeper, due, [older, plan.builds[0]])
            seen = passed | {each.identity for each in results if is_intermittent(each)}
            jobs = [job for job in jobs if job.identity not in seen]

    def _explain(
        self,
        sweeper: Sweeper,
        plan: Plan,
        this: Round,
        base: ResolvedBuild | None,
    ) -> History:
        """Bisect what began or ended, and has no search yet. Return the history after that."""
        (head,) = plan.builds
        history = self.history()
        flaky = {member.case for member in _news(history, this) if member.incident.is_flaky}
        if due := [job for job in plan.jobs if job.case in flaky]:
            repeat_until(sweeper, due, head, rules.MOST_ATTEMPTS)
            history = self.history()

        zoo = {job.case for job in plan.jobs}
        tried: set[object] = set()
        for _ in range(_MOST_SEARCHES_IN_A_ROW):
            has_searched = False
            unsteady: set[Case] = set()
            for turn, changes in explaining.unsearched_changes(_news(history, this), zoo).items():
                untried = [
                    change for change in changes if (turn, searched_job(change)) not in tried
                ]
                tried.update((turn, searched_job(change)) for change in changes)
                if untried:
                    has_searched = True
                    unsteady |= explaining.search_turn(
                        self.workspace, sweeper, self.wanted, plan, turn, untried
                    )
            if not has_searched:
                break
            if base and unsteady:
                repeat_in_doubt(sweeper, plan.jobs, [base, head], unsteady)
            history = self.history()

        regressions = _watched(history, this)
        has_blamed = explaining.blame_on_the_head(sweeper, plan, regressions)
        if self.reduce:
            explaining.make_bundles(self.workspace, sweeper, plan, history, regressions)
        return self.history() if has_blamed or self.reduce else history

    def _report(
        self,
        history: History,
        plan: Plan,
        this: Round,
        earlier: list[Round],
        webhooks: Sequence[Webhook],
        doubts: dict[Case, str],
    ) -> FinishedRound:
        """Store the ids of the new regressions, make the report, and call the webhooks."""
        store = self.workspace.store
        line = history.line_of_round(this)
        zoo: dict[Case, str | None] = dict.fromkeys(job.case for job in plan.jobs)
        zoo |= doubts
        for regression in history.regressions_on(line):
            for member in regression.members:
                if member.is_open and member.case in doubts:
                    zoo[member.case] = None  # It has a verdict after all.
        zoo |= missing_models(plan.selection)
        this.zoo = watching.add_zoo(store, zoo)

        opened = records_to_open(_watched(history, this), zoo, self.follows)
        store.put({"reported": watching.record_rows(opened)})
        store.ingest()
        # The report shows the records as they will be, once it is out.
        records = history.records + opened
        of_this_watch = [record for record in records if record.follows == self.follows]
        changed = as_concluded(of_this_watch, history.regressions_given(records, line), this.id)
        concluded = {record.id: record for record in records + changed}
        regressions = history.regressions_given(list(concluded.values()), line)

        report = report_of_round(history, this, regressions)
        this.verdict = report.verdict
        if history.builds[this.head].problem:
            this.state = "unbuildable"
        else:
            this.state = "partial" if report.comparison.diff.untested else "complete"
        outbox = Outbox(store, self.follows)
        outbox.put(news_of_round(history, regressions, [*earlier, this]), this.head)
        undelivered = call_webhooks(outbox, webhooks)
        return FinishedRound(this, report, plan.selection, undelivered, changed, outbox)

    def _newest(self) -> Spec:
        compiler, _, revision = self.follows.partition("@")
        if revision == LATEST:
            return newest_release(self.workspace.catalog.compiler(compiler))
        if parse_single(self.follows).kind != "git":
            raise UserError(
                f"{self.follows} never changes, so there is nothing to watch. Write "
                f"{compiler}@git:BRANCH, or {compiler}@{LATEST} for its releases."
            )
        return self.workspace.catalog.expand([self.follows])[0]

    def _by_urgency(self, jobs: Sequence[Job], earlier: Sequence[Round]) -> list[Job]:
        """Sort `jobs`: those with an open regression, those that ever regressed, the cheapest."""
        history = self.history()
        tested = [round_ for round_ in earlier if round_.head in history.builds]
        regressions = history.regressions_on(history.line_of_round(tested[-1])) if tested else []
        urgency: dict[Case, int] = {}
        for regression in regressions:
            for member in regression.members:
                if member.onset:
                    urgency[member.case] = max(urgency.get(member.case, 0), 1 + member.is_open)
        costs = trends.job_costs(self.workspace.store)

        def rank(job: Job) -> tuple[int, float]:
            guess = job.model.size / 10_000  # ms, for one that has never run
            return -urgency.get(job.case, 0), costs.get(job.pairing, guess)

        return sorted(jobs, key=rank)


def _watched(history: History, this: Round) -> list[Regression]:
    """List the regressions that began after the watch did."""
    regressions = history.regressions_on(history.line_of_round(this))
    return [regression for regression in regressions if history.began_under_watch(regression, this)]


def _news(history: History, this: Round) -> list[Member]:
    """List the failures that stand, and those that were reported and have since ended."""
    members = []
    for regression in history.regressions_on(history.line_of_round(this)):
        is_watched = history.began_under_watch(regression, this)
        for member in regression.members:
            if (is_watched and member.is_open) or (member.fix and member.standing_records):
                members.append(member)
    return members
