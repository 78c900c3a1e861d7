"""Tries fresh generated models on a round's head and base, and keeps those that show a regression.

No result is stored here. A kept model joins the zoo, and the round then treats it like any other.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count as counting
from pathlib import Path

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.reduce.keeping import keep_model
from zoowatch.runners.reduce.reduction import Reduction, TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import jobs_on
from zoowatch.runners.sweep.references import case_file
from zoowatch.runners.sweep.suite_generation import generate
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.diff import group_changes
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.rules import Change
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
        """With the pipelines and targets of the `zoo`, whose own regressions are no news.

        Returns a sentence on what it did.
        """
        before = self.sweeper.results_for([replace(job, build=self.base.build) for job in zoo])
        for pair in zip(before, self.sweeper.results_for(zoo), strict=True):
            self._known += _regressions(*pair)
        deadline, trouble = time.monotonic() + seconds, ""
        try:
            for batch in counting():
                seed = int(digest(self.head.build.label, round_number, batch), 16) % 10**9 or 1
                with _fresh_models(self.sweeper, seed) as models:
                    if not self._try_all(models, zoo, deadline):
                        break
        except Untestable as error:
            trouble = f" It ended early: {first_line(error.message, 400)}"
        found = f"kept {listing(self.kept, MOST_FINDINGS)}" if self.kept else "found nothing new"
        return f"Exploring tried {count(len(self._tried), 'fresh model')}, and {found}.{trouble}"

    def _try_all(self, models: list[Model], zoo: Sequence[Job], deadline: float) -> bool:
        """Returns whether to go on."""
        pipelines = list({job.pipeline.name: job.pipeline for job in zoo}.values())
        targets = [job.target for job in zoo]
        jobs = jobs_on(self.head, models, pipelines, list(dict.fromkeys(targets)), self.config)
        step = _JOBS_PER_SLOT * self.sweeper.executor.tasks.slots()
        for start in range(0, len(jobs), step):
            self._try(jobs[start : start + step])
            if time.monotonic() > deadline:
                return False
        return True

    def _try(self, jobs: list[Job]) -> None:
        tested = [each for each in self._run(jobs, self.head) if rules.has_verdict(each[2])]
        if not tested:
            raise Untestable("none of the models could be tested on this build.")
        self._tried |= {job.model.name for job, _, _ in tested}
        failing = [each for each in tested if not rules.is_sound(each[2])]
        on_base = self._run([job for job, _, _ in failing], self.base)
        found: dict[int, tuple[Job, Attempt]] = {}  # by the id of a change
        changes = []
        for (job, attempt, result), (_, _, before) in zip(failing, on_base, strict=True):
            changes += (own := _regressions(before, result))
            found |= {id(change): (job, attempt) for change in own}
        for group in group_changes([*self._known, *changes]) if changes else ():
            if all(id(change) in found for change in group.changes):
                self._keep(group.changes[0], *found[id(group.changes[0])])
        self._known += changes

    def _run(self, jobs: list[Job], on: UsableBuild) -> list[tuple[Job, Attempt, Result]]:
        attempts = self.sweeper.executor.run_variants([(Variant(job), on) for job in jobs])
        return [
            (job, attempt, as_result(attempt, _blank_result(job, on)))
            for job, attempt in zip(jobs, attempts, strict=True)
        ]

    def _keep(self, change: Change, job: Job, attempt: Attempt) -> None:
        if len(self.kept) == MOST_FINDINGS:
            raise Untestable(f"a round keeps at most {MOST_FINDINGS} findings.")
        if job.model.name in self.kept:
            return
        self.sweeper.reporter.say(f"Exploring found a regression in {job.model.name}.")
        failure = TargetFailure(job, self.head, change.new, change, self.base)
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            reduction = Reduction(self.sweeper.executor, failure, Path(scratch))
            whole = replace(attempt, pipeline_passes=[])  # The zoo runs it with all of them.
            best = reduction.run(whole, self.config.watch.reduce_budget, lambda _: None, stack)
            keep_model(best.variant.job.model, self.folder / job.model.name)
        self.kept.append(job.model.name)


def _regressions(old: Result, new: Result) -> list[Change]:
    changes = [] if rules.gap_in(old, new) else rules.changes_between(old, new)
    return [each for each in changes if each.direction == "regression"]


def _blank_result(job: Job, on: UsableBuild) -> Result:
    model, case = job.model, case_file(job.model)
    operators = read_facts(case)["operators"] if case.exists() else None
    names = model.name, on.build.label, job.pipeline.name, job.target
    return Result(
        *names, Outcome.UNTESTED, tags=model.settings.tags, operators=operators, size=model.size
    )


@contextmanager
def _fresh_models(sweeper: Sweeper, seed: int) -> Iterator[list[Model]]:
    """They are used once, so they leave nothing in the cache."""
    with tempfile.TemporaryDirectory() as scratch:
        fill = partial(
            generate, sweeper.executor.tasks, sweeper.reporter.say, scratch=Path(scratch)
        )
        selection = select_models([f"{BUILT_IN}generated-mixed@{seed}"], Config(), fill)
        if selection.failures:
            raise selection.failures[0]
        new = [case for case in map(case_file, selection.models) if not case.exists()]
        try:
            yield selection.models
        finally:
            for case in new:
                case.unlink(missing_ok=True)
