"""Decides whether a failure is present in another result of its job, absent, or masked there.

An earlier failure hides a later one: a job that stops at import says nothing of codegen or of its
outputs. In one stage, the passes that had run tell which of two failures comes sooner.
"""

from functools import cache

from zoowatch.zoo.analysis.verdicts import gpu_code
from zoowatch.zoo.analysis.verdicts.changes import Presence
from zoowatch.zoo.analysis.verdicts.failures import (
    JUMP,
    PRECISION,
    TYPE_CHECK,
    Failure,
    Order,
    attempt_failure,
    is_far_wronger,
    is_imprecise,
    is_intermittent,
    order_of,
    stop_of,
    wrong_passes,
)
from zoowatch.zoo.analysis.verdicts.signatures import gist, short_name
from zoowatch.zoo.records.outcomes import DEATHS, STAGES, WORKING, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result

GRAVE = (Outcome.CRASH, Outcome.MISMATCH)
_BY_CHANCE = 0.025  # Five failures in 20 attempts against none in 20 just reach this.
# For each outcome at a limit, the field of a result that holds the limit.
_AT_A_LIMIT = {Outcome.TIMEOUT: "timeout", Outcome.OOM: "memory"}


def is_tested(result: Result) -> bool:
    """Tell whether `result`'s job could be attempted, with a file that is a model at all."""
    return result.outcome != Outcome.UNTESTED and not result.unreadable


def presence(failure: Failure, result: Result) -> Presence:
    """Decide whether `failure` is there in `result`, of the same job on another build."""
    if not is_tested(result) or had_less_room(failure.result, result):
        return Presence.MASKED
    if result.outcome == Outcome.INVALID:  # The model is at fault, but that is no reason to die.
        return Presence.ABSENT if failure.kind in DEATHS else Presence.MASKED
    if failure.kind == TYPE_CHECK:
        return _presence_of_fault(failure, result)
    if failure.kind == PRECISION:
        return _presence_of_imprecision(failure, result)
    if failure.checker == OUTPUTS and failure.pass_name in wrong_passes(result):
        return Presence.SOMETIMES if is_intermittent(result) else Presence.PRESENT
    if failure.kind == Outcome.FLAKY:
        return _presence_of_flakiness(failure, result)
    if is_intermittent(result) and is_same(failure, attempt_failure(result)):
        return Presence.SOMETIMES

    if gpu_code.went_without(result, failure.pass_name):
        return Presence.MASKED

    other = stop_of(result)
    if failure.kind == Outcome.DEGRADED:
        if other and not other.is_shortfall:
            return Presence.MASKED  # A job that stops does not tell of swallowed failures.
        if result.outcome == Outcome.DEGRADED:
            other = attempt_failure(result)
    if other is None:
        return Presence.ABSENT
    if is_same(failure, other):
        return Presence.PRESENT
    match order_of(other, failure):
        case Order.SOONER:
            return Presence.MASKED
        case Order.SAME:
            return Presence.ALIKE
        case Order.LATER:
            return Presence.ABSENT


def is_same(one: Failure, other: Failure) -> bool:
    if is_far_wronger(one, other) or is_far_wronger(other, one):
        return False
    if one.signature == other.signature:
        return True
    if one.kind == other.kind and one.kind in _AT_A_LIMIT:
        return True  # Where a job is when it reaches a limit is chance.
    return _is_one_of_its_ways(one, other.result) or _is_one_of_its_ways(other, one.result)


def _is_one_of_its_ways(failure: Failure, result: Result) -> bool:
    """Tell whether `failure` is grave, and one of several ways in which `result`'s attempts fail.

    Whether a fault in memory crashes a job or spoils its outputs is chance.
    """
    ways = result.failed_as or []
    return failure.kind in GRAVE and failure.kind in ways and len(ways) > 1


def _presence_of_fault(failure: Failure, result: Result) -> Presence:
    """Decide whether `failure`, a failed type check, is there in `result`."""
    pass_name = failure.signature.pass_name
    for fault in result.faults:
        if short_name(fault["pass_name"]) == pass_name and fault["checker"] == failure.checker:
            return Presence.PRESENT
        if gist(fault["diagnostic"]) == failure.signature.gist:
            return Presence.PRESENT
    if failure.checker not in result.checkers or is_intermittent(result):
        return Presence.MASKED

    stop = stop_of(result)
    stage = _stage_of_fault(failure)
    if stop is None or stop.stage > stage:
        return Presence.ABSENT
    if stop.stage < stage:
        return Presence.MASKED
    # It stopped in the same stage, so it tells only if it had run that pass by then.
    if pass_name in (result.passes_before or {}):
        return Presence.ABSENT
    stop_beside_fault = stop_of(failure.result)
    if stop_beside_fault and is_same(stop, stop_beside_fault):
        return Presence.ABSENT
    return Presence.MASKED


def _stage_of_fault(failure: Failure) -> int:
    """Return the index of the stage in which `failure`, a failed type check, was seen."""
    result = failure.result
    fault = next(fault for fault in result.faults if fault["diagnostic"] == failure.message)
    return STAGES.index(fault["stage"] or result.goal)


def _presence_of_imprecision(failure: Failure, result: Result) -> Presence:
    """Decide whether `failure`, an error beyond rounding, is there in `result`.

    Between the two bounds it is masked, so that an error near either one does not flicker.
    """
    if result.drift is None or result.outcome not in WORKING:
        return Presence.MASKED
    if result.drift * JUMP <= (failure.result.drift or 0):
        return Presence.ABSENT
    if is_imprecise(result):
        return Presence.PRESENT
    return Presence.MASKED


def _presence_of_flakiness(failure: Failure, result: Result) -> Presence:
    if is_intermittent(result):
        return Presence.PRESENT
    if result.outcome == Outcome.PASS and fails_more_often(failure.result, result):
        return Presence.ABSENT
    return Presence.MASKED  # It always fails, or its few passes may be luck.


def had_less_room(result: Result, other: Result) -> bool:
    """Tell whether `result` ended at a limit that was higher for `other`."""
    field = _AT_A_LIMIT.get(result.outcome)
    if field is None or other.outcome == result.outcome:
        return False
    limit = getattr(result, field)
    other_limit = getattr(other, field)
    return bool(limit and other_limit and limit < other_limit)


def failed_attempts(result: Result) -> int:
    if result.outcome == Outcome.PASS:
        return 0
    return result.attempts - result.passed


def fails_more_often(result: Result, other: Result) -> bool:
    """Tell whether `result` fails in a larger share of its attempts than `other`, beyond chance."""
    p_value = _p_value(
        failed_attempts(result), result.attempts, failed_attempts(other), other.attempts
    )
    # A tally that exactly reaches the threshold counts, whichever way the p-value is rounded.
    return round(p_value, 12) <= _BY_CHANCE


@cache  # A test is slow beside the other rules, and jobs share a few tallies.
def _p_value(failed: int, attempts: int, other_failed: int, other_attempts: int) -> float:
    """Return the chance of failures at least so uneven, by Fisher's exact test on one side."""
    from scipy.stats import fisher_exact  # It is slow to import, and few commands need it.

    table = [[failed, attempts - failed], [other_failed, other_attempts - other_failed]]
    return float(fisher_exact(table, alternative="greater").pvalue)
