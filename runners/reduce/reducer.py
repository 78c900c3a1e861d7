"""A whole reduction: the failure, its smallest form, its pass, and the bundle."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.builds.resolved import ResolvedBuild, usable
from zoowatch.runners.reduce.blame import blame, blame_job
from zoowatch.runners.reduce.bundle import Bundle, check_folder, zipped
from zoowatch.runners.reduce.printing import Printed, between_builds
from zoowatch.runners.reduce.reduction import Progress, Reduction
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import FACTS, Attempt, Result, as_result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count, first_line
from zoowatch_probe.protocol import Variation


@dataclass(frozen=True)
class Reducer:
    sweeper: Sweeper
    seconds: float

    def reduce(
        self,
        job: Job,
        bad: ResolvedBuild,
        good: ResolvedBuild | None,
        out: Path,
        regression: Regression | None = None,
    ) -> Bundle:
        """Shrink `job` while it fails on `bad` and not on `good`, and write its bundle to `out`.

        If the job has several failures, that of `regression` is kept. If it has none, this raises
        Untestable.
        """
        if job.model.test is not None:
            raise Untestable(
                "zoowatch cannot reduce a pytest test. To show its failure, run: "
                + shlex.join(["pytest", job.model.name])
            )
        wanted = regression.change.signature if regression else None
        failure, first = self._failure(job, bad, good, wanted)
        bundle = Bundle(out, failure)

        def keep(progress: Progress) -> None:
            earlier = bundle.progress
            bundle.write(progress)
            self._say_size(progress, earlier)

        with Reduction(self.sweeper.executor, failure) as reduction:
            if check_folder(out):
                self.sweeper.reporter.say(f"This replaces the earlier bug report in {out}.")
            self.sweeper.reporter.say(
                f"Shrinking the model. The smallest so far is always in {out}."
            )
            best = reduction.run(first, self.seconds, keep)
            bundle.tested = reduction.tested
            bundle.finished = reduction.finished
            bundle.untested = reduction.untested
            if failure.change.kind == Outcome.MISMATCH and job.model.format != "script":
                bundle.blame = self._blame(failure, best)
            if not bundle.pass_name:
                bundle.needed = self._needed_pass(failure, best)
            if not bundle.pass_name and not bundle.needed:
                bundle.difference = self._first_difference(failure, best)
            bundle.write(best)
            bundle.verified = self._verify(bundle, failure)
            bundle.write(best)
        self.sweeper.recorder.add_bundle(
            job=failure.job.key,
            kind=failure.change.kind,
            title=bundle.title,
            content=zipped(out),
            regression=regression.id if regression else None,
        )
        return bundle

    def _say_size(self, progress: Progress, earlier: Progress | None) -> None:
        """Say how many nodes and passes are left, if that has changed since `earlier`."""
        if not progress.nodes:
            return
        if earlier and earlier.nodes == progress.nodes and earlier.kept == progress.kept:
            return
        size = count(progress.nodes[1], "node")
        if progress.passes:
            size += f", {count(len(progress.kept), 'pass', 'passes')}"
        self.sweeper.reporter.say(f"  {size}")

    def _blame(self, failure: TargetFailure, best: Progress) -> Blame:
        """Blame a pass for the wrong answer of the `best` job, and compare with the whole job's.

        All wrong answers look alike, so the small model does not speak for the whole.
        """
        whole = blame_job(self.sweeper, failure.job, failure.bad)
        if best.variant.job == failure.job and len(best.kept) == len(best.passes):
            return whole
        small = blame(self.sweeper.executor, best.variant, failure.bad)
        if whole.pass_name in (None, small.pass_name):
            return small
        doubt = f"The whole model goes wrong in {whole.pass_name}, so this may be another fault."
        return replace(small, note=f"{small.note} {doubt}")

    def _needed_pass(self, failure: TargetFailure, best: Progress) -> str | None:
        """Return the only pass that is left in the `best` job, if the failure goes without it."""
        if len(best.kept) != 1:
            return None
        bare = Variant(best.variant.job, Variation(omit=list(range(len(best.passes)))))
        (attempt,) = self.sweeper.executor.run_variants([(bare, failure.bad)])
        if not failure.is_absent_from(attempt):
            return None
        return best.kept_passes[0]

    def _first_difference(self, failure: TargetFailure, best: Progress) -> Printed | None:
        """Find where the IR of the `best` job first differs between the builds."""
        model = best.variant.job.model
        if not failure.good or model.format == "script" or failure.result.stage == "import":
            return None
        builds = [failure.good, failure.bad]
        try:
            printed = between_builds(self.sweeper.executor, best.variant, builds, None)
        except Untestable:  # Not every compiler prints its IR.
            return None
        return printed if printed.pass_name else None

    def _failure(
        self, job: Job, bad: ResolvedBuild, good: ResolvedBuild | None, wanted: Signature | None
    ) -> tuple[TargetFailure, Attempt]:
        """Run `job` on the builds, and return the failure to keep and its attempt on `bad`."""
        builds = [bad, good] if good else [bad]
        jobs = [replace(job, build=resolved.build) for resolved in builds]
        self.sweeper.run(jobs, builds)
        results = self.sweeper.results_for(jobs)
        change = _regression_in(results, wanted, job.pipeline.name)
        prepared = [usable(resolved) for resolved in self.sweeper.executor.prepare(builds)]
        failure = TargetFailure(
            job=jobs[0],
            bad=prepared[0],
            result=results[0],
            change=change,
            good=prepared[1] if good else None,
        )
        return failure, self._whole_attempt(failure)

    def _whole_attempt(self, failure: TargetFailure) -> Attempt:
        """Return the whole job's attempt on the bad build, from the store if it is there."""
        result = failure.result
        detail = queries.detail_of(self.sweeper.store, result.job)
        if not detail or result.inherited_from:
            (attempt,) = self.sweeper.executor.run_variants([(Variant(failure.job), failure.bad)])
            if attempt.outcome == Outcome.UNTESTED:
                raise Untestable(f"Nothing to reduce: the job is untested. {attempt.message}")
            return attempt
        return Attempt(
            result.job,
            result.outcome,
            result.stage,
            result.pass_name,
            faults=result.faults,
            unknown_types=result.unknown_types,
            max_error=result.max_error,
            relative_error=result.relative_error,
            drift=result.drift,
            checksums=result.checksums,
            message=detail.attempt["message"],
            diagnostic=detail.attempt["diagnostic"],
            ir=detail.attempt["ir"] or [],
            pipeline_passes=detail.attempt["pipeline_passes"] or [],
            **{name: getattr(result, name) for name in FACTS},
        )

    def _verify(self, bundle: Bundle, failure: TargetFailure) -> str:
        """Run the bundle's repro.py, which is other code than the probe's, and say what it did."""
        if not (bundle.folder / "repro.py").exists():
            return "There is no repro.py for this adapter."
        script = Variant(_script_job(bundle.folder, failure))
        builds = [failure.bad, failure.good] if failure.good else [failure.bad]
        attempts = self.sweeper.executor.run_variants([(script, resolved) for resolved in builds])
        for attempt in attempts:
            if attempt.outcome == Outcome.UNTESTED:
                return f"repro.py could not be run. {first_line(attempt.message)}"
        results = [as_result(attempt, failure.result) for attempt in attempts]
        suits_good = not failure.good or failure.is_as_before_in(results[1])
        if not (failure.is_echoed_by(results[0]) and suits_good):
            seen = []
            for result, resolved in zip(results, builds, strict=True):
                why = f" ({first_line(result.message)})" if result.message else ""
                seen.append(f"{result.outcome} on {resolved.build.label}{why}")
            return f"repro.py does NOT show this failure: {'; '.join(seen)}."
        bundle.reproduces = True
        if not failure.good:
            return "repro.py was run: it fails on the bad build."
        if results[1].outcome == Outcome.PASS:
            return "repro.py was run: it fails on the bad build, and passes on the good one."
        before = failure.change.old.outcome
        return (
            "repro.py was run: it fails on the bad build. It does not pass on the good one either "
            f"({first_line(results[1].message)}), where the job ends as {before}. "
            "So the model passes on neither build, and this fault may be older than the bad one."
        )


def _script_job(folder: Path, failure: TargetFailure) -> Job:
    """Return a job that runs the repro.py in `folder` with the packages and limits of `failure`."""
    job = failure.job
    manifest = failure.bad.compiler.adapter.manifest
    requires = [*job.model.requires, *manifest.packages_for(job.model.format)]
    settings = ModelSettings(
        requires=requires, timeout=job.timeout, memory=job.model.settings.memory
    )
    script = identify(Source("repro", folder / "repro.py", settings=settings))
    beside = [folder / name for name in check_folder(folder) if name != "repro.py"]
    return replace(job, model=replace(script, external=beside))


def _regression_in(results: list[Result], wanted: Signature | None, pipeline: str) -> Change:
    """Return the `wanted` regression, or else the first. Raise Untestable if there is none.

    `results` has the result on the bad build, and then the one on the good build if there is one.
    """
    for result in results:
        if result.outcome not in RANK:
            raise Untestable(
                f"Nothing to reduce: the outcome on {abbreviate(result.build)} is "
                f"{result.outcome}. {result.message}"
            )
    on_bad = results[0]
    on_good = results[1] if len(results) > 1 else _flawless(on_bad)
    for change in changes_between(on_good, on_bad):
        if change.direction == "regression" and wanted in (None, change.signature):
            return change
    seen = " and ".join(f"{result.outcome} on {abbreviate(result.build)}" for result in results)
    settings = f"the pipeline {pipeline} and the target {on_bad.target}"
    message = f"Nothing to reduce: with {settings}, the outcome is {seen}."
    if RANK[on_good.outcome] > RANK[on_bad.outcome]:
        message += " Are --good and --bad swapped?"
    raise Untestable(message)


def _flawless(result: Result) -> Result:
    """Return `result` as it would be had the job passed, to stand in for a good build's."""
    usual = [fault for fault in result.faults if fault["usual"]]
    return replace(
        result,
        outcome=Outcome.PASS,
        stage=None,
        pass_name=None,
        message=None,
        faults=usual,
        drift=0.0,
    )
