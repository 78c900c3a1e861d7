"""The jobs that a round or a gate cannot judge, though the store does not show it.

Each function maps those jobs to the reason.
"""

from collections.abc import Sequence

from zoowatch.runners.watch.definitions import Edit
from zoowatch.zoo.analysis.triage.known import Known, excuse
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import first_line, listing


def missing_models(selection: Selection) -> dict[Case, str]:
    """Return one stand-in job for all models that `selection` lacks, as they have no jobs."""
    reasons = list(selection.mistakes)
    reasons += [failure.message for failure in selection.failures]
    if not reasons:
        return {}
    return {("(missing models)", "", ""): first_line(reasons[0], 400)}


def stale_jobs(edit: Edit) -> dict[Case, str]:
    """Return the jobs of `edit` that the working tree defines otherwise than the head does."""
    why = (
        f"The change edits {listing(edit.paths)}, which zoowatch reads from the working tree, and "
        "the working tree has another version. Check out the commit under test, with no other "
        "edits."
    )
    return dict.fromkeys(edit.stale, why)


def worse_since_edit(
    edit: Edit, before: Sequence[Result], after: Sequence[Result], known: Known
) -> dict[Case, str]:
    """Return the jobs that `edit` redefines, and that do worse in `after` than in `before`.

    `before` has their results as the older commit defined them. What `known` excuses is no worse.
    """
    earlier = {result.case: result for result in before if rules.is_tested(result)}

    def is_worse(result: Result) -> bool:
        old = earlier.get(result.case)
        if old is None:
            return not rules.is_sound(result)
        if rules.gap_in(old, result):
            return True
        for change in rules.changes_between(old, result):
            if change.direction == "regression" and not excuse(known, change):
                return True
        return False

    why = (
        f"An edit to {listing(edit.paths)} after {abbreviate(edit.older.build.label)} changed this "
        "job, and the job may do worse than before. Fix the job, or list it in [known]."
    )
    worse = {}
    for result in after:
        if result.case in edit.redefined and rules.is_tested(result) and is_worse(result):
            worse[result.case] = why
    return worse
