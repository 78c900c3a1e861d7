"""Tries fresh generated models on a round's head and base, and keeps those that show a regression.

No result is stored here. A kept model joins the zoo, and the round then treats it like any other.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count as counting
from pathlib import Path

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.reduce.model_folder import keep_model
from zoowatch.runners.reduce.reduction import Reduction
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import JobSelection, jobs_on
from zoowatch.runners.sweep.references import case_file
from zoowatch.runners.sweep.suite_generation import generate
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.regressions.grouping import regressions_between
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.config import Config
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.models.suites import BUILT_IN
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, Result, as_result
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.words import count, first_line, listing
from zoowatch_probe.formats.cases import read_facts

# More than this in one night is one broad break, which the zoo shows as well.
MOST_FINDINGS = 10
_JOBS_PER_SLOT = 25  # between two looks at the clock


@dataclass(frozen=True)
class _Trial:
    """One run of a fresh model's job."""

    job: Job
    attempt: Attempt
    result: Result


@dataclass
class Explorer:
    sweeper: Sweeper
    config: Config
    base: UsableBuild
    head: UsableBuild
    folder: Path  # where findings are kept
    kept: list[str] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)
    _known: list[Change] = field(default_factory=list)

    def explore(self, zoo: Sequence[Job], seconds: float, round_number: int) -> str:
        """Try fresh models for `seconds`, and return a sentence on what came of it.

        They run with the pipelines and targets of the `zoo`, whose own regressions are no news.
        """
        before = self.sweeper.results_for([replace(job, build=self.base.build) for job in zoo])
        for old, new in zip(before, self.sweeper.results_for(zoo), strict=True):
            self._known += _regressions(old, new)
        deadline = time.monotonic() + seconds
        trouble = ""
        try:
            for batch in counting():
                seed = int(digest(self.head.build.label, round_number, batch), 16) % 10**9 or 1
                with _fresh_models(self.sweeper, seed) as models:
                    if not self._try_all(models, zoo, deadline):
                        break
        except Untestable as error:
            trouble = f" It ended early: {first_line(error.message, 400)}"
        outcome = f"kept {listing(self.kept, MOST_FINDINGS)}" if self.kept else "found nothing new"
        tried = count(len(self._tried), "fresh model")
        return f"Exploring tried {tried}, and {outcome}.{trouble}"

    def _try_all(self, models: list[Model], zoo: Sequence[Job], deadline: float) -> bool:
        """Try `models` until the `deadline`, and return whether there is time for more."""
        pipelines = list({job.pipeline.name: job.pipeline for job in zoo}.values())
        targets = list(dict.fromkeys(job.target for job in zoo if not job.model.settings.gpu))
        jobs = jobs_on(self.head, models, pipelines, JobSelection(targets=targets), self.config)
        step = _JOBS_PER_SLOT * self.sweeper.executor.tasks.slots()
        for start in range(0, len(jobs), step):
            self._try(jobs[start : start + step])
            if time.monotonic() > deadline:
                return False
        return True

    def _try(self, jobs: list[Job]) -> None:
        """Run `jobs`, and keep one model for each regression that has not been seen yet."""
        tested = [trial for trial in self._run(jobs, self.head) if rules.has_verdict(trial.result)]
        if not tested:
            raise Untestable("none of the models could be tested on this build.")
        self._tried.update(trial.job.model.name for trial in tested)
        failing = [trial for trial in tested if not rules.is_sound(trial.result)]
        on_base = self._run([trial.job for trial in failing], self.base)
        changes = []
        trial_of: dict[int, _Trial] = {}  # by the id of a change
        for trial, before in zip(failing, on_base, strict=True):
            for change in _regressions(before.result, trial.result):
                changes.append(change)
                trial_of[id(change)] = trial
        if not changes:
            return
        ends = self.base.build, self.head.build
        for regression in regressions_between(*ends, self._known + changes):
            if all(id(member.change) in trial_of for member in regression.members):
                smallest = regression.members[0].change
                self._keep(smallest, trial_of[id(smallest)])
        self._known += changes

    def _run(self, jobs: list[Job], on: UsableBuild) -> list[_Trial]:
        attempts = self.sweeper.executor.run_variants([(Variant(job), on) for job in jobs])
        trials = []
        for job, attempt in zip(jobs, attempts, strict=True):
            trials.append(_Trial(job, attempt, as_result(attempt, _blank_result(job, on))))
        return trials

    def _keep(self, change: Change, trial: _Trial) -> None:
        """Reduce the model of `trial` while it still shows `change`, and add it to the zoo."""
        job = trial.job
        if len(self.kept) == MOST_FINDINGS:
            raise Untestable(f"a round keeps at most {MOST_FINDINGS} findings.")
        if job.model.name in self.kept:
            return
        self.sweeper.reporter.say(f"Exploring found a regression in {job.model.name}.")
        failure = TargetFailure(job, self.head, change.new, change, self.base)
        with Reduction(self.sweeper.executor, failure) as reduction:
            whole = replace(trial.attempt, pipeline_passes=[])  # The zoo runs it with all passes.
            best = reduction.run(whole, self.config.watch.reduce_budget, lambda _: None)
            keep_model(best.variant.job.model, self.folder / job.model.name)
        self.kept.append(job.model.name)


def _regressions(old: Result, new: Result) -> list[Change]:
    if rules.gap_in(old, new):
        return []
    changes = rules.changes_between(old, new)
    return [change for change in changes if change.direction == "regression"]


def _blank_result(job: Job, on: UsableBuild) -> Result:
    case = case_file(job.model)
    return Result(
        model=job.model.name,
        build=on.build.label,
        pipeline=job.pipeline.name,
        target=job.target,
        outcome=Outcome.UNTESTED,
        tags=job.model.settings.tags,
        operators=read_facts(case)["operators"] if case.exists() else None,
        size=job.model.size,
    )


@contextmanager
def _fresh_models(sweeper: Sweeper, seed: int) -> Iterator[list[Model]]:
    """Generate the models of `seed`. They are used once, so they leave nothing in the cache."""
    with tempfile.TemporaryDirectory() as scratch:
        fill = partial(
            generate, sweeper.executor.tasks, sweeper.reporter.say, scratch=Path(scratch)
        )
        selection = select_models([f"{BUILT_IN}generated-mixed@{seed}"], Config(), fill)
        if selection.failures:
            raise selection.failures[0]
        new_cases = [case for case in map(case_file, selection.models) if not case.exists()]
        try:
            yield selection.models
        finally:
            for case in new_cases:
                case.unlink(missing_ok=True)
