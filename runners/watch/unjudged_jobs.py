"""The jobs that a round or a gate cannot judge, though the store does not show it."""

from zoowatch.runners.sweep.plan import Plan
from zoowatch.zoo.analysis.triage.known import Known, excuse
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import attempt_failure
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.support.words import first_line, listing

_NO_FAILURE = (Outcome.PASS, Outcome.SKIPPED, Outcome.FLAKY, Outcome.UNTESTED)
_ADDED = "The change adds this model, and it fails on both builds. Mend it, or list it in [known]."
_ON_A_RELEASE = (
    "The repository tracks this model and the base is a release, so the change may have broken "
    "the model itself. Name the release's commit or tag as the base, or list the model in [known]."
)


def unjudged_jobs(plan: Plan) -> dict[Case, str]:
    """Return a stand-in job for each thing that `plan` cannot test, with the reason."""
    doubts: dict[Case, str] = {}
    reasons = list(plan.selection.mistakes)
    reasons += [failure.message for failure in plan.selection.failures]
    if reasons:
        doubts["(missing models)", "", ""] = first_line(reasons[0], 400)
    if plan.from_disk:
        doubts["(code from the disk)", "", ""] = (
            f"The repository tracks {listing(plan.from_disk)}, but both builds ran the version on "
            "your disk, so what the change breaks there cannot show. Compare two commits, with "
            "`repo` set to the clone that holds the files."
        )
    return doubts


def failing_without_a_base(
    plan: Plan, base: Build, old: list[Result], new: list[Result], known: Known
) -> dict[Case, str]:
    """Return the jobs of tracked models that fail on both builds, and that `base` lacks, with why.

    That a model also fails on the base excuses it only if the base had that very failure. It did
    not if the change adds the model. If the base is a release, the change may have broken it.
    """
    why = _ADDED if base.commit else _ON_A_RELEASE
    on_base = {result.case: result for result in old}
    doubts = {}
    for after in new:
        before = on_base.get(after.case)
        if before is None or after.model not in plan.models_without_a_base:
            continue
        if before.outcome in _NO_FAILURE or after.outcome in _NO_FAILURE:
            continue
        failure = attempt_failure(after)
        if not excuse(known, Change.of("regression", failure, before)):
            doubts[after.case] = f"{why} {first_line(failure.message, 200)}"
    return doubts
