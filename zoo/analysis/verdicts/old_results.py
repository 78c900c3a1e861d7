"""Decides when a stored result is too old to stand for what its build does today.

The machine may have caused a timeout, an oom or a crash. So one that an earlier command stored
excuses no failure on the new build until it has been run again.
"""

from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.records.outcomes import DEATHS, Outcome
from zoowatch.zoo.records.results import Result

_REMEDY = "Given both builds, `zoowatch run` runs it again."


def lie_across_a_change(old: Result, new: Result) -> bool:
    """Tell whether the machine was seen to change for this job, between `old` and `new`."""
    return rules.are_tested(old, new) and old.changes_since != new.changes_since


def has_died(result: Result) -> bool:
    """Tell whether `result` is a timeout, an oom or a crash, in all attempts or in some."""
    return not DEATHS.isdisjoint(result.failed_as or [result.outcome])


def fail_differently(old: Result, new: Result) -> bool:
    """Tell whether the failure in `new` is another than that in `old`, if only by its size."""
    if old.outcome == new.outcome == Outcome.MISMATCH:
        return old.message != new.message
    return any(change.direction == "changed" for change in rules.changes_between(old, new))


def excuses(old: Result, new: Result) -> bool:
    """Tell whether only a failure in `old` keeps `new`, of other code, from being a regression."""
    if old.job == new.job or _ran_on(old) == new.inherited_from:
        return False
    for result in (old, new):
        if not rules.is_tested(result) or result.outcome in (Outcome.PASS, Outcome.INVALID):
            return False
    return not _is_worse(old, new)


def why_too_old(old: Result, new: Result) -> str | None:
    """Say why `old` and `new` give no verdict until one of them has run again, if that is so."""
    if lie_across_a_change(old, new):
        if rules.is_sound(new) and not _is_worse(old, new):
            return None
        return f"The machine changed between its runs on the two builds. {_REMEDY}"
    is_older = old.last_attempt < new.last_attempt and old.last_run != new.last_run
    if has_died(old) and (is_older or old.inherited_from) and excuses(old, new):
        return (
            "It fails on both builds, but the old build's timeout, oom or crash is from an earlier "
            f"command, and the machine may have caused it. {_REMEDY}"
        )
    return None


def _ran_on(result: Result) -> str:
    return result.inherited_from or result.build


def _is_worse(old: Result, new: Result) -> bool:
    return any(change.direction == "regression" for change in rules.changes_between(old, new))
