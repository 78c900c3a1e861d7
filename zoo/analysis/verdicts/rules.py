"""The rules that decide what is a regression, a fix, clean, or without a verdict.

Green needs evidence: every job that had a verdict has one still, with every check that it had, and
none got worse. A failure is new if presence.py finds it absent from the old result, and fixed if it
is absent from the new one. Where a job fails on both builds, and the new failure comes

- sooner, that is a regression, and the old failure stays open. But `unsupported` in place of a
  crash or a wrong answer is only a change;
- at the same place, that is a regression if it is graver, and else a change;
- later, the old one is fixed. The new one is a change, as it may have been there all along. But a
  crash or a wrong answer that is graver than the old failure is a regression, and no fix;
- after a build that lacked the pipeline's pass or the test, that is a regression: what was added
  does not work.
"""

from typing import Literal

from zoowatch.zoo.analysis.verdicts import gpu_code, static_shapes
from zoowatch.zoo.analysis.verdicts.changes import Change, Direction, Presence, Seen
from zoowatch.zoo.analysis.verdicts.failures import (
    PRECISION,
    TYPE_CHECK,
    Failure,
    Order,
    failures_in,
    is_far_wronger,
    is_imprecise,
    is_intermittent,
    order_of,
    stop_of,
)
from zoowatch.zoo.analysis.verdicts.presence import (
    GRAVE,
    failed_attempts,
    fails_more_often,
    had_less_room,
    is_same,
    presence,
)
from zoowatch.zoo.analysis.verdicts.presence import is_tested as is_tested
from zoowatch.zoo.analysis.verdicts.relative import RELATIVE, relative_changes, relative_presence
from zoowatch.zoo.records.outcomes import DEATHS, WORKING, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result
from zoowatch_probe.facts import GPU_TOOLS, Cause, Compared, Stage

Verdict = Literal["regressions", "clean", "none"]

# A job that passes only sometimes gets this many attempts on both builds. One that passes its first
# is not repeated, so a rare failure can go unseen.
ENOUGH_ATTEMPTS = 10
MOST_ATTEMPTS = 20  # where those leave a doubt

# This ranks two failures of which neither comes sooner.
_HARM: dict[str, int] = {Outcome.UNSUPPORTED: 0, Outcome.CRASH: 2, Outcome.MISMATCH: 3}
_USUAL_HARM = 1
# At `transform`, and outside any pass, these mean that the build lacks a pass of the pipeline.
NO_SUCH_PASS = (Cause.NO_SUCH_PASS, Cause.NO_SUCH_MODULE)


def is_uncovered(change: Change) -> bool:
    """Tell whether the old result failed sooner, so that this fault may be older than it seems."""
    if change.direction != "regression":
        return False
    if change.kind not in GRAVE and not _lacks_pass_or_test(change.old):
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


def are_tested(old: Result, new: Result) -> bool:
    return is_tested(old) and is_tested(new)


def has_verdict(result: Result) -> bool:
    """Tell whether `result` says anything of the compiler."""
    if result.outcome == Outcome.SKIPPED:
        return result.stage == Stage.RUN  # It was compiled, and we could not feed it.
    return is_tested(result) and result.outcome != Outcome.INVALID


def works(result: Result) -> bool:
    """Tell whether `result`'s job got to its end, at least sometimes, with no wrong answer."""
    return result.outcome in WORKING or is_intermittent(result)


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
    if old.cause == new.cause == Cause.MAY_LACK_PACKAGE or (lacks_pass(old) and lacks_pass(new)):
        return new, f"It cannot run on either build. {new.message}"
    if had_less_room(new, old):
        return new, "Its limit was lower than on the old build. Run both with the same limits."
    if why := lost_check(old, new):
        return new, why
    if why := gpu_code.why_the_fault_may_be_old(old, new):
        return new, why
    if not _rate_is_in_doubt(old, new):
        return None
    tallies = (
        f"It fails in {failed_attempts(new)} of {new.attempts} attempts, "
        f"and in {failed_attempts(old)} of {old.attempts} on the old build."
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
    if new.outcome not in WORKING:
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
    if not are_tested(old, new) or had_less_room(new, old):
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
    if _lacks_pass_or_test(old):
        if failure.kind == old.outcome == Outcome.SKIPPED:
            return None
        if not failure.is_shortfall and failure.kind != TYPE_CHECK:
            return "changed" if _lacks_pass_or_test(failure.result) else "regression"
    if in_old is Presence.SOMETIMES:
        return "regression" if fails_more_often(failure.result, old) else None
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
        if failure.kind == Outcome.UNSUPPORTED and old_stop and old_stop.kind in GRAVE:
            return "changed"  # An honest refusal has replaced a crash or a wrong answer.
        return "regression"
    is_worse = old_stop is not None and is_graver(failure, old_stop)
    if in_old is Presence.ALIKE:
        return "regression" if is_worse else "changed"
    if failure.is_shortfall:
        return None
    # It may be older than the old build. But a wrong answer or a crash is never let through.
    if failure.kind in GRAVE and is_worse and not had_less_room(old, failure.result):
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
        return failure.kind in GRAVE or other.kind != Outcome.SKIPPED
    return _HARM.get(failure.kind, _USUAL_HARM) > _HARM.get(other.kind, _USUAL_HARM)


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
    if _lacks_pass_or_test(failure.result) and direction_of(later, failure.result) == "regression":
        return False
    if is_same(later, failure):
        return True
    return order_of(later, failure) is Order.SAME and not is_graver(later, failure)


def _lacks_pass_or_test(result: Result) -> bool:
    """Tell whether `result`'s build lacks a pass of the pipeline, or lacks or skips the test."""
    if result.outcome == Outcome.SKIPPED:
        return result.cause in (Cause.NO_SUCH_TEST, Cause.SKIPPED_TEST)
    return lacks_pass(result)


def lacks_pass(result: Result) -> bool:
    """Tell whether `result`'s build lacks a pass of the pipeline, or the module that holds it."""
    is_before_passes = result.stage == Stage.TRANSFORM and result.pass_name is None
    return is_before_passes and result.cause in NO_SUCH_PASS


def _rate_is_in_doubt(old: Result, new: Result) -> bool:
    """Tell whether `new` seems to fail more often than `old`, though that may still be chance."""
    has_enough = min(old.attempts, new.attempts) >= ENOUGH_ATTEMPTS
    if is_intermittent(new) and old.outcome == Outcome.PASS:
        is_stray_failure = has_enough and failed_attempts(new) == 1
        return not is_stray_failure and not fails_more_often(new, old)
    stop = stop_of(new)
    if is_intermittent(old) and stop and presence(stop, old) is Presence.SOMETIMES:
        return not has_enough and not fails_more_often(new, old)
    return False
