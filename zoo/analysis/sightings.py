"""Whether a known change's failure is there in another build's result."""

from enum import Enum

from zoo.analysis.changes import Change, changes_between
from zoo.analysis.signatures import signature_of
from zoo.outcomes import STAGES, Outcome
from zoo.results import Result


class Seen(Enum):
    """Which side of a change a revision is on. For a fix, BEFORE is the side that fails."""

    BEFORE = "before"
    AFTER = "after"
    MASKED = "masked"  # something else went wrong, so it could be either
    FLAKY = "flaky"


def sighting(change: Change, result: Result) -> Seen:
    if result.outcome == Outcome.FLAKY:
        return Seen.FLAKY
    if change.direction == "fix":
        better, present, absent = change.new, Seen.BEFORE, Seen.AFTER
    else:
        better, present, absent = change.old, Seen.AFTER, Seen.BEFORE
    worsenings = (
        each for each in changes_between(better, result) if each.direction == "regression"
    )
    if any(each.signature == change.signature for each in worsenings):
        return present
    return absent if _would_have_shown(change, better, result) else Seen.MASKED


def _would_have_shown(change: Change, better: Result, result: Result) -> bool:
    if result.outcome == Outcome.UNTESTED:
        return False
    if change.kind == "composites":
        return result.composites is not None
    if change.kind == "type-check" and not set(better.checkers) <= set(result.checkers):
        return False
    stage = change.signature.stage or min(change.old.goal, change.new.goal, key=STAGES.index)
    if STAGES.index(result.goal) < STAGES.index(stage):
        return False
    return result.outcome == Outcome.PASS or signature_of(result) == signature_of(better)
