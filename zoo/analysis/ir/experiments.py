"""What `ir` and `blame` can learn of a job, by its adapter's manifest and its typed facts."""

from collections.abc import Sequence

from zoowatch.zoo.analysis.ir.divergence import changing_runs
from zoowatch.zoo.records.results import Attempt, PassRun, Result
from zoowatch_probe.facts import AtFault, Stage


def why_no_pass(wrong: Attempt | Result, model_format: str) -> str | None:
    """Say why no trial could name a pass for the `wrong` answer, if that is already known."""
    if model_format == "script":
        return "A script runs passes of its own choice, so none can be left out."
    if wrong.at_fault == AtFault.KERNEL:
        return "A kernel is at fault: the unoptimised run is not right. So no pass is named."
    if wrong.at_fault == AtFault.OPTIMIZER and not wrong.right_without:
        return "An optimizer is at fault. No single pass was shown to be the one."
    return None


def suspect_runs(passes: Sequence[PassRun]) -> list[PassRun]:
    """List the runs that may have made an answer wrong: those after the import that changed IR."""
    # A compiler with no fingerprints may still say which of its passes changed the module.
    changing = changing_runs(passes) or [run for run in passes if run.changed]
    return [run for run in changing if run.stage != Stage.IMPORT]


def last_with_ir(passes: Sequence[PassRun]) -> PassRun | None:
    """Return the last of `passes` whose output was seen. Not every pass's is."""
    for run in reversed(passes):
        if run.fingerprint:
            return run
    return None
