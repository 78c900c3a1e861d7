"""Runs a round's jobs on earlier builds, so that each has a result to compare with."""

from collections import defaultdict
from dataclasses import dataclass, replace

from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import renew_old_results, repeat_in_doubt
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.bases import build_if_there, last_whole_head
from zoowatch.runners.watch.definitions import (
    Base,
    as_it_was,
    jobs_of_base,
    redefined_on,
    why_outdated,
)
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import is_intermittent
from zoowatch.zoo.history import History
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.store import machines, queries
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.words import listing

_OUTDATED = ("(edited config)", "", "")  # stands in for the jobs that the working tree lacks


def current_history(workspace: Workspace) -> History:
    """Return the history of the workspace's store, with all that has been recorded so far."""
    workspace.store.ingest()
    return History(workspace.store, config=workspace.config)


@dataclass(frozen=True)
class EarlierBuilds:
    """The builds of a watch's earlier `rounds`."""

    workspace: Workspace
    sweeper: Sweeper
    wanted: JobSelection
    rounds: list[Round]
    has_budget: bool  # With one, the base runs only the jobs that do not pass on the head.

    def catch_up(self, plan: Plan, base: Base | None) -> dict[Case, str]:
        """Run the jobs of `plan` on `base`, and the unsound ones on the last whole head too.

        Most results are stored already, but a job that is new or was left out has none. Return
        the jobs that have no verdict whatever the base shows, each with the reason.
        """
        workspace = self.workspace
        sweeper = self.sweeper
        (head,) = plan.builds
        newest = parse_single(head.build.label)
        results = sweeper.results_for(plan.jobs)
        tested = []
        unsound = []
        invalid = []
        for job, result in zip(plan.jobs, results, strict=True):
            if rules.is_tested(result):
                tested.append(job)
                if not rules.is_sound(result):
                    unsound.append(job)
                elif result.outcome == Outcome.INVALID:  # The base may have another model.
                    invalid.append(job)
        doubts: dict[Case, str] = {}

        def run_on(older: Base, jobs: list[Job]) -> set[Case]:
            """Run `jobs` as `older` defines them. Return those that it defines as the head does."""
            if why := why_outdated(workspace, older, newest):
                doubts[_OUTDATED] = why
            on_older = jobs_of_base(workspace, self.wanted, older, plan)
            doubts.update(on_older.doubts)
            if jobs:
                sweeper.run([on_older.by_case[job.case] for job in jobs], [older.resolved])
            alike, unlike = on_older.split(jobs)
            renew_old_results(sweeper, unlike, [older.resolved, head])
            return {job.case for job in alike}

        covered = {head.build.label}
        alike: set[Case] = set()
        if base:
            alike = run_on(base, unsound + invalid if self.has_budget else tested)
            covered.add(base.resolved.build.label)

        # A job may have broken in a partial round, when it was left out.
        whole_label = last_whole_head(self.rounds)
        if whole_label and whole_label not in covered:
            doubts |= self._checks_lost_since(whole_label, plan, results)
            whole_head = build_if_there(whole_label, workspace.catalog)
            if whole_head:
                older = as_it_was(workspace, whole_head, newest)
                same = run_on(older, unsound)
                due = [job for job in unsound if job.case in same]
                pairs = [(replace(job, build=older.resolved.build), job) for job in due]
                renew_old_results(sweeper, pairs, [older.resolved, head])

        if base and tested:
            ends = [base.resolved, head]
            repeat_in_doubt(sweeper, [job for job in unsound if job.case in alike], ends)
            if workspace.latency:
                confirm_among(sweeper, ends, tested, workspace.latency)
        return doubts

    def _checks_lost_since(self, label: str, plan: Plan, results: list[Result]) -> dict[Case, str]:
        """Return the jobs of `plan` whose `results` lack a check that they had on that build.

        The base may lack it too, and must not make the round green for that.
        """
        store = self.sweeper.store
        builds = [build for build in queries.stored_builds(store) if build.label == label]
        earlier = {result.identity: result for result in queries.results_of(store, builds)}
        lost = {}
        for job, result in zip(plan.jobs, results, strict=True):
            old = earlier.get(result.identity)
            if old and (why := rules.lost_check(old, result)):
                lost[job.case] = f"Since {abbreviate(label)}: {why}"
        return lost

    def check_the_machine(self, plan: Plan, this: Round) -> None:
        """Rerun each job of `plan` that the machine has broken, on the build that showed it.

        The head alone cannot tell that the machine is mended, as a commit may break the job too.
        """
        sweeper = self.sweeper
        if not machines.identities_hit_by_a_change(sweeper.store):
            return
        tested = {}
        for job, result in zip(plan.jobs, sweeper.results_for(plan.jobs), strict=True):
            if rules.is_tested(result):
                tested[job.case] = job

        history = current_history(self.workspace)
        by_label = defaultdict(list)
        for regression in history.regressions_on(history.line_of_round(this)):
            for member in regression.members:
                onset = member.onset
                if member.case in tested and member.is_open and onset and onset.is_the_machines:
                    by_label[onset.before.label].append(tested[member.case])
        for label, jobs in by_label.items():
            older = build_if_there(label, self.workspace.catalog)
            if older is None:
                continue
            redefined = redefined_on(self.workspace, self.wanted, older, plan)
            due = [replace(job, build=older.build) for job in jobs if job.case not in redefined]
            due = [job for job in due if not sweeper.has_run(job)]
            if not due:
                continue
            names = listing(sorted({job.model.name for job in due}))
            sweeper.reporter.say(
                abbreviate(f"Running {names} again on {label}, to see if the machine is mended.")
            )
            if this.head != this.base:  # A round with nothing new to test makes no build.
                sweeper.build_anew([older])
            sweeper.run(due, [older], rerun=True)
        if by_label:  # This runs only those that a change of the machine has left stale.
            sweeper.run(list(tested.values()), plan.builds)

    def repeat_where_last_passed(self, plan: Plan) -> None:
        """Repeat each intermittent job of `plan` on the latest build on which it passed.

        It may be newly flaky behind a failure that the base still had.
        """
        sweeper = self.sweeper
        jobs = []
        for job, result in zip(plan.jobs, sweeper.results_for(plan.jobs), strict=True):
            if is_intermittent(result):
                jobs.append(job)
        if not jobs:
            return

        builds = current_history(self.workspace).builds
        latest_first = []
        for round_ in reversed(self.rounds):
            latest_first += [round_.head, round_.base]
        for label in dict.fromkeys(latest_first):
            if label not in builds:
                continue
            results = queries.results_of(sweeper.store, [builds[label]])
            passed = {result.identity for result in results if result.outcome == Outcome.PASS}
            due = [job for job in jobs if job.identity in passed]
            if due:
                older = build_if_there(label, self.workspace.catalog)
                if older:
                    redefined = redefined_on(self.workspace, self.wanted, older, plan)
                    due = [job for job in due if job.case not in redefined]
                    sweeper.run([replace(job, build=older.build) for job in due], [older])
                    repeat_in_doubt(sweeper, due, [older, plan.builds[0]])
            # A build on which it was flaky in only a few attempts has not been judged itself.
            settled = set(passed)
            for result in results:
                if is_intermittent(result) and result.attempts >= rules.ENOUGH_ATTEMPTS:
                    settled.add(result.identity)
            jobs = [job for job in jobs if job.identity not in settled]
            if not jobs:
                return
