"""What leaves a round or a gate without a verdict, though the store does not show it."""

from collections.abc import Sequence

from zoowatch.runners.watch.definitions import Edit
from zoowatch.zoo.analysis.triage.known import Known, excuse
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import first_line, listing


def missing_models(selection: Selection) -> dict[Case, str]:
    """They have no job, and stand as one."""
    missing = [*selection.mistakes, *(failure.message for failure in selection.failures)]
    return {("(missing models)", "", ""): first_line(missing[0], 400)} if missing else {}


def stale_jobs(edit: Edit) -> dict[Case, str]:
    why = (
        f"The change edits {listing(edit.paths)}, which zoowatch reads from the working tree, and "
        "the working tree has another version. Check out the commit under test, with no other "
        "edits."
    )
    return dict.fromkeys(edit.stale, why)


def worse_since_edit(
    edit: Edit, before: Sequence[Result], after: Sequence[Result], known: Known
) -> dict[Case, str]:
    """The redefined jobs that do worse than they did as the older commit defined them."""
    earlier = {each.case: each for each in before if rules.is_tested(each)}

    def is_worse(result: Result) -> bool:
        if (old := earlier.get(result.case)) is None:
            return not rules.is_sound(result)
        changes = (c for c in rules.changes_between(old, result) if c.direction == "regression")
        return bool(rules.gap_in(old, result)) or any(not excuse(known, c) for c in changes)

    why = (
        f"An edit to {listing(edit.paths)} after {abbreviate(edit.older.build.label)} changed this "
        "job, and the job may do worse than before. Fix the job, or list it in [known]."
    )
    tested = (each for each in after if each.case in edit.redefined and rules.is_tested(each))
    return {each.case: why for each in tested if is_worse(each)}
