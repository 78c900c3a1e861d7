"""Tracked models that fail on both builds, where the base has no version of its own to run.

That a model also fails on the base excuses it only if the base had that very failure. It did not
if the change adds the model. If the base is a release, the change may be what broke the model.
"""

from zoowatch.runners.sweep.plan import Plan
from zoowatch.zoo.analysis.triage.known import Known, excuse
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.analysis.verdicts.failures import attempt_failure
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.support.words import first_line

_NO_FAILURE = (Outcome.PASS, Outcome.SKIPPED, Outcome.FLAKY, Outcome.UNTESTED)
_ADDED = "The change adds this model, and it fails on both builds. Mend it, or list it in [known]."
_ON_A_RELEASE = (
    "The repository tracks this model and the base is a release, so the change may have broken "
    "the model itself. Name the release's commit or tag as the base, or list the model in [known]."
)


def failing_without_a_base(
    plan: Plan, base: Build, old: list[Result], new: list[Result], known: Known
) -> dict[Case, str]:
    """Return the jobs of such models, each with the reason why it has no verdict."""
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
