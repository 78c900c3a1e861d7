"""What is wrong in one result, and where in the job. presence.py seeks it on other builds."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum

from zoowatch.zoo.analysis.verdicts.signatures import (
    Signature,
    gist,
    short_name,
    signature_of,
    signature_of_wrong_pass,
)
from zoowatch.zoo.records.outcomes import STAGES, WORKING, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result
from zoowatch_probe.facts import Stage, Wrong

# The kinds of failure that are not outcomes.
TYPE_CHECK = "type-check"
SHAPES = "shapes"  # which only a comparison shows: see static_shapes.py
PRECISION = "precision"
MOVED = "moved"  # outputs with no reference, against those of the build before
COMPOSITES = "composites"
FALLBACKS = "fallbacks"
# These are counts by name. Fewer composites are worse, and so are more fallbacks.
COUNTED = (COMPOSITES, FALLBACKS)
JUMP = 10  # An error beyond rounding is new, or gone, where it is so many times larger or smaller.
_BEYOND_ANY_ROUNDING = 0.05  # as a relative error


class Order(Enum):
    SOONER = -1
    SAME = 0  # or not to be told apart
    LATER = 1


@dataclass(frozen=True, eq=False)
class Failure:
    """One thing that is wrong in `result`. A result may have several."""

    signature: Signature
    pass_name: str | None
    message: str
    result: Result
    checker: str | None = None  # for a failed type check, or a pass that was tried on its own

    @property
    def kind(self) -> str:
        return self.signature.outcome

    @property
    def stage(self) -> int:
        """The index in `STAGES` of the stage in which it comes."""
        if self.kind == Outcome.MISMATCH:  # A script compares while it runs, once all else is done.
            return STAGES.index(Stage.COMPARE)
        if self.signature.stage in STAGES:
            return STAGES.index(self.signature.stage)
        return 0

    @property
    def is_shortfall(self) -> bool:
        """Whether the job did all that it was set to, and that ends before the comparison."""
        return self.kind == Outcome.SKIPPED and self.result.outcome != Outcome.SKIPPED


def counts_in(result: Result, kind: str) -> dict[str, int] | None:
    """Return `result`'s counts of that `kind`, by name.

    They are None if the job did not get far enough to count, or its compiler has no such thing.
    """
    if kind == COMPOSITES:
        return result.composites
    return result.fallbacks


def is_intermittent(result: Result) -> bool:
    """Tell whether `result`'s job passes in some attempts, and not in others."""
    return result.outcome == Outcome.FLAKY and result.passed > 0


def is_imprecise(result: Result) -> bool:
    """Tell whether `result`'s outputs pass, and are further off than rounding explains."""
    return result.outcome in WORKING and (result.drift or 0) > 1


def is_far_wronger(failure: Failure, other: Failure) -> bool:
    """Tell whether both are wrong answers, and that of `failure` is far worse than `other`'s.

    The largest error shows one value that gets worse, and the mean shows more values that do.
    """
    if not _has_own_error(failure) or not _has_own_error(other):
        return False
    new, old = failure.result, other.result
    if new.wrong != Wrong.VALUES and (new.relative_error or 0) < _BEYOND_ANY_ROUNDING:
        return False  # Its dtype is wrong, say, and its values are only rounded.
    if (new.max_error, new.relative_error) == (None, None) and old.relative_error is not None:
        return _has_jumped(1.0, old.relative_error)  # Values that vary by chance are wholly wrong.
    if _has_jumped(_largest_error(new), _largest_error(old)):
        return True
    if new.relative_error is None or old.relative_error is None:
        return False
    return _has_jumped(new.relative_error, old.relative_error)


def _has_own_error(failure: Failure) -> bool:
    """Tell whether `failure` is a wrong answer whose numbers its result has measured."""
    result = failure.result
    is_own = failure.kind == result.outcome == Outcome.MISMATCH and failure.checker is None
    return is_own and (result.wrong == Wrong.VALUES or result.relative_error is not None)


def _largest_error(result: Result) -> float:
    # NaN has no size, and neither have values that differ from call to call.
    return math.inf if result.max_error is None else result.max_error


def _has_jumped(error: float, earlier: float) -> bool:
    return error > earlier and error >= JUMP * earlier


def wrong_passes(result: Result) -> list[str | None]:
    """Return the passes of `result` that were tried on their own, and changed the outputs."""
    return [fault["pass_name"] for fault in result.faults if fault["checker"] == OUTPUTS]


def failures_in(result: Result) -> list[Failure]:
    """Return the failures of `result`, but for the `COUNTED` kinds, which need a comparison."""
    if is_intermittent(result):
        return [_flakiness(result)]
    failures = []
    stop = stop_of(result)
    if stop:
        failures.append(stop)
    if result.outcome == Outcome.DEGRADED:
        failures.append(attempt_failure(result))
    if is_imprecise(result):
        failures.append(_imprecision(result))
    for fault in result.faults:
        pass_name = fault["pass_name"]
        diagnostic = fault["diagnostic"]
        if fault["checker"] == OUTPUTS:
            signature = signature_of_wrong_pass(pass_name or "")
        elif stop and stop.kind == Outcome.ILL_TYPED and stop.pass_name == pass_name:
            continue  # This fault is what stopped the job.
        else:
            signature = Signature(TYPE_CHECK, None, short_name(pass_name), gist(diagnostic))
        failures.append(Failure(signature, pass_name, diagnostic, result, fault["checker"]))
    return failures


def _flakiness(result: Result) -> Failure:
    gravest = attempt_failure(result)
    signature = gravest.signature._replace(outcome=Outcome.FLAKY)
    tally = f"It fails in {result.attempts - result.passed} of {result.attempts} attempts."
    return Failure(signature, gravest.pass_name, f"{tally} {gravest.message}", result)


def _imprecision(result: Result) -> Failure:
    message = f"The outputs pass, but their error is {result.drift:,.1f}× what rounding explains."
    return Failure(Signature(PRECISION, Stage.COMPARE, None, ""), None, message, result)


def stop_of(result: Result) -> Failure | None:
    """Return what kept `result` from showing right outputs. That hides all that would follow."""
    if result.outcome in (Outcome.INVALID, Outcome.UNTESTED):
        return None
    if result.outcome == Outcome.MISMATCH and wrong_passes(result):
        return None  # Its own outputs were right, and none of those passes hides another.
    if result.outcome not in WORKING and not is_intermittent(result):
        return attempt_failure(result)
    if result.goal == Stage.COMPARE:
        return None
    return _shortfall(result)


def _shortfall(result: Result) -> Failure:
    """Return the failure of a `result` that reached its goal, where that is not the comparison."""
    first_left_out = STAGES[STAGES.index(result.goal) + 1]
    message = f"It is not taken beyond {result.goal}."
    if result.outcome == Outcome.PASS and result.message:
        message = result.message
    return Failure(Signature(Outcome.SKIPPED, first_left_out, None, ""), None, message, result)


def attempt_failure(result: Result) -> Failure:
    """Return the failure of the attempt that stands for `result`: of several, the gravest."""
    gravest = result
    if result.failed_as:
        outcome = Outcome(result.failed_as[0])
        gravest = replace(result, outcome=outcome, message=result.attempt_message)
    return Failure(signature_of(gravest), gravest.pass_name, gravest.message or "", result)


def order_of(one: Failure, other: Failure) -> Order:
    """Tell where `one` comes in its job, against `other` in the same job on another build."""
    if one.stage < other.stage:
        return Order.SOONER
    if one.stage > other.stage:
        return Order.LATER
    if one.result.passes_before is None or other.result.passes_before is None:
        return Order.SAME
    if one.signature.pass_name == other.signature.pass_name:
        return Order.SAME

    before_one = Counter(one.result.passes_before)
    before_other = Counter(other.result.passes_before)
    only_before_one = before_one - before_other
    only_before_other = before_other - before_one
    is_later = other.signature.pass_name in only_before_one
    is_sooner = one.signature.pass_name in only_before_other
    # Where neither job ran the other's pass, one of the two passes is new or gone. But if they
    # also have the same gist, the pass was only renamed.
    if not is_later and not is_sooner and one.signature.gist != other.signature.gist:
        is_later = bool(only_before_one)
        is_sooner = bool(only_before_other)
    if is_later == is_sooner:
        return Order.SAME
    return Order.LATER if is_later else Order.SOONER
