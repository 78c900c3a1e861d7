"""One round: run the zoo on the newest revision, and explain and report what is new.

All that a round needs to know of earlier ones is in the store. So whatever a killed round left
undone, be it jobs, a search, a notice or its report, is simply found undone by the next.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from zoowatch.runners.builds.packages.releases import newest_release
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild
from zoowatch.runners.sweep.patches import record_patches
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import repeat_in_doubt, repeat_until
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch import explaining
from zoowatch.runners.watch.bases import base_of, build_if_there
from zoowatch.runners.watch.definitions import as_it_was
from zoowatch.runners.watch.earlier_builds import EarlierBuilds, current_history
from zoowatch.runners.watch.library_notes import notes_on_native_edits, notes_on_other_libraries
from zoowatch.runners.watch.reporting import FinishedRound, report_round
from zoowatch.runners.watch.urgency import by_urgency
from zoowatch.runners.watch.webhooks import Webhook
from zoowatch.zoo.analysis.regressions.placing import searched_job
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.records.specs import Spec, abbreviate, parse_single
from zoowatch.zoo.store import watching
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import duration, first_line

LATEST = "latest"
# A search can bring another failure to light, which then needs a search of its own.
_MOST_SEARCHES_IN_A_ROW = 4


@dataclass
class Watcher:
    """Runs the rounds of one watch."""

    workspace: Workspace
    follows: str  # COMPILER@git:BRANCH, or COMPILER@latest
    wanted: JobSelection
    budget: float | None
    reduce: bool
    explore: float | None = None  # seconds

    def rounds(self) -> list[Round]:
        """List the stored rounds of this watch."""
        rounds = watching.stored_rounds(self.workspace.store)
        return [round_ for round_ in rounds if round_.follows == self.follows]

    def run_round(
        self, sweeper: Sweeper, since: str | None, webhooks: Sequence[Webhook]
    ) -> FinishedRound:
        """Test the newest revision, and tell `webhooks`. A first round compares it with `since`."""
        workspace = self.workspace
        newest = self._newest()
        earlier = self.rounds()
        stored = Lineage(workspace.store).builds
        base_label = base_of(earlier, newest, since, workspace.catalog, stored)
        base = build_if_there(base_label, workspace.catalog) if base_label else None
        own_base = None
        if base:
            own_base = as_it_was(workspace, base, newest)
            base = own_base.resolved
        plan = self._plan(newest, base)
        (head,) = plan.builds
        if self.budget:
            plan = replace(plan, jobs=by_urgency(plan.jobs, current_history(workspace), earlier))
        this = Round(self.follows, head.build.label, base_label)
        # The builds are stored before the round, which names them. A base that is stored already
        # keeps its results as they are.
        new_builds = [head.build]
        if base and not any(round_.head == base_label for round_ in earlier):
            new_builds.append(base.build)
        sweeper.recorder.add_builds(new_builds)
        sweeper.recorder.add_round(this)
        self._announce(this, base)
        record_patches(workspace.store, [head], since=base)

        began = time.monotonic()
        sweeper.run(plan.jobs, [head], budget=self.budget)
        _, building = sweeper.executor.native_builds  # The budget starts with the first job.
        # What ran on another release's libraries cannot be compared with the head.
        alike = [round_ for round_ in earlier if round_.head.startswith(f"{newest.compiler}@")]
        earlier_builds = EarlierBuilds(
            workspace, sweeper, self.wanted, rounds=alike, has_budget=bool(self.budget)
        )
        earlier_builds.check_the_machine(plan, this)
        doubts = earlier_builds.catch_up(plan, own_base)
        notes, has_new_models = self._explore(sweeper, plan, base, len(earlier))
        if has_new_models:
            plan = self._with_new_findings(sweeper, plan, newest, base)
            doubts = earlier_builds.catch_up(plan, own_base)
        earlier_builds.repeat_where_last_passed(plan)

        history = self._explain(sweeper, plan, this, base)
        deadline = began + building + self.budget if self.budget else None
        history = self._explain_fixes(sweeper, plan, this, history, deadline)
        finished = report_round(history, plan, this, earlier, webhooks, doubts)
        if base:
            notes += notes_on_native_edits(workspace.catalog, base.build, head.build)
        notes += notes_on_other_libraries(history, earlier, head.build)
        for failure in sweeper.executor.timing_failures:
            notes.append(first_line(failure.message, 400))
        return replace(finished, report=replace(finished.report, notes=notes))

    def conclude(self, finished: FinishedRound) -> None:
        """Call this once the report is out. A round that is killed sooner reports again."""
        ended = vars(finished.round) | {"finished_at": now()}
        self.workspace.store.put(
            {"rounds": [ended], "reported": watching.record_rows(finished.records)}
        )
        self.workspace.store.ingest()

    def _plan(self, newest: Spec, base: ResolvedBuild | None) -> Plan:
        wanted = self.wanted.as_watched(self.workspace.config.watch)
        return self.workspace.plan(wanted, [newest], base)

    def _announce(self, this: Round, base: ResolvedBuild | None) -> None:
        say = self.workspace.reporter.say
        opening = f"This round tests {this.head}"
        if this.base:
            say(abbreviate(f"{opening}, and compares it with {this.base}."))
        else:
            say(abbreviate(f"{opening}. There is no earlier build to compare it with yet."))
        if this.base and not base:
            say("The earlier build is no longer available, so the round uses its stored results.")

    def _explore(
        self, sweeper: Sweeper, plan: Plan, base: ResolvedBuild | None, number: int
    ) -> tuple[list[str], bool]:
        """Look for new models that tell `base` from the head, if this watch explores.

        Return notes for the report, and whether a model has joined the zoo.
        """
        if not (self.explore and self.wanted.findings):
            return [], False
        from zoowatch.runners.watch.exploring import Explorer  # It imports onnx.

        (head,) = plan.builds
        usable = []
        if base and base.build.label != head.build.label:
            ends = sweeper.executor.prepare([base, head])
            usable = [end for end in ends if isinstance(end, UsableBuild)]
        if len(usable) < 2:
            return ["Nothing was explored, as that needs two different builds that work."], False
        self.workspace.reporter.say(f"Exploring for {duration(self.explore)}.")
        folder = self.wanted.findings
        explorer = Explorer(sweeper, self.workspace.config, usable[0], usable[1], folder)
        note = explorer.explore(plan.jobs, self.explore, number)
        return [note], bool(explorer.kept)

    def _with_new_findings(
        self, sweeper: Sweeper, plan: Plan, newest: Spec, base: ResolvedBuild | None
    ) -> Plan:
        """Widen `plan` by the models that exploring found, and run those whatever the budget."""
        planned = {job.case for job in plan.jobs}
        wider = self._plan(newest, base)
        sweeper.run([job for job in wider.jobs if job.case not in planned], wider.builds)
        return wider

    def _explain(
        self, sweeper: Sweeper, plan: Plan, this: Round, base: ResolvedBuild | None
    ) -> History:
        """Bisect what began or ended, and has no search yet. Return the history after that."""
        workspace = self.workspace
        (head,) = plan.builds
        history = current_history(workspace)
        members = explaining.members_to_explain(history, this)
        flaky = {member.case for member in members if member.incident.is_flaky}
        flaky_jobs = [job for job in plan.jobs if job.case in flaky]
        if flaky_jobs:
            repeat_until(sweeper, flaky_jobs, head, rules.MOST_ATTEMPTS)
            history = current_history(workspace)

        zoo = {job.case for job in plan.jobs}
        tried: set[object] = set()
        for _ in range(_MOST_SEARCHES_IN_A_ROW):
            has_searched = False
            unsteady: set[Case] = set()
            members = explaining.members_to_explain(history, this)
            for turn, changes in explaining.unsearched_changes(members, zoo).items():
                untried = [
                    change for change in changes if (turn, searched_job(change)) not in tried
                ]
                tried.update((turn, searched_job(change)) for change in changes)
                if untried:
                    has_searched = True
                    unsteady |= explaining.search_turn(
                        workspace, sweeper, self.wanted, plan, turn, untried
                    )
            if not has_searched:
                break
            if base:  # A search may show that a job is flaky, or that the machine has changed.
                repeat_in_doubt(sweeper, plan.jobs, [base, head], unsteady)
            history = current_history(workspace)

        regressions = explaining.watched_regressions(history, this)
        has_blamed = explaining.blame_on_the_head(sweeper, plan, regressions)
        if self.reduce:
            explaining.make_bundles(workspace, sweeper, self.wanted, plan, history, regressions)
        if has_blamed or self.reduce:
            return current_history(workspace)
        return history

    def _explain_fixes(
        self, sweeper: Sweeper, plan: Plan, this: Round, history: History, deadline: float | None
    ) -> History:
        """Bisect the fixes of failures that are older than the watch. Return the new history.

        One search serves them all. With a `deadline` each has its own, and none starts after that.
        """
        groups = [fix.members for fix in explaining.fixes_of_standing_failures(history, this)]
        if deadline is None:
            groups = [list(chain.from_iterable(groups))]
        zoo = {job.case for job in plan.jobs}
        has_searched = False
        for members in groups:
            for turn, changes in explaining.unsearched_changes(members, zoo).items():
                if deadline is None or time.monotonic() < deadline:
                    explaining.search_turn(
                        self.workspace, sweeper, self.wanted, plan, turn, changes
                    )
                    has_searched = True
        return current_history(self.workspace) if has_searched else history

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
