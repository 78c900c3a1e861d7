"""What is wrong in one result, and where in the job. verdicts.py compares these across builds."""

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
from zoowatch.zoo.records.outcomes import STAGES, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result

TYPE_CHECK, COMPOSITES, PRECISION = "type-check", "composites", "precision"
FALLBACKS = "fallbacks"
# Kinds of regression that are counts by name: fewer composites are worse, and more fallbacks.
COUNTED = (COMPOSITES, FALLBACKS)


class Order(Enum):
    SOONER = -1
    SAME = 0  # or not to be told apart
    LATER = 1


@dataclass(frozen=True, eq=False)
class Failure:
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
        if self.kind == Outcome.MISMATCH:  # A script compares while it runs, once all else is done.
            return len(STAGES) - 1
        return STAGES.index(self.signature.stage) if self.signature.stage in STAGES else 0

    @property
    def is_shortfall(self) -> bool:
        """Whether the job did all that it was set to, and that ends before the comparison."""
        return self.kind == Outcome.SKIPPED and self.result.outcome != Outcome.SKIPPED


def counts_in(result: Result, kind: str) -> dict[str, int] | None:
    """None if the job did not get far enough to count them, or its compiler has no such thing."""
    return result.composites if kind == COMPOSITES else result.fallbacks


def is_intermittent(result: Result) -> bool:
    """Whether it passes in some attempts, and not in others."""
    return result.outcome == Outcome.FLAKY and result.passed > 0


def wrong_passes(result: Result) -> list[str | None]:
    """Those that were tried on their own, and changed the outputs."""
    return [fault["pass_name"] for fault in result.faults if fault["checker"] == OUTPUTS]


def failures_in(result: Result) -> list[Failure]:
    """All of them, but for those that are `COUNTED`, which only a comparison shows."""
    if is_intermittent(result):
        usual = attempt_failure(result)
        signature = usual.signature._replace(outcome=Outcome.FLAKY)
        text = f"It fails in {result.attempts - result.passed} of {result.attempts} attempts."
        return [Failure(signature, usual.pass_name, f"{text} {usual.message}", result)]
    found = [attempt_failure(result)] if result.outcome == Outcome.DEGRADED else []
    if is_imprecise(result):
        text = f"The outputs pass, but their error is {result.drift:,.1f}× what rounding explains."
        found.append(Failure(Signature(PRECISION, "compare", None, ""), None, text, result))
    stop = stop_of(result)
    reported = stop.pass_name if stop and stop.kind == Outcome.ILL_TYPED else False
    for fault in result.faults:
        name, text = fault["pass_name"], fault["diagnostic"]
        if fault["checker"] == OUTPUTS:
            found.append(Failure(signature_of_wrong_pass(name or ""), name, text, result, OUTPUTS))
        elif name != reported:
            signature = Signature(TYPE_CHECK, None, short_name(name), gist(text))
            found.append(Failure(signature, name, text, result, fault["checker"]))
    return [stop, *found] if stop else found


def is_imprecise(result: Result) -> bool:
    """Whether its outputs pass, and are further off than rounding explains."""
    return result.outcome in (Outcome.PASS, Outcome.DEGRADED) and (result.drift or 0) > 1


def stop_of(result: Result) -> Failure | None:
    """What kept the job from showing right outputs. It hides all that would have come later."""
    if result.outcome in (Outcome.INVALID, Outcome.UNTESTED):
        return None
    if result.outcome == Outcome.MISMATCH and wrong_passes(result):
        return None  # Its own outputs were right, and none of those passes hides another.
    if result.outcome not in (Outcome.PASS, Outcome.DEGRADED) and not is_intermittent(result):
        return attempt_failure(result)
    if result.goal not in STAGES[:-1]:
        return None
    stage = STAGES[STAGES.index(result.goal) + 1]
    said = result.message if result.outcome == Outcome.PASS else None
    signature = Signature(Outcome.SKIPPED, stage, None, "")
    return Failure(signature, None, said or f"It is not taken beyond {result.goal}.", result)


def attempt_failure(result: Result) -> Failure:
    """The failure of the attempt that stands for the job: of several, the gravest."""
    shown = result
    if result.failed_as:
        outcome = Outcome(result.failed_as[0])
        shown = replace(result, outcome=outcome, message=result.attempt_message)
    return Failure(signature_of(shown), shown.pass_name, shown.message or "", result)


def order_of(one: Failure, other: Failure) -> Order:
    """Where `one` comes in its job, against `other` in the same job on another build."""
    if one.stage != other.stage:
        return Order.SOONER if one.stage < other.stage else Order.LATER
    ours, theirs = one.result.passes_before, other.result.passes_before
    our_pass, their_pass = one.signature.pass_name, other.signature.pass_name
    if ours is None or theirs is None or our_pass == their_pass:
        return Order.SAME
    only_ours, only_theirs = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    is_past, is_behind = their_pass in only_ours, our_pass in only_theirs
    # One of the two passes is new or gone; or, with the same message, it was only renamed.
    if not is_past and not is_behind and one.signature.gist != other.signature.gist:
        is_past, is_behind = bool(only_ours), bool(only_theirs)
    if is_past == is_behind:
        return Order.SAME
    return Order.LATER if is_past else Order.SOONER
