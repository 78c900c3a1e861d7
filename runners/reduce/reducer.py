"""A whole reduction: the failure, its smallest form, its pass, and the bundle."""

import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from zoowatch.runners.builds.resolved import ResolvedBuild, usable
from zoowatch.runners.reduce.blame import blame, blame_job
from zoowatch.runners.reduce.bundle import Bundle, check_folder, zipped
from zoowatch.runners.reduce.printing import Printed, between_builds
from zoowatch.runners.reduce.reduction import Progress, Reduction, TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Attempt, Result, as_result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store import queries
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import count, first_line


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
        wanted: Signature | None = None,
    ) -> Bundle:
        """Raises Untestable where there is no failure to keep."""
        if job.model.test is not None:
            raise Untestable(
                "zoowatch cannot reduce a pytest test. To show its failure, run: "
                f"pytest '{job.model.name}'"
            )
        failure, first = self._failure(job, bad, good, wanted)
        bundle = Bundle(out, failure)

        def keep(progress: Progress) -> None:
            was = bundle.progress and (bundle.progress.nodes, bundle.progress.kept)
            bundle.write(progress)
            if progress.nodes and (progress.nodes, progress.kept) != was:
                passes = (
                    f", {count(len(progress.kept), 'pass', 'passes')}" if progress.passes else ""
                )
                self.sweeper.reporter.say(f"  {count(progress.nodes[1], 'node')}{passes}")

        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            reduction = Reduction(self.sweeper.executor, failure, Path(scratch))
            if check_folder(out):
                self.sweeper.reporter.say(f"This replaces the earlier bug report in {out}.")
            self.sweeper.reporter.say(
                f"Shrinking the model. The smallest so far is always in {out}."
            )
            best = reduction.run(first, self.seconds, keep, stack)
            bundle.tested, bundle.finished = reduction.tested, reduction.finished
            if failure.change.kind == Outcome.MISMATCH and job.model.format != "script":
                bundle.blame = self._blame(failure, best)
            bundle.lead = None if bundle.pass_name else self._first_difference(failure, best)
            bundle.write(best)
            bundle.verified = self._verify(bundle, failure)
            bundle.write(best)
        self.sweeper.recorder.add_bundle(failure.job.key, bundle.title, zipped(out))
        return bundle

    def _blame(self, failure: TargetFailure, best: Progress) -> Blame:
        """All wrong answers look alike, so the small model does not speak for the whole."""
        whole = blame_job(self.sweeper, failure.job, failure.bad)
        if best.variant.job == failure.job and len(best.kept) == len(best.passes):
            return whole
        small = blame(self.sweeper.executor, best.variant, failure.bad)
        if whole.pass_name in (None, small.pass_name):
            return small
        doubt = f"The whole model goes wrong in {whole.pass_name}, so this may be another fault."
        return replace(small, note=f"{small.note} {doubt}")

    def _first_difference(self, failure: TargetFailure, best: Progress) -> Printed | None:
        """Where no pass failed, the first one whose output has changed is the best lead."""
        job = best.variant.job
        if failure.good and job.model.format != "script" and failure.result.stage != "import":
            with suppress(Untestable):  # Not every compiler prints its IR.
                found = between_builds(
                    self.sweeper.executor, job, [failure.good, failure.bad], None
                )
                return found if found.pass_name else None
        return None

    def _failure(
        self, job: Job, bad: ResolvedBuild, good: ResolvedBuild | None, wanted: Signature | None
    ) -> tuple[TargetFailure, Attempt]:
        builds = [bad, *filter(None, [good])]
        jobs = [replace(job, build=each.build) for each in builds]
        self.sweeper.run(jobs, builds)
        result, *better = self.sweeper.results_for(jobs)
        for each in [result, *better]:
            if each.outcome not in RANK:
                raise Untestable(
                    f"Nothing to reduce: the outcome on {abbreviate(each.build)} is "
                    f"{each.outcome}. {each.message}"
                )
        before = better[0] if better else _flawless(result)
        changes = [
            each for each in changes_between(before, result) if each.direction == "regression"
        ]
        change = next((each for each in changes if wanted in (None, each.signature)), None)
        if change is None:
            seen = " and ".join(f"{r.outcome} on {abbreviate(r.build)}" for r in [result, *better])
            is_swapped = better and RANK[before.outcome] > RANK[result.outcome]
            raise Untestable(
                f"Nothing to reduce: with the pipeline {job.pipeline.name}, the outcome is {seen}."
                + (" Are --good and --bad swapped?" if is_swapped else "")
            )
        failing, *others = map(usable, self.sweeper.executor.prepare(builds))
        failure = TargetFailure(jobs[0], failing, result, change, next(iter(others), None))
        detail = queries.detail_of(self.sweeper.store, result.job)
        if detail and not result.inherited_from:
            return failure, Attempt(
                result.job,
                result.outcome,
                result.stage,
                result.pass_name,
                faults=result.faults,
                drift=result.drift,
                message=detail.attempt["message"],
                diagnostic=detail.attempt["diagnostic"],
                ir=detail.attempt["ir"] or [],
                pipeline_passes=detail.attempt["pipeline_passes"] or [],
            )
        (first,) = self.sweeper.executor.run_variants([(Variant(jobs[0]), failing)])
        return failure, first

    def _verify(self, bundle: Bundle, failure: TargetFailure) -> str:
        """Runs repro.py itself, which is other code than the probe's."""
        if not (bundle.folder / "repro.py").exists():
            return "There is no repro.py for this adapter."
        model = failure.job.model
        settings = ModelSettings(
            requires=list(model.requires), timeout=failure.job.timeout, memory=model.settings.memory
        )
        repro = identify(Source("repro", bundle.folder / "repro.py", settings=settings))
        beside = [bundle.folder / n for n in check_folder(bundle.folder) if n != "repro.py"]
        script = Variant(replace(failure.job, model=replace(repro, external=beside)))
        builds = [failure.bad, *filter(None, [failure.good])]
        on_bad, *on_good = (
            as_result(a, failure.result)
            for a in self.sweeper.executor.run_variants([(script, each) for each in builds])
        )
        if not failure.is_echoed_by(on_bad) or any(
            each.outcome != Outcome.PASS for each in on_good
        ):
            seen = [
                f"{r.outcome} on {b.build.label} ({first_line(r.message)})"
                for r, b in zip([on_bad, *on_good], builds, strict=True)
            ]
            return f"repro.py does NOT show this failure: {'; '.join(seen)}."
        bundle.reproduces = True
        return (
            "repro.py was run: it fails on the bad build"
            + (", and passes on the good one" if on_good else "")
            + "."
        )


def _flawless(result: Result) -> Result:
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
