"""The rules that decide what is a regression, a fix, clean, or without a verdict.

Every command and page asks this module; docs/results.md states the rules for users. They rest on
one question: is a given failure present in another result, absent from it, or masked there?
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Literal

from zoowatch.zoo.analysis.verdicts.failures import (
    COMPOSITES,
    COUNTED,
    FALLBACKS,
    PRECISION,
    TYPE_CHECK,
    Failure,
    Order,
    attempt_failure,
    counts_in,
    failures_in,
    is_imprecise,
    is_intermittent,
    order_of,
    stop_of,
    wrong_passes,
)
from zoowatch.zoo.analysis.verdicts.signatures import Signature, gist, short_name
from zoowatch.zoo.analysis.verdicts.telling_lines import (
    after_first_line,
    line_on_wrong_pass,
    lines_on_the_cause,
)
from zoowatch.zoo.records.outcomes import DEATHS, STAGES, Outcome
from zoowatch.zoo.records.results import OUTPUTS, Result
from zoowatch.zoo.records.timings import Timing
from zoowatch_probe.facts import Cause, Compared, Stage

Direction = Literal["regression", "fix", "changed"]
Verdict = Literal["regressions", "clean", "none"]

# A job that passes only sometimes gets so many attempts on both builds; the second only if need be.
ENOUGH_ATTEMPTS, MOST_ATTEMPTS = 10, 20
JUMP = 10  # An error beyond rounding is new, or gone, where it is so many times larger or smaller.
_BY_CHANCE = 0.025  # Five failures in 20 attempts against none in 20 just reach this.

# Only for two failures of which neither comes sooner. The rest lie between these, at 1.
_HARM: dict[str, int] = {Outcome.UNSUPPORTED: 0, Outcome.CRASH: 2, Outcome.MISMATCH: 3}
_GRAVE = (Outcome.CRASH, Outcome.MISMATCH)
# At `transform`, and outside any pass, these mean that the build lacks a pass of the pipeline.
NO_SUCH_PASS = (Cause.NO_SUCH_PASS, Cause.NO_SUCH_MODULE)
_COUNTS = {
    COMPOSITES: (Stage.TRANSFORM, "matches of the pattern"),
    FALLBACKS: (Stage.CODEGEN, "fallbacks to eager for"),
}
_AT_A_LIMIT = {Outcome.TIMEOUT: "timeout", Outcome.OOM: "memory"}


class Presence(Enum):
    PRESENT = "present"
    ABSENT = "absent"  # The job got past the place, so it would have shown.
    ALIKE = "alike"  # It fails at the same place, in another way.
    SOMETIMES = "sometimes"
    MASKED = "masked"


class Seen(Enum):
    """Which side of a change a revision is on. For a fix, BEFORE is the side that fails."""

    BEFORE = "before"
    AFTER = "after"
    MASKED = "masked"  # something else went wrong, so it could be either
    FLAKY = "flaky"


@dataclass(frozen=True)
class Change:
    """`signature`, `pass_name` and `message` are of the failure that came, went or changed."""

    direction: Direction
    signature: Signature
    pass_name: str | None
    message: str
    old: Result
    new: Result
    timing: Timing | None = None  # for a change in time or memory
    checker: str | None = None  # for a failed type check

    @classmethod
    def of(cls, direction: Direction, failure: Failure, other: Result) -> "Change":
        """`other` is the result that lacks the failure."""
        old, new = (failure.result, other) if direction == "fix" else (other, failure.result)
        about = failure.signature, failure.pass_name, failure.message
        return cls(direction, *about, old, new, checker=failure.checker)

    @property
    def kind(self) -> str:
        return self.signature.outcome

    @property
    def better(self) -> Result:
        return self.new if self.direction == "fix" else self.old

    @property
    def failure(self) -> Failure:
        worse = self.old if self.direction == "fix" else self.new
        return Failure(self.signature, self.pass_name, self.message, worse, self.checker)

    @property
    def telling_lines(self) -> list[str]:
        """The first line of the message, and lines that say whose fault the failure is."""
        result = self.failure.result
        lines = []
        if self.checker == OUTPUTS and self.pass_name:
            lines = [line_on_wrong_pass(self.pass_name)]
        elif self.kind == result.outcome or self.kind in (result.failed_as or ()):
            lines = lines_on_the_cause(result)
        return after_first_line(self.message, lines)

    @property
    def is_uncovered(self) -> bool:
        """Whether the old result failed sooner, so that this fault may be older than it seems."""
        is_told = self.direction == "regression" and (self.kind in _GRAVE or _lacks_pass(self.old))
        return is_told and presence(self.failure, self.old) is Presence.MASKED


def verdict_of(regressions: int, gaps: int, checked: int) -> Verdict:
    """Green needs evidence: nothing worse, nothing left unjudged, and something checked."""
    if regressions:
        return "regressions"
    return "clean" if checked and not gaps else "none"


def is_tested(result: Result) -> bool:
    return result.outcome != Outcome.UNTESTED and not result.unreadable


def has_verdict(result: Result) -> bool:
    """Whether it says anything of the compiler."""
    if result.outcome == Outcome.SKIPPED:
        return result.stage == Stage.RUN  # It was compiled, and we could not feed it.
    return is_tested(result) and result.outcome != Outcome.INVALID


def is_sound(result: Result) -> bool:
    """Whether it shows no failure, so that no earlier result could make it a regression."""
    is_flawed = result.faults or result.fallbacks or is_imprecise(result)
    return result.outcome in (Outcome.PASS, Outcome.INVALID) and not is_flawed


def ran_unchecked(result: Result) -> bool:
    """Whether a job that passes was run, and none of its values was compared with anything."""
    return result.goal == Stage.RUN or result.compared in (Compared.SHAPES, Compared.NOTHING)


def is_evidence(old: Result, new: Result) -> bool:
    """A job that stops at the same stage on both builds, with one outcome, has checked nothing."""
    if gap_in(old, new):
        return False
    stops = [stop_of(each) for each in (old, new) if has_verdict(each)]
    if any(stop is None or stop.kind == Outcome.SKIPPED for stop in stops):
        return True
    return len({(stop.kind, stop.stage) for stop in stops if stop}) > 1


def gap_in(old: Result, new: Result) -> tuple[Result, str] | None:
    """The result that leaves this pair without a verdict, and why."""
    for result in (new, old):
        if not is_tested(result):
            return result, result.message or "It is untested."
    if new.outcome == Outcome.INVALID and has_verdict(old) and old.outcome not in DEATHS:
        return new, f"The model was valid on the old build. {new.message}"
    if _had_less_room(new, old):
        return new, "Its limit was lower than on the old build. Run both with the same limits."
    if _rate_is_in_doubt(old, new):
        tallies = [f"{_failed(each)} of {each.attempts}" for each in (new, old)]
        text = f"It fails in {tallies[0]} attempts, and in {tallies[1]} on the old build."
        advice = "That may be chance. Given both builds, `zoowatch run` repeats the job to decide."
        if not attempts_wanted(old, new):
            advice = "That difference is too small to tell a regression from chance."
        return new, f"{text} {advice}"
    return None


def attempts_wanted(old: Result, new: Result) -> int:
    """How many each of the two should have in all, where more could tell chance from a change."""
    had = min(old.attempts, new.attempts)
    if not _rate_is_in_doubt(old, new) or had >= MOST_ATTEMPTS:
        return 0
    return ENOUGH_ATTEMPTS if had < ENOUGH_ATTEMPTS else MOST_ATTEMPTS


def changes_between(old: Result, new: Result) -> list[Change]:
    if not is_tested(old) or not is_tested(new) or _had_less_room(new, old):
        return []
    changes = []
    for failure in failures_in(new):
        if direction := direction_of(failure, old):
            changes.append(Change.of(direction, failure, old))
    for failure in [] if _lacks_pass(old) and changes else failures_in(old):
        if presence(failure, new) is Presence.ABSENT:
            changes.append(Change.of("fix", failure, new))
    return changes + [each for kind in COUNTED for each in count_changes(old, new, kind)]


def direction_of(failure: Failure, old: Result) -> Direction | None:
    """What a failure of the new build is, against the old build's result."""
    seen, before = presence(failure, old), stop_of(old)
    if seen is Presence.PRESENT:
        return None
    if failure.kind == PRECISION:
        # An older zoowatch did not measure it.
        is_unknown = old.outcome == Outcome.PASS and old.drift is None and not ran_unchecked(old)
        return "regression" if seen is Presence.ABSENT else "changed" if is_unknown else None
    if _lacks_pass(old) and failure.kind == old.outcome == Outcome.SKIPPED:
        return None
    if _lacks_pass(old) and not failure.is_shortfall and failure.kind != TYPE_CHECK:
        return "changed" if _lacks_pass(failure.result) else "regression"
    if seen is Presence.SOMETIMES:
        return "regression" if _fails_more_often(failure.result, old) else None
    if failure.kind in (TYPE_CHECK, Outcome.FLAKY):
        return "regression" if seen is Presence.ABSENT else None
    if seen is Presence.ABSENT:
        is_honest = failure.kind == Outcome.UNSUPPORTED and before and before.kind in _GRAVE
        return "changed" if is_honest else "regression"
    if seen is Presence.ALIKE:
        return "regression" if before and is_graver(failure, before) else "changed"
    if failure.is_shortfall:
        return None
    # It may be older than the old build. But a wrong answer or a crash is never let through.
    is_grave = failure.kind in _GRAVE and before and is_graver(failure, before)
    return "regression" if is_grave and not _had_less_room(old, failure.result) else "changed"


def is_graver(failure: Failure, other: Failure) -> bool:
    if Outcome.DEGRADED in (failure.kind, other.kind):
        return False
    if Outcome.SKIPPED in (failure.kind, other.kind):  # To lose a verdict is worse than any.
        return failure.kind in _GRAVE or other.kind != Outcome.SKIPPED
    return _HARM.get(failure.kind, 1) > _HARM.get(other.kind, 1)


def presence(failure: Failure, result: Result) -> Presence:
    """Whether that job's failure is there in its result on another build."""
    if not is_tested(result) or _had_less_room(failure.result, result):
        return Presence.MASKED
    if result.outcome == Outcome.INVALID:  # The model's fault, but no reason to die.
        return Presence.ABSENT if failure.kind in DEATHS else Presence.MASKED
    if failure.kind == TYPE_CHECK:
        return _presence_of_fault(failure, result)
    if failure.kind == PRECISION:
        return _presence_of_error(failure, result)
    if failure.checker == OUTPUTS and failure.pass_name in wrong_passes(result):
        return Presence.SOMETIMES if is_intermittent(result) else Presence.PRESENT
    if failure.kind == Outcome.FLAKY:
        return _presence_of_flakiness(failure, result)
    if is_intermittent(result) and _is_same(failure, attempt_failure(result)):
        return Presence.SOMETIMES
    other = stop_of(result)
    if failure.kind == Outcome.DEGRADED:  # A job that stops does not tell of swallowed failures.
        if other and not other.is_shortfall:
            return Presence.MASKED
        other = attempt_failure(result) if result.outcome == Outcome.DEGRADED else other
    if other is None:
        return Presence.ABSENT
    if _is_same(failure, other):
        return Presence.PRESENT
    by_order = {Order.SOONER: Presence.MASKED, Order.SAME: Presence.ALIKE}
    return by_order.get(order_of(other, failure), Presence.ABSENT)


def sighting(change: Change, result: Result) -> Seen:
    """For a search. Only the very failure counts as bad: any other at its place masks it."""
    if is_intermittent(result):
        return Seen.FLAKY
    if change.kind in COUNTED:
        seen = _presence_of_count(change, result)
    else:
        seen = presence(change.failure, result)
    if seen is Presence.ALIKE and is_as_before(change, result):
        seen = Presence.ABSENT
    sides = [Seen.BEFORE, Seen.AFTER] if change.direction == "fix" else [Seen.AFTER, Seen.BEFORE]
    return {Presence.PRESENT: sides[0], Presence.ABSENT: sides[1]}.get(seen, Seen.MASKED)


def is_as_before(change: Change, result: Result) -> bool:
    """For a failure that replaced a milder one at its place: whether it is that mild again."""
    before, now = stop_of(change.better), stop_of(result)
    if before is None or now is None or order_of(before, change.failure) is not Order.SAME:
        return False
    return not is_graver(now, before)


def is_continued_by(failure: Failure, later: Failure) -> bool:
    """Whether a later build's failure is still that one: at its place, and no graver."""
    if PRECISION in (failure.kind, later.kind):
        is_far_worse = presence(later, failure.result) is Presence.ABSENT
        return failure.kind == later.kind and not is_far_worse
    if OUTPUTS in (failure.checker, later.checker):
        return failure.signature == later.signature
    if TYPE_CHECK in (failure.kind, later.kind):
        places = {(each.signature.pass_name, each.checker) for each in (failure, later)}
        is_alike = len(places) == 1 or failure.signature.gist == later.signature.gist
        return failure.kind == later.kind and is_alike
    if (failure.kind == Outcome.DEGRADED) != (later.kind == Outcome.DEGRADED):
        return False
    if _lacks_pass(failure.result) and direction_of(later, failure.result) == "regression":
        return False
    is_in_place = order_of(later, failure) is Order.SAME and not is_graver(later, failure)
    return _is_same(later, failure) or is_in_place


def count_changes(old: Result, new: Result, kind: str) -> list[Change]:
    before, after = counts_in(old, kind), counts_in(new, kind)
    if before is None or after is None:
        return []
    changes = []
    for name in sorted(before.keys() | after.keys()):
        had, has = before.get(name, 0), after.get(name, 0)
        if had != has:
            stage, what = _COUNTS[kind]
            text = f"{what} {name} went from {had} to {has}"
            signature = Signature(kind, stage, None, name)
            direction: Direction = "regression" if _is_worse(kind, has, had) else "fix"
            changes.append(Change(direction, signature, None, text, old, new))
    return changes


def _is_worse(kind: str, count: int, other: int) -> bool:
    return count < other if kind == COMPOSITES else count > other


def _presence_of_count(change: Change, result: Result) -> Presence:
    counts, name = counts_in(result, change.kind), change.signature.gist
    if counts is None or not is_tested(result):
        return Presence.MASKED
    had = (counts_in(change.better, change.kind) or {}).get(name, 0)
    return Presence.PRESENT if _is_worse(change.kind, counts.get(name, 0), had) else Presence.ABSENT


def _is_same(one: Failure, other: Failure) -> bool:
    # Where a job is when it reaches a limit is chance. So is whether a fault in memory
    # crashes it or spoils its outputs.
    if one.kind == other.kind and (one.kind in _AT_A_LIMIT or one.signature == other.signature):
        return True
    ways = [(one.kind, other.result.failed_as or []), (other.kind, one.result.failed_as or [])]
    return any(kind in _GRAVE and kind in several and len(several) > 1 for kind, several in ways)


def _presence_of_fault(failure: Failure, result: Result) -> Presence:
    name = failure.signature.pass_name
    for fault in result.faults:
        is_there = (short_name(fault["pass_name"]), fault["checker"]) == (name, failure.checker)
        if is_there or gist(fault["diagnostic"]) == failure.signature.gist:
            return Presence.PRESENT
    if failure.checker not in result.checkers or is_intermittent(result):
        return Presence.MASKED
    stop, own_stop = stop_of(result), stop_of(failure.result)
    own = (each for each in failure.result.faults if each["diagnostic"] == failure.message)
    stage = STAGES.index(next(own)["stage"] or failure.result.goal)
    if stop is None or stop.stage > stage:
        return Presence.ABSENT
    ran_that_pass = name in (result.passes_before or {}) or (own_stop and _is_same(stop, own_stop))
    return Presence.ABSENT if stop.stage == stage and ran_that_pass else Presence.MASKED


def _presence_of_error(failure: Failure, result: Result) -> Presence:
    """Between the two bounds it is neither, so that an error near either one does not flicker."""
    if result.drift is None or result.outcome not in (Outcome.PASS, Outcome.DEGRADED):
        return Presence.MASKED
    if result.drift * JUMP <= (failure.result.drift or 0):
        return Presence.ABSENT
    return Presence.PRESENT if is_imprecise(result) else Presence.MASKED


def _presence_of_flakiness(failure: Failure, result: Result) -> Presence:
    if is_intermittent(result):
        return Presence.PRESENT
    if result.outcome != Outcome.PASS:
        return Presence.MASKED
    # One pass may be luck.
    return Presence.ABSENT if _fails_more_often(failure.result, result) else Presence.MASKED


def _lacks_pass(result: Result) -> bool:
    """Whether the build lacks a pass of the pipeline, or a test, as it predates that."""
    if result.outcome == Outcome.SKIPPED:
        return result.cause == Cause.NO_SUCH_TEST
    is_before_passes = result.stage == Stage.TRANSFORM and result.pass_name is None
    return is_before_passes and result.cause in NO_SUCH_PASS


def _had_less_room(result: Result, other: Result) -> bool:
    """Whether it ended at a limit that the other did not have."""
    limit = _AT_A_LIMIT.get(result.outcome)
    if limit is None or other.outcome == result.outcome:
        return False
    ours, theirs = getattr(result, limit), getattr(other, limit)
    return bool(ours and theirs and ours < theirs)


def _failed(result: Result) -> int:
    return result.attempts - result.passed if result.outcome != Outcome.PASS else 0


def _fails_more_often(result: Result, other: Result) -> bool:
    """Tell whether `result` fails in a larger share of its attempts than `other`, beyond chance."""
    p_value = _p_value(_failed(result), result.attempts, _failed(other), other.attempts)
    # A tally that exactly reaches the threshold counts, whichever way the p-value is rounded.
    return round(p_value, 12) <= _BY_CHANCE


@cache  # A test takes a millisecond, and jobs share a few tallies.
def _p_value(failed: int, attempts: int, other_failed: int, other_attempts: int) -> float:
    """Return the chance of failures at least so uneven, by Fisher's exact test on one side."""
    from scipy.stats import fisher_exact  # It takes a second to import, and few commands need it.

    table = [[failed, attempts - failed], [other_failed, other_attempts - other_failed]]
    return float(fisher_exact(table, alternative="greater").pvalue)


def _rate_is_in_doubt(old: Result, new: Result) -> bool:
    """Whether it seems to fail more often, and the attempts so far may be chance."""
    enough = min(old.attempts, new.attempts) >= ENOUGH_ATTEMPTS
    if is_intermittent(new) and old.outcome == Outcome.PASS:
        return not _fails_more_often(new, old) and not (enough and _failed(new) == 1)
    stop = stop_of(new)
    if is_intermittent(old) and stop and presence(stop, old) is Presence.SOMETIMES:
        return not _fails_more_often(new, old) and not enough
    return False
