"""The rules that decide what is a regression, a fix, clean, or without a verdict.

Every command and page asks this module; docs/results.md states the rules for users. They rest on
one question: is a given failure present in another result, absent from it, or masked there?
"""

from functools import cache
from typing import Literal

from zoowatch.zoo.analysis.verdicts import gpu_code, static_shapes
from zoowatch.zoo.analysis.verdicts.changes import Change, Direction, Presence, Seen
from zoowatch.zoo.analysis.verdicts.failures import (
    JUMP,
    PRECISION,
    TYPE_CHECK,
    Failure,
    Order,
    attempt_failure,
    failures_in,
    is_far_wronger,
    is_imprecise,
    is_intermittent,
    order_of,
    stop_of,
    wrong_passes,
)
from zoowatch.zoo.analysis.verdicts.relative import RELATIVE, relative_changes, relative_presence
from zoowatch.zoo.analysis.verdicts.signatures import gist, short_name
from zoowatch.zoo.records.outcomes import DEATHS, STAGES, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result
from zoowatch_probe.facts import GPU_TOOLS, Cause, Compared, Stage

Verdict = Literal["regressions", "clean", "none"]

# A job that passes only sometimes gets this many attempts on both builds.
ENOUGH_ATTEMPTS = 10
MOST_ATTEMPTS = 20  # where those leave a doubt
_BY_CHANCE = 0.025  # Five failures in 20 attempts against none in 20 just reach this.

# This ranks two failures of which neither comes sooner.
_HARM: dict[str, int] = {Outcome.UNSUPPORTED: 0, Outcome.CRASH: 2, Outcome.MISMATCH: 3}
_USUAL_HARM = 1
_GRAVE = (Outcome.CRASH, Outcome.MISMATCH)
# At `transform`, and outside any pass, these mean that the build lacks a pass of the pipeline.
NO_SUCH_PASS = (Cause.NO_SUCH_PASS, Cause.NO_SUCH_MODULE)
# For each outcome at a limit, the field of a result that holds the limit.
_AT_A_LIMIT = {Outcome.TIMEOUT: "timeout", Outcome.OOM: "memory"}


def is_uncovered(change: Change) -> bool:
    """Tell whether the old result failed sooner, so that this fault may be older than it seems."""
    if change.direction != "regression":
        return False
    if change.kind not in _GRAVE and not _lacks_pass(change.old):
        return False
    return presence(change.failure, change.old) is Presence.MASKED


def verdict_of(regressions: int, gaps: int, checked: int) -> Verdict:
    """Decide a comparison from its counts of `regressions`, `gaps` and `checked` jobs.

    Green needs evidence: nothing worse, nothing left unjudged, and something checked.
    """
    if regressions:
        return "regressions"
    if checked and not gaps:
        return "clean"
    return "none"


def is_tested(result: Result) -> bool:
    """Tell whether `result`'s job could be attempted, with a file that is a model at all."""
    return result.outcome != Outcome.UNTESTED and not result.unreadable


def has_verdict(result: Result) -> bool:
    """Tell whether `result` says anything of the compiler."""
    if result.outcome == Outcome.SKIPPED:
        return result.stage == Stage.RUN  # It was compiled, and we could not feed it.
    return is_tested(result) and result.outcome != Outcome.INVALID


def works(result: Result) -> bool:
    """Tell whether `result`'s job got to its end, at least sometimes, with no wrong answer."""
    return result.outcome in (Outcome.PASS, Outcome.DEGRADED) or is_intermittent(result)


def is_sound(result: Result) -> bool:
    """Tell whether `result` shows no failure, so that no earlier one could make it a regression."""
    is_flawed = result.faults or result.fallbacks or result.checksums or is_imprecise(result)
    if is_flawed or static_shapes.left_unknown(result):
        return False
    return result.outcome in (Outcome.PASS, Outcome.INVALID)


def ran_unchecked(result: Result) -> bool:
    """Tell whether the passing `result` was run, and none of its values was compared."""
    return result.goal == Stage.RUN or result.compared in (Compared.SHAPES, Compared.NOTHING)


def is_evidence(old: Result, new: Result) -> bool:
    """Tell whether comparing `old` with `new` has checked anything.

    It has not if the job stops at the same stage on both builds, with the same outcome.
    """
    if gap_in(old, new):
        return False
    places = set()
    for result in (old, new):
        if not has_verdict(result):
            continue
        stop = stop_of(result)
        if stop is None or stop.kind == Outcome.SKIPPED:
            return True
        places.add((stop.kind, stop.stage))
    return len(places) > 1


def gap_in(old: Result, new: Result) -> tuple[Result, str] | None:
    """Return whichever of `old` and `new` leaves the pair without a verdict, and why."""
    for result in (new, old):
        if not is_tested(result):
            return result, result.message or "It is untested."
    if old.cause == new.cause == Cause.MAY_LACK_PACKAGE:
        return new, f"It cannot run on either build. {new.message}"
    if _had_less_room(new, old):
        return new, "Its limit was lower than on the old build. Run both with the same limits."
    if why := lost_check(old, new):
        return new, why
    if why := gpu_code.why_the_fault_may_be_old(old, new):
        return new, why
    if not _rate_is_in_doubt(old, new):
        return None
    tallies = (
        f"It fails in {_failed_attempts(new)} of {new.attempts} attempts, "
        f"and in {_failed_attempts(old)} of {old.attempts} on the old build."
    )
    if attempts_wanted(old, new):
        advice = "That may be chance. Given both builds, `zoowatch run` repeats the job to decide."
    else:
        advice = "That difference is too small to tell a regression from chance."
    return new, f"{tallies} {advice}"


def lost_check(old: Result, new: Result) -> str | None:
    """Return which check `old` had and `new` did without, if there is one."""
    if new.outcome == Outcome.INVALID and has_verdict(old) and old.outcome not in DEATHS:
        return f"The model was valid on the old build. {new.message}"
    if new.outcome not in (Outcome.PASS, Outcome.DEGRADED):
        return None
    if why := gpu_code.lost_compiler(old, new):
        return why
    old_checkers, new_checkers = set(old.checkers) - GPU_TOOLS, set(new.checkers) - GPU_TOOLS
    # A build with another IR has other checkers, and not fewer.
    if new_checkers < old_checkers:
        lost = " and ".join(sorted(old_checkers - new_checkers))
        return (
            f"Its passes were checked on the old build. On the new one, its {lost} checker did not "
            "pass the self-test: to accept a known-good module, and reject a known-bad one."
        )
    if static_shapes.vouches(old) and new.unknown_types is None:
        return "Its tensors' types were read on the old build, and could not be on the new one."
    if old.compared == Compared.VALUES and new.compared not in (Compared.VALUES, None):
        return f"Its values matched the reference's on the old build. {new.message}"
    return None


def attempts_wanted(old: Result, new: Result) -> int:
    """Return how many attempts `old` and `new` should each have, to tell chance from a change.

    That is 0 where there is no doubt, or no more attempts are to be spent on it.
    """
    fewest = min(old.attempts, new.attempts)
    if not _rate_is_in_doubt(old, new) or fewest >= MOST_ATTEMPTS:
        return 0
    if fewest < ENOUGH_ATTEMPTS:
        return ENOUGH_ATTEMPTS
    return MOST_ATTEMPTS


def changes_between(old: Result, new: Result) -> list[Change]:
    """Return every failure that came, went or changed between one job's `old` and `new` results."""
    if not is_tested(old) or not is_tested(new) or _had_less_room(new, old):
        return []
    changes = []
    for failure in failures_in(new):
        if direction := direction_of(failure, old):
            changes.append(Change.of(direction, failure, old))
    for failure in failures_in(old):
        if presence(failure, new) is Presence.ABSENT and not is_traded(failure, new):
            changes.append(Change.of("fix", failure, new))
    return changes + relative_changes(old, new)


def is_traded(failure: Failure, new: Result) -> bool:
    """Tell whether `failure` stopped its job, and `new` has a regression in its place.

    That is no fix: a model that was refused and now gives wrong answers is worse off.
    """
    old = failure.result
    stop = stop_of(old)
    if stop is None or stop.signature != failure.signature:
        return False
    for later in failures_in(new):
        is_stop = later.kind not in (TYPE_CHECK, PRECISION, Outcome.FLAKY, Outcome.DEGRADED)
        if is_stop and direction_of(later, old) == "regression":
            return True
    return False


def direction_of(failure: Failure, old: Result) -> Direction | None:
    """Decide what `failure`, of the new build, is against `old`. None means that it is no news."""
    in_old = presence(failure, old)
    if in_old is Presence.PRESENT:
        return None
    if failure.kind == PRECISION:
        return _direction_of_imprecision(in_old, old)
    if _lacks_pass(old):
        if failure.kind == old.outcome == Outcome.SKIPPED:
            return None
        if not failure.is_shortfall and failure.kind != TYPE_CHECK:
            return "changed" if _lacks_pass(failure.result) else "regression"
    if in_old is Presence.SOMETIMES:
        return "regression" if _fails_more_often(failure.result, old) else None
    if failure.kind in (TYPE_CHECK, Outcome.FLAKY):
        return "regression" if in_old is Presence.ABSENT else None
    return _direction_of_stop(failure, in_old, old)


def _direction_of_imprecision(in_old: Presence, old: Result) -> Direction | None:
    if in_old is Presence.ABSENT:
        return "regression"
    if old.outcome == Outcome.PASS and old.drift is None and not ran_unchecked(old):
        return "changed"  # The old result has no measure of its error.
    return None


def _direction_of_stop(failure: Failure, in_old: Presence, old: Result) -> Direction | None:
    """Decide on `failure`, which `old` lacks, masks, or has in another way, as `in_old` says."""
    old_stop = stop_of(old)
    if in_old is Presence.ABSENT:
        if failure.kind == Outcome.UNSUPPORTED and old_stop and old_stop.kind in _GRAVE:
            return "changed"  # An honest refusal has replaced a crash or a wrong answer.
        return "regression"
    is_worse = old_stop is not None and is_graver(failure, old_stop)
    if in_old is Presence.ALIKE:
        return "regression" if is_worse else "changed"
    if failure.is_shortfall:
        return None
    # It may be older than the old build. But a wrong answer or a crash is never let through.
    if failure.kind in _GRAVE and is_worse and not _had_less_room(old, failure.result):
        return "regression"
    return "changed"


def is_graver(failure: Failure, other: Failure) -> bool:
    """Tell whether `failure` does more harm than `other`."""
    if Outcome.DEGRADED in (failure.kind, other.kind):
        return False
    if is_far_wronger(failure, other):
        return True
    if Outcome.SKIPPED in (failure.kind, other.kind):
        # To lose a verdict is worse than any failure, and only a grave one is worse than none.
        return failure.kind in _GRAVE or other.kind != Outcome.SKIPPED
    return _HARM.get(failure.kind, _USUAL_HARM) > _HARM.get(other.kind, _USUAL_HARM)


def presence(failure: Failure, result: Result) -> Presence:
    """Decide whether `failure` is there in `result`, of the same job on another build."""
    if not is_tested(result) or _had_less_room(failure.result, result):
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
    if is_intermittent(result) and _is_same(failure, attempt_failure(result)):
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
    if _is_same(failure, other):
        return Presence.PRESENT
    match order_of(other, failure):
        case Order.SOONER:
            return Presence.MASKED
        case Order.SAME:
            return Presence.ALIKE
        case Order.LATER:
            return Presence.ABSENT


def sighting(change: Change, result: Result) -> Seen:
    """Decide, for a search, on which side of `change` the revision with `result` is.

    Only the very failure counts as failing: any other at its place masks it.
    """
    if is_intermittent(result):
        return Seen.FLAKY
    if not is_tested(result):
        return Seen.MASKED
    if change.kind in RELATIVE:
        in_result = relative_presence(change, result)
    else:
        in_result = presence(change.failure, result)
    if in_result is Presence.ALIKE and is_as_before(change, result):
        in_result = Presence.ABSENT
    is_fix = change.direction == "fix"
    if in_result is Presence.PRESENT:
        return Seen.BEFORE if is_fix else Seen.AFTER
    if in_result is Presence.ABSENT:
        return Seen.AFTER if is_fix else Seen.BEFORE
    return Seen.MASKED


def is_as_before(change: Change, result: Result) -> bool:
    """Tell whether `result` is as mild as the failure that `change` replaced at the same place."""
    milder_stop = stop_of(change.better)
    stop = stop_of(result)
    if milder_stop is None or stop is None:
        return False
    if order_of(milder_stop, change.failure) is not Order.SAME:
        return False
    return not is_graver(stop, milder_stop)


def is_continued_by(failure: Failure, later: Failure) -> bool:
    """Tell whether `later`, on a later build, is still `failure`: at its place, and no graver."""
    if PRECISION in (failure.kind, later.kind):
        is_far_worse = presence(later, failure.result) is Presence.ABSENT
        return failure.kind == later.kind and not is_far_worse
    if OUTPUTS in (failure.checker, later.checker):
        return failure.signature == later.signature
    if TYPE_CHECK in (failure.kind, later.kind):
        is_same_pass = failure.signature.pass_name == later.signature.pass_name
        is_same_check = is_same_pass and failure.checker == later.checker
        is_same_gist = failure.signature.gist == later.signature.gist
        return failure.kind == later.kind and (is_same_check or is_same_gist)
    if (failure.kind == Outcome.DEGRADED) != (later.kind == Outcome.DEGRADED):
        return False
    if _lacks_pass(failure.result) and direction_of(later, failure.result) == "regression":
        return False
    if _is_same(later, failure):
        return True
    return order_of(later, failure) is Order.SAME and not is_graver(later, failure)


def _is_same(one: Failure, other: Failure) -> bool:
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
    return failure.kind in _GRAVE and failure.kind in ways and len(ways) > 1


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
    if stop_beside_fault and _is_same(stop, stop_beside_fault):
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
    if result.drift is None or result.outcome not in (Outcome.PASS, Outcome.DEGRADED):
        return Presence.MASKED
    if result.drift * JUMP <= (failure.result.drift or 0):
        return Presence.ABSENT
    if is_imprecise(result):
        return Presence.PRESENT
    return Presence.MASKED


def _presence_of_flakiness(failure: Failure, result: Result) -> Presence:
    if is_intermittent(result):
        return Presence.PRESENT
    if result.outcome == Outcome.PASS and _fails_more_often(failure.result, result):
        return Presence.ABSENT
    return Presence.MASKED  # It always fails, or its few passes may be luck.


def _lacks_pass(result: Result) -> bool:
    """Tell whether `result`'s build lacks a pass of the pipeline, or lacks or skips the test."""
    if result.outcome == Outcome.SKIPPED:
        return result.cause in (Cause.NO_SUCH_TEST, Cause.SKIPPED_TEST)
    is_before_passes = result.stage == Stage.TRANSFORM and result.pass_name is None
    return is_before_passes and result.cause in NO_SUCH_PASS


def _had_less_room(result: Result, other: Result) -> bool:
    """Tell whether `result` ended at a limit that was higher for `other`."""
    field = _AT_A_LIMIT.get(result.outcome)
    if field is None or other.outcome == result.outcome:
        return False
    limit = getattr(result, field)
    other_limit = getattr(other, field)
    return bool(limit and other_limit and limit < other_limit)


def _failed_attempts(result: Result) -> int:
    if result.outcome == Outcome.PASS:
        return 0
    return result.attempts - result.passed


def _fails_more_often(result: Result, other: Result) -> bool:
    """Tell whether `result` fails in a larger share of its attempts than `other`, beyond chance."""
    p_value = _p_value(
        _failed_attempts(result), result.attempts, _failed_attempts(other), other.attempts
    )
    # A tally that exactly reaches the threshold counts, whichever way the p-value is rounded.
    return round(p_value, 12) <= _BY_CHANCE


@cache  # A test is slow beside the other rules, and jobs share a few tallies.
def _p_value(failed: int, attempts: int, other_failed: int, other_attempts: int) -> float:
    """Return the chance of failures at least so uneven, by Fisher's exact test on one side."""
    from scipy.stats import fisher_exact  # It is slow to import, and few commands need it.

    table = [[failed, attempts - failed], [other_failed, other_attempts - other_failed]]
    return float(fisher_exact(table, alternative="greater").pvalue)


def _rate_is_in_doubt(old: Result, new: Result) -> bool:
    """Tell whether `new` seems to fail more often than `old`, though that may still be chance."""
    has_enough = min(old.attempts, new.attempts) >= ENOUGH_ATTEMPTS
    if is_intermittent(new) and old.outcome == Outcome.PASS:
        is_stray_failure = has_enough and _failed_attempts(new) == 1
        return not is_stray_failure and not _fails_more_often(new, old)
    stop = stop_of(new)
    if is_intermittent(old) and stop and presence(stop, old) is Presence.SOMETIMES:
        return not has_enough and not _fails_more_often(new, old)
    return False
