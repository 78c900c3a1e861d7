"""Finds the pass behind a wrong answer, and names one only where an experiment shows it.

There are two experiments. Where the compiler can, the module is taken out after each of the
pipeline's passes that changed it, and compiled and run as it is: the first wrong one shows the
pass. Otherwise the compiler's own passes are left out one at a time: the outputs must be right
without just one of them. That no experiment shows a pass is no evidence against another.

The import is never named, as a fault in a lowering pass that every compile needs looks the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild, usable
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.ir.divergence import changing_runs
from zoowatch.zoo.analysis.ir.experiments import suspect_runs, why_no_pass
from zoowatch.zoo.analysis.verdicts.telling_lines import line_on_wrong_pass
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.outcomes import WORKING, Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import listing
from zoowatch_probe.facts import Stage
from zoowatch_probe.protocol import Variation


def blame_job(sweeper: Sweeper, job: Job, resolved: ResolvedBuild) -> Blame:
    """Blame the stored `job` on the build `resolved`, and record the pass with it."""
    executor = sweeper.executor
    (prepared,) = executor.prepare([resolved])
    job_blame = blame(executor, Variant(job), usable(prepared))
    sweeper.recorder.add_blame(job_blame)
    return job_blame


def blame(executor: Executor, variant: Variant, on: UsableBuild) -> Blame:
    """Find the pass behind the wrong answer that `variant` gives `on` a build."""
    trials = _Trials(executor, variant, on)
    key = variant.job.key
    (whole,) = trials.run([replace(variant.variation, blames=True)])
    if whole.outcome != Outcome.MISMATCH:
        raise Untestable(
            "Only a wrong answer can be traced to a pass. zoowatch ran the job again, and its "
            f"outcome is {whole.outcome}. {whole.message or ''}"
        )
    if why := why_no_pass(whole, variant.job.model.format):
        return Blame(key, None, why)
    changing = changing_runs(whole.passes)
    if whole.right_without:
        note = line_on_wrong_pass(whole.right_without)
        for run in changing:
            if run.name == whole.pass_name:
                return trials.blame_with_ir(run, note)
        return Blame(key, whole.pass_name, note)

    if on.info.dissects and any(run.stage == Stage.IMPORT for run in whole.passes):
        guilty, note = _dissect(trials, whole, changing)
    else:
        guilty, note = _by_leaving_out(trials, variant.variation, suspect_runs(whole.passes))
    if guilty is None:
        return Blame(key, None, note)
    return trials.blame_with_ir(guilty, note)


@dataclass(frozen=True)
class _Trials:
    """Runs variations of one job on one build."""

    executor: Executor
    variant: Variant
    build: UsableBuild

    def run(self, variations: Sequence[Variation]) -> list[Attempt]:
        job = self.variant.job
        attempts = self.executor.run_variants(
            [(Variant(job, variation), self.build) for variation in variations]
        )
        for attempt in attempts:
            # A variant that was not run must not pass for one that mends nothing.
            if attempt.outcome == Outcome.UNTESTED:
                message = f"No pass can be named, as a variant is untested. {attempt.message}"
                raise Untestable(message)
        return attempts

    def blame_with_ir(self, guilty: PassRun, note: str) -> Blame:
        """Blame the pass run `guilty`, and run the job once more for the IR around it."""
        (printing,) = self.run([replace(self.variant.variation, ir=[guilty.seq], briefly=True)])
        ir = [snapshot for snapshot in printing.ir if snapshot["seq"] == guilty.seq]
        return Blame(self.variant.job.key, guilty.name, note, ir)


class _Finding(NamedTuple):
    guilty: PassRun | None
    note: str


def _dissect(trials: _Trials, whole: Attempt, changing: Sequence[PassRun]) -> _Finding:
    """Find which of the `changing` pass runs of `whole` makes its outputs wrong."""
    imported = [run for run in whole.passes if run.stage == Stage.IMPORT][-1]
    pipeline_runs = [run for run in changing if run.stage == Stage.TRANSFORM]
    if pipeline_runs:
        given = trials.variant.variation
        stops = [replace(given, stop_after=run.seq) for run in [imported, *pipeline_runs]]
        outcomes = [attempt.outcome for attempt in trials.run(stops)]
        if outcomes[0] != Outcome.MISMATCH:
            return _in_the_pipeline(pipeline_runs, outcomes)
    as_imported = replace(trials.variant.variation, stop_after=imported.seq)
    own_runs = [run for run in changing if run.stage == Stage.CODEGEN]
    return _by_leaving_out(trials, as_imported, own_runs)


def _in_the_pipeline(runs: Sequence[PassRun], outcomes: Sequence[Outcome]) -> _Finding:
    """Find the guilty one of `runs`, from the `outcomes` after the import and each run."""
    last_right = None
    for index, outcome in enumerate(outcomes):
        if outcome in WORKING:
            last_right = index
    suspects = []
    for index in range(last_right or 0, len(runs)):
        suspects.append(runs[index])
        if outcomes[index + 1] == Outcome.MISMATCH:
            break
    else:
        return _Finding(None, "The pass is unknown, as no module that was taken out is wrong.")

    names = [run.name for run in suspects]
    if last_right is None:
        names.insert(0, "the import")
    elif len(suspects) == 1:
        note = f"The module computes the right outputs before {names[0]}, and wrong ones after it."
        return _Finding(suspects[0], note)
    note = (
        f"The fault is in one of: {listing(names, 10)}. zoowatch cannot tell which, as "
        "the modules between them do not compile."
    )
    return _Finding(None, note)


def _by_leaving_out(trials: _Trials, wrong: Variation, suspects: Sequence[PassRun]) -> _Finding:
    """Find the one pass of `suspects` without which the `wrong` variation is right."""
    first_runs: dict[str, PassRun] = {}
    for run in suspects:
        first_runs.setdefault(run.name, run)
    attempts = trials.run([replace(wrong, disabled=[name]) for name in first_runs])
    if all(attempt.outcome == Outcome.SKIPPED for attempt in attempts):
        return _Finding(None, "The pass is unknown, as none of this job's passes can be left out.")
    mending = []
    cut_short = []
    for name, attempt in zip(first_runs, attempts, strict=True):
        if attempt.outcome in WORKING:
            mending.append(name)
        elif attempt.outcome in (Outcome.TIMEOUT, Outcome.OOM):
            cut_short.append(name)

    if mending:
        # Among many trials of an answer that is only sometimes wrong, one may be right by chance.
        with_it, without_it = trials.run([wrong, replace(wrong, disabled=mending[:1])])
        if with_it.outcome != Outcome.MISMATCH or without_it.outcome not in WORKING:
            return _Finding(None, "The pass is unknown, as a repeated trial had another outcome.")
    if len(mending) == 1:
        note = (
            f"The outputs are right when {mending[0]} is left out. "
            "That pass is wrong, or brings out a later pass's fault."
        )
        return _Finding(first_runs[mending[0]], note)
    if mending:
        note = f"The outputs are right when any of these is left out: {listing(mending, 10)}."
    elif cut_short:
        note = (
            "The pass is unknown, as the job hit its limit of time or memory when one of these was "
            f"left out: {listing(cut_short, 10)}."
        )
    else:
        note = (
            "Leaving out one pass never makes the outputs right. The fault may be in the import, "
            "in a pass that cannot be left out, in several passes, or in the code that runs."
        )
    return _Finding(None, note)
