"""Asks zoowatch whether the zoo shows a regression once a fix is gone.

Only its own verdict, on whole jobs on both builds, makes a catch. To save time, it gets only the
jobs whose import or lowering comes out differently, a few at a time, until it reports one.
"""

from dataclasses import dataclass, replace

from tests.benchmarks.undone_fixes.baseline import name_of
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.sweep.lowering import lower_jobs
from zoowatch.runners.sweep.repeats import repeat_between_neighbours
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.words import first_line

_DEAR = 5  # A model that needs a package such as PyTorch costs as much as so many others.
_LOWERED_PER_RUN = 10  # A whole job costs about as much as lowering so many models.
_UNSEEN_RUNS = 8  # of a fix whose code may run only after the lowering


@dataclass
class Outcomes:
    """How the search for one catch went."""

    candidates: int
    lowered: int = 0
    differing: int = 0
    run: int = 0
    untested: int = 0
    catch: str | None = None  # the first job that regressed, and how
    problem: str | None = None  # why the build without the fix cannot be used

    def __str__(self):
        if self.catch:
            return f"caught by {self.catch}"
        if self.problem:
            return f"missed: no verdict, as {self.problem}"
        if not self.candidates:
            return "missed: no model runs the functions that it changed"
        text = (
            f"missed: of {self.candidates:,} candidates, {self.lowered:,} were lowered, "
            f"{self.differing:,} differed and {self.run:,} were run"
        )
        return f"{text}; {self.untested:,} were untested" if self.untested else text


def _growing_batches(items, size):
    while items:
        yield items[:size]
        items = items[size:]
        size *= 3


class Trial:
    def __init__(self, workspace, sweeper, baseline, released, effort):
        """`effort` is the most models to lower for one fix. As much again may go to whole jobs."""
        self._workspace = workspace
        self._sweeper = sweeper
        self._baseline = baseline
        self._released = released
        self._effort = effort

    def search(self, spec, names, is_seen_in_lowering):
        """Looks among the jobs with these `names` for one that regresses on the build `spec`."""
        outcomes = Outcomes(len(names))
        if not names:
            return outcomes
        undone = self._workspace.catalog.resolve(spec)
        if not isinstance(undone, UsableBuild):
            outcomes.problem = first_line(undone.build.problem)
            return outcomes
        jobs = [replace(self._baseline.jobs[name], build=undone.build) for name in names]
        for batch in _growing_batches(self._affordable(jobs), size=16):
            differing = self._differing(batch, undone, outcomes)
            allowed = max(self._effort // _LOWERED_PER_RUN - outcomes.run, 0)
            # Half is kept for later batches, as many jobs may differ in a harmless way.
            for few in _growing_batches(differing[: (allowed + 1) // 2], size=3):
                if self._finds_regression(few, undone, outcomes):
                    return outcomes
        if not is_seen_in_lowering:
            # Such code may serve only one target, so each gets a job too.
            likeliest = dict.fromkeys([*names[:_UNSEEN_RUNS], *self._one_for_each_target()])
            jobs = [replace(self._baseline.jobs[name], build=undone.build) for name in likeliest]
            self._finds_regression(jobs, undone, outcomes)
        return outcomes

    def _one_for_each_target(self):
        names = {}
        for name, job in self._baseline.jobs.items():
            if self._baseline.lowered[name].outcome == Outcome.PASS:
                names.setdefault(job.target, name)
        return names.values()

    def _affordable(self, jobs):
        cost = 0
        for index, job in enumerate(jobs):
            cost += _DEAR if job.model.requires else 1
            if cost > self._effort:
                return jobs[:index]
        return jobs

    def _differing(self, jobs, undone, outcomes):
        """Returns those of `jobs` that are lowered differently on `undone`, the likeliest first."""
        ranks = {}

        def note(job, now):
            before = self._baseline.lowered[name_of(job)]
            if now.outcome == Outcome.UNTESTED:
                outcomes.untested += 1
            elif (now.outcome, now.ir) != (before.outcome, before.ir):
                ranks[job.key] = before.outcome != Outcome.PASS, now.outcome == Outcome.PASS

        lower_jobs(self._workspace.tasks, self._workspace.reporter, jobs, undone, note)
        outcomes.lowered += len(jobs)
        outcomes.differing += len(ranks)
        return sorted((job for job in jobs if job.key in ranks), key=lambda job: ranks[job.key])

    def _finds_regression(self, jobs, undone, outcomes):
        """Does with `jobs` what `run` and then `diff` do, on the release and on `undone`."""
        builds = [self._released, undone]
        old_jobs = [replace(job, build=self._released.build) for job in jobs]
        self._sweeper.run(old_jobs + jobs, builds)
        repeat_between_neighbours(self._sweeper, old_jobs + jobs, builds)
        sides = self._sweeper.results_for(old_jobs), self._sweeper.results_for(jobs)
        history = History(self._workspace.store, config=self._workspace.config)
        comparison = compare(history, self._released.build, undone.build, sides=sides)
        outcomes.run += len(jobs)
        outcomes.untested += len(comparison.diff.untested)
        if comparison.verdict != "regressions":
            return False
        change = comparison.unexcused_changes[0]
        outcomes.catch = f"{change.new.model}: {change.kind}, {first_line(change.message, 100)}"
        return True
