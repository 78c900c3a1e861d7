"""Finds the pass behind a wrong answer.

The module is taken out after each of the pipeline's passes that changed it, and compiled and run as
it is. If even the imported one is wrong, the compiler's own passes are left out one at a time.
"""

from collections.abc import Sequence
from dataclasses import replace

from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild, usable
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.analysis.ir.divergence import changing_runs
from zoowatch.zoo.analysis.verdicts.telling_lines import line_on_wrong_pass
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import listing
from zoowatch_probe.facts import AtFault, Stage
from zoowatch_probe.protocol import Variation


def blame_job(sweeper: Sweeper, job: Job, resolved: ResolvedBuild) -> Blame:
    """For a job as it is stored, which then shows the pass."""
    executor = sweeper.executor
    found = blame(executor, Variant(job), usable(executor.prepare([resolved])[0]))
    sweeper.recorder.add_blame(found)
    return found


def blame(executor: Executor, variant: Variant, on: UsableBuild) -> Blame:
    given = variant.variation

    def run(*variations: Variation) -> list[Attempt]:
        made = executor.run_variants([(Variant(variant.job, each), on) for each in variations])
        # A variant that the board did not run must not pass for one that mends nothing.
        lost = [each for each in made if variant.job.board and each.outcome == Outcome.UNTESTED]
        if lost:
            raise Untestable(f"No pass can be named, as a variant is untested. {lost[0].message}")
        return made

    def with_its_ir(guilty: PassRun, note: str) -> Blame:
        (shown,) = run(replace(given, ir=[guilty.seq], briefly=True))
        ir = [each for each in shown.ir if each["seq"] == guilty.seq]
        return Blame(variant.job.key, guilty.name, note, ir)

    (whole,) = run(replace(given, blames=True))
    if whole.outcome != Outcome.MISMATCH:
        raise Untestable(
            "Only a wrong answer can be traced to a pass. zoowatch ran the job again, and its "
            f"outcome is {whole.outcome}. {whole.message or ''}"
        )
    if whole.at_fault == AtFault.KERNEL:
        note = "A kernel is at fault: the unoptimised run is not right. So no pass is named."
        return Blame(variant.job.key, None, note)
    changing = changing_runs(whole.passes)
    if whole.right_without:
        last = line_on_wrong_pass(whole.right_without)
        named = [each for each in changing if each.name == whole.pass_name]
        return (
            with_its_ir(named[0], last) if named else Blame(variant.job.key, whole.pass_name, last)
        )
    if whole.at_fault == AtFault.OPTIMIZER:
        return Blame(
            variant.job.key, None, "An optimizer is at fault. Leaving out no single pass mends it."
        )
    if not on.info.dissects:
        return Blame(
            variant.job.key, None, "The pass is unknown, as this compiler cannot stop after one."
        )

    imported = [each for each in whole.passes if each.stage == Stage.IMPORT][-1]
    own = [each for each in changing if each.stage == Stage.TRANSFORM]
    outcomes = (
        [
            a.outcome
            for a in run(*(replace(given, stop_after=each.seq) for each in [imported, *own]))
        ]
        if own
        else [whole.outcome]
    )
    if outcomes[0] == Outcome.MISMATCH:
        names = list(dict.fromkeys(each.name for each in changing if each.stage == Stage.CODEGEN))
        without = run(*(replace(given, stop_after=imported.seq, disabled=[name]) for name in names))
        mending = [
            name for name, a in zip(names, without, strict=True) if a.outcome == Outcome.PASS
        ]
        guilty, note = _among_the_compilers(changing, imported, mending)
    else:
        guilty, note = _in_the_pipeline(own, outcomes)
    return with_its_ir(guilty, note) if guilty else Blame(variant.job.key, None, note)


def _in_the_pipeline(
    runs: Sequence[PassRun], outcomes: Sequence[Outcome]
) -> tuple[PassRun | None, str]:
    """`outcomes` are those after the import, and after each of `runs`."""
    right = max((i for i, each in enumerate(outcomes) if each == Outcome.PASS), default=None)
    wrong = (i for i, each in enumerate(outcomes) if each == Outcome.MISMATCH and i > (right or 0))
    suspects = runs[right or 0 : next(wrong, len(runs))]
    if right is not None and len(suspects) == 1:
        return (
            suspects[0],
            f"The module computes the right outputs before {suspects[0].name}, "
            "and wrong ones after it.",
        )
    names = (["the import"] if right is None else []) + [each.name for each in suspects]
    return (
        None,
        f"The fault is in one of: {listing(names, 10) or 'none'}. zoowatch cannot tell which, as "
        "the modules between them do not compile.",
    )


def _among_the_compilers(
    runs: Sequence[PassRun], imported: PassRun, mending: list[str]
) -> tuple[PassRun | None, str]:
    if len(mending) == 1:
        guilty = next(
            each for each in runs if each.name == mending[0] and each.stage == Stage.CODEGEN
        )
        return (
            guilty,
            f"The outputs are right when {guilty.name} is left out. "
            "That pass is wrong, or brings out a later pass's fault.",
        )
    if mending:
        return None, f"The outputs are right when any of these is left out: {listing(mending, 10)}."
    return imported, (
        "The import did it: the imported module is already wrong, "
        "whichever later pass is left out. "
        "A lowering that no compile can do without would look the same."
    )
