"""The state of each line's newest build, and all that is or was wrong on the lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from zoowatch.zoo.analysis.gravity import gravity, is_grave
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.grouping import standing_failures
from zoowatch.zoo.analysis.regressions.listing import by_cause
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.verdicts.rules import is_tested
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.history.remembering import remembered
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.specs import abbreviate, plain_name
from zoowatch.zoo.reports.latest import latest_comparison, latest_round
from zoowatch.zoo.store import trends


class Health(IntEnum):
    """The worst comes first. Only the last is green."""

    REGRESSIONS = 0
    NO_VERDICT = 1
    NOT_COMPARED = 2
    FLAWED = 3  # Nothing has got worse unexcused, but nothing passes, or something grave stands.
    CLEAN = 4


@dataclass(frozen=True)
class LineState:
    line: Line
    health: Health
    doubt: str | None  # why the newest build may have more regressions than are known
    outcomes: Counter[Outcome]  # on the newest build, where a job that it lacks is untested
    lacking: set[Case]  # those jobs
    warnings: int  # of those that pass, how many failed a type check
    open: list[Regression]
    excused: list[Regression]
    standing: list[Regression]  # failures that were not seen to begin, and not to end


@dataclass(frozen=True)
class Entries:
    """Each entry is one failure, or all the effects of one confirmed change."""

    broken: list[list[Regression]]  # Some job of each has passed, and now does not.
    never_worked: list[list[Regression]]
    ended: list[list[Regression]]  # or are on a line that is no longer followed


@remembered(8)  # Several pages ask, and a history never changes.
def state_of(history: History, line: Line) -> LineState:
    """Judge the newest build of `line` by the comparison that `report` prints."""
    comparison = latest_comparison(history, line)
    on_head = {
        result.case: result for result in comparison.results if history.scope.includes(result)
    }
    current = _last_results(comparison)
    outcomes = Counter(result.outcome for result in on_head.values())
    if lacking := current.keys() - on_head.keys():
        outcomes[Outcome.UNTESTED] += len(lacking)

    unexcused, excused = [], []
    for regression in history.regressions(_with_its_peers(history, line)):
        if not any(member.line is line and member.is_open for member in regression.members):
            continue
        if regression.excuse:
            excused.append(regression)
        else:
            unexcused.append(regression)

    doubt = _gap(history, line, comparison)
    is_compared = any(old is not new and is_tested(old) for old, new in comparison.diff.pairs)
    if any(regression.is_new for regression in unexcused) or (unexcused and not doubt):
        health = Health.REGRESSIONS
    elif doubt:
        health = Health.NO_VERDICT
    elif not is_compared and not trends.any_pair(history.store, line.builds, history.scope):
        health = Health.NOT_COMPARED
    elif doubt := _other_doubt(history, line, comparison):
        health = Health.NO_VERDICT
    elif excused or not outcomes[Outcome.PASS] or any(map(is_grave, outcomes)):
        health = Health.FLAWED
    else:
        health = Health.CLEAN
    return LineState(
        line=line,
        health=health,
        doubt=doubt,
        outcomes=outcomes,
        lacking=lacking,
        warnings=sum(job.outcome == Outcome.PASS and bool(job.faults) for job in on_head.values()),
        open=unexcused,
        excused=excused,
        standing=_standing(line, list(current.values()), unexcused + excused),
    )


def standing_failure(history: History, line: Line, failure_id: str) -> Regression | None:
    """Return the standing failure of `line` that has that id, if it still stands."""
    for failure in state_of(history, line).standing:
        if failure.id == failure_id:
            return failure
    return None


def _with_its_peers(history: History, line: Line) -> list[Line]:
    """List the lines that may have later news of a regression on `line`."""
    return [other for other in history.lines if other is line or not other.is_branch]


def _last_results(comparison: Comparison) -> dict[Case, Result]:
    """Map each job in scope to its result on the new build, or if that has none, its last one."""
    diff = comparison.diff
    results = {result.case: result for result in diff.unpaired}
    results |= {result.case: result for result in comparison.results}
    for old, new in diff.pairs:
        if new.outcome == Outcome.UNTESTED:
            results[new.case] = old
    in_scope = comparison.history.scope.includes
    return {case: result for case, result in results.items() if in_scope(result)}


def _gap(history: History, line: Line, comparison: Comparison) -> str | None:
    """Say what the newest build of `line` has left untested, if anything."""
    head, diff = comparison.new, comparison.diff
    if head.problem:
        return f"{abbreviate(head.label)} {head.problem_in_short}"
    round_ = latest_round(history, line)
    if round_ and not round_.state:
        return "the last round has not ended"
    if diff.untested or diff.native_gap:
        return diff.why_no_verdict
    return None


def _other_doubt(history: History, line: Line, comparison: Comparison) -> str | None:
    if why := comparison.diff.why_no_verdict:
        return why
    run = history.last_run
    if run is None or run.state == "complete":
        return None
    # A round counts its own gaps. Its searches may have met other commits that do not build.
    if run.state == "incomplete" and latest_round(history, line):
        return None
    return "the last run is not complete"


def _standing(
    line: Line, results: Sequence[Result], regressions: Sequence[Regression]
) -> list[Regression]:
    """Group the failures among `results` that none of the open `regressions` tells of."""
    told: set[tuple[Case, str]] = set()
    for regression in regressions:
        for member in regression.members:
            if member.is_open:
                told.update((member.case, key.kind) for key in member.incident.keys)
    failures = []
    for result in results:
        is_failure = result.outcome not in (Outcome.PASS, Outcome.UNTESTED) and not result.removed
        if is_failure and (result.case, result.outcome) not in told:
            failures.append(result)
    return standing_failures(failures, line)


def entries_of(
    history: History, regressions: Sequence[Regression], states: Sequence[LineState]
) -> Entries:
    """Sort `regressions` and the lines' standing failures into entries, the gravest first.

    An entry goes where its most urgent effect belongs.
    """
    failures = list(regressions)
    for state in states:
        failures += sorted(state.standing, key=lambda failure: -len(failure.members))
    followed = {state.line for state in states}
    has_passed: dict[str, set[Case]] = {}
    for compiler in {plain_name(line.compiler) for line in followed}:
        builds = [b for b in history.builds.values() if plain_name(b.compiler) == compiler]
        has_passed[compiler] = trends.cases_that_passed(history.store, builds, history.scope)

    def is_live(failure: Regression) -> bool:
        return any(member.is_open and member.line in followed for member in failure.members)

    def has_worked(failure: Regression) -> bool:
        failing = [member for member in failure.members if member.is_open]
        if failure.onset and not all(member.had_failed for member in failing):
            return True
        passed = has_passed[plain_name(failure.line.compiler)]
        return any(member.case in passed for member in failing)

    def rank(failure: Regression) -> tuple[bool, bool, bool, bool, int, bool]:
        is_open = is_live(failure)
        return (
            not is_open,
            is_open and not has_worked(failure),
            failure.onset is None,
            bool(failure.excuse),
            -gravity(failure.kind),
            not failure.is_new,
        )

    entries = Entries([], [], [])
    for effects in by_cause(sorted(failures, key=rank)):
        if not is_live(effects[0]):
            entries.ended.append(effects)
        elif has_worked(effects[0]):
            entries.broken.append(effects)
        else:
            entries.never_worked.append(effects)
    return entries
