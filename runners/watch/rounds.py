"""One round: run the zoo on the newest revision, and bisect what is new.

All that a round needs to know of earlier ones is in the store. So whatever a killed round left
undone, be it jobs, a search or a notice, is simply found undone by the next.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runners.builds.ready import Ready
from runners.builds.releases import newest_release
from runners.latency.referee import confirm_among
from runners.plan import Plan, Wanted
from runners.search.hunt import Hunt
from runners.sweep import Sweeper
from runners.workshop import Workshop
from zoo.analysis.regressions import Regression
from zoo.errors import UserError
from zoo.history import History
from zoo.jobs import Job
from zoo.models.selection import Selection
from zoo.outcomes import Outcome
from zoo.results import Case, now
from zoo.searches import Search
from zoo.specs import Spec, abbreviate, parse_single
from zoo.store import queries, trends
from zoo.store.watching import Round, stored_rounds

LATEST = "latest"


@dataclass
class Watcher:
    shop: Workshop
    follows: str  # COMPILER@git:BRANCH, or COMPILER@latest
    wanted: Wanted
    budget: float | None
    reduce: bool

    def history(self) -> History:
        return History(self.shop.store, config=self.shop.config)

    def rounds(self) -> list[Round]:
        return [each for each in stored_rounds(self.shop.store) if each.follows == self.follows]

    def play(self, sweeper: Sweeper, since: str | None) -> tuple[Round, Selection]:
        newest = self._newest()
        base_spec = self._base(newest, since)
        plan = self.shop.plan(self.wanted, [newest])
        (head,) = plan.builds
        base = base_spec and self.shop.catalog.make_ready(base_spec)
        this = Round(self.follows, head.build.label, base.build.label if base else None)
        sweeper.recorder.add_round(this)
        self.shop.reporter.say(
            abbreviate(f"Round on {this.head}, against {this.base or 'nothing yet'}.")
        )

        if self.budget:
            plan = replace(plan, jobs=self._by_urgency(plan.jobs, this.base))
        sweeper.run(plan.jobs, [head], budget=self.budget)
        results = queries.results_for(self.shop.store, plan.jobs)
        tested = [
            job for job, r in zip(plan.jobs, results, strict=True) if r.outcome != Outcome.UNTESTED
        ]
        if base and tested:
            # Mostly known. A model that has joined the zoo needs its result there too.
            failing = {r.job for r in results if r.outcome != Outcome.PASS or r.faults}
            needed = [job for job in tested if not self.budget or job.key in failing]
            if needed:
                sweeper.run([replace(job, build=base.build) for job in needed], [base])
            if self.shop.latency:
                confirm_among(sweeper, [base, head], tested, self.shop.latency, self.shop.reporter)
        self._bisect(sweeper, plan, this)
        if self.reduce:
            self._make_bundles(sweeper, plan, this)
        whole = len(tested) == len(plan.jobs) and not plan.selection.failures
        this.state = "complete" if whole else "partial"
        if sweeper.prepared[this.head].build.problem:
            this.state = "unbuildable"
        this.finished_at = now()
        sweeper.recorder.add_round(this)
        sweeper.recorder.flush()
        return this, plan.selection

    def regressions(self, history: History, head: str) -> list[Regression]:
        """Those that began while it was being watched."""
        line = history.line_to(head)
        starts = (line.places.get(each.base or each.head) for each in self.rounds())
        start = min((place for place in starts if place is not None), default=len(line.builds))
        found = history.regressions([line])
        return [
            each for each in found if each.onset and line.places[each.onset.after.label] > start
        ]

    def _newest(self) -> Spec:
        compiler, _, revision = self.follows.partition("@")
        if revision == LATEST:
            return newest_release(self.shop.catalog.compiler(compiler))
        if parse_single(self.follows).kind != "git":
            raise UserError(
                f"{self.follows} never changes, so there is nothing to watch. Write "
                f"{compiler}@git:BRANCH, or {compiler}@{LATEST} for its releases."
            )
        return self.shop.catalog.expand([self.follows])[0]

    def _base(self, newest: Spec, since: str | None) -> Spec | None:
        """The head of the last round that tested anything; after a rewrite, what they share."""
        earlier = [each for each in self.rounds() if each.state in ("complete", "partial")]
        label = earlier[-1].head if earlier else since
        if earlier and earlier[-1].state == "partial" and label == str(newest):
            label = earlier[-1].base  # This round only finishes that one.
        if label is None:
            return None
        base = parse_single(label)
        base = base if earlier else self.shop.catalog.expand([label])[0]
        if (base.compiler, base.kind) != (newest.compiler, newest.kind):
            raise UserError(f"--since must be an earlier build of {self.follows}, and not {since}.")
        if base.kind != "git":
            return base
        shared = self.shop.catalog.commits(base.compiler).repository.merge_base(
            base.revision, newest.revision
        )
        return replace(base, revision=shared) if shared else None

    def _by_urgency(self, jobs: Sequence[Job], base: str | None) -> list[Job]:
        """Open regressions, then jobs that ever regressed, then the cheapest."""
        history = self.history()
        urgency: dict[Case, int] = {}
        for regression in (
            history.regressions([history.line_to(base)]) if base in history.builds and base else []
        ):
            for member in regression.members if regression.onset else []:
                case = member.incident.failing.case
                urgency[case] = max(urgency.get(case, 0), 1 + member.incident.is_open)
        costs = trends.job_costs(self.shop.store)

        def rank(job: Job) -> tuple[int, float]:
            guess = job.model.size / 10_000  # ms, for one that has never run
            return -urgency.get(job.case, 0), costs.get(job.pairing, guess)

        return sorted(jobs, key=rank)

    def _bisect(self, sweeper: Sweeper, plan: Plan, this: Round) -> None:
        """One search for all that turned between the same two builds, and is not yet searched."""
        sweeper.recorder.flush()
        cases = defaultdict(set)
        for regression in self.regressions(self.history(), this.head):
            for member in regression.members:
                for turn, is_fix in [(member.onset, False), (member.fix, True)]:
                    if turn and not turn.search:
                        cases[turn.before.label, turn.after.label, is_fix].add(
                            member.incident.failing.case
                        )
        for (before, after, is_fix), wanted in cases.items():
            jobs = [job for job in plan.jobs if job.case in wanted]
            ends = [parse_single(before), parse_single(after)]
            if jobs and all(end.kind != "installed" for end in ends):
                builds: list[Ready] = list(map(self.shop.catalog.make_ready, ends))
                both = [replace(job, build=ready.build) for ready in builds for job in jobs]
                search = Search(after, before, True) if is_fix else Search(before, after, False)
                hunt = Hunt(self.shop.catalog, sweeper, self.shop.reporter, search)
                hunt.run(replace(plan, builds=builds, jobs=both), ends[0], ends[1], rerun=False)

    def _make_bundles(self, sweeper: Sweeper, plan: Plan, this: Round) -> None:
        """One for each open regression that has none, from its smallest model."""
        from runners.reduce.reporting import Reducer  # It imports onnx.

        sweeper.recorder.flush()
        history, catalog = self.history(), self.shop.catalog
        for regression in self.regressions(history, this.head):
            cases = {member.incident.failing.case for member in regression.members}
            jobs = [job for job in plan.jobs if job.case in cases and not job.model.problem]
            wanted = regression.is_open and not regression.excuse and not regression.change.timing
            if not (wanted and jobs and regression.onset) or history.bundles(regression):
                continue
            job = min(jobs, key=lambda each: (each.model.format != "onnx", each.model.size))
            good, bad = (catalog.make_ready(parse_single(label)) for label in regression.onset.span)
            out = (
                self.shop.store.path.parent
                / "bundles"
                / f"{regression.signature_id}-{bad.build.id[:8]}"
            )
            try:
                reducer = Reducer(sweeper, self.shop.reporter, self.shop.config.watch.reduce_budget)
                reducer.reduce(job, bad, good, out, regression.change.signature)
                self.shop.reporter.say(f"The bundle for {job.model.name} is in {out}.")
            except Exception as error:  # Whatever it is, the regression must still be reported.
                self.shop.reporter.say(f"No bundle for {job.model.name}. {error}")
