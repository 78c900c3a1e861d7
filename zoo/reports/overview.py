"""The state of each line's newest build, and all that is or was wrong, the worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from zoowatch.zoo.analysis.gravity import gravity, is_grave
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.grouping import standing_failures
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.rules import is_tested
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.timings import KINDS
from zoowatch.zoo.reports.latest import why_no_verdict
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.runs import Run

RECENT_SWEEPS = 3


class Health(IntEnum):
    """The worst comes first. Only the last is green."""

    REGRESSIONS = 0
    NO_VERDICT = 1
    NOT_COMPARED = 2
    FLAWED = 3  # Nothing has got worse unexcused, but nothing passes, or something grave stands.
    CLEAN = 4


class _Urgency(IntEnum):
    """Wrong answers and crashes outrank an open slowdown while people still use such a build."""

    OPEN = 0
    GRAVE = 1
    SLOWDOWN = 2
    MILD = 3
    PAST = 4


@dataclass(frozen=True)
class LineState:
    line: Line
    health: Health
    doubt: str | None  # why there is no verdict
    outcomes: Counter[Outcome]  # of the newest build's jobs
    warnings: int  # of those that pass, how many failed a type check
    open: list[Regression]
    excused: list[Regression]
    standing: list[Regression]  # failures of the newest build that were not seen to begin


def state_of(
    history: History, line: Line, regressions: Sequence[Regression], last_run: Run | None
) -> LineState:
    head = line.builds[-1]
    results = latest(queries.results_of(history.store, [head], history.scope))
    results = [result for result in results if not result.removed or is_tested(result)]
    outcomes = Counter(result.outcome for result in results)
    unexcused, excused = [], []
    for regression in regressions:
        if not any(member.line is line and member.is_open for member in regression.members):
            continue
        if regression.excuse:
            excused.append(regression)
        else:
            unexcused.append(regression)

    doubt = None if unexcused else why_no_verdict(history, line)
    has_gaps = head.problem or not results or not all(map(is_tested, results))
    if unexcused:
        health = Health.REGRESSIONS
    elif doubt and has_gaps:
        health = Health.NO_VERDICT
    elif not trends.any_pair(history.store, line.builds, history.scope):
        health = Health.NOT_COMPARED
        doubt = None
    elif doubt or (last_run and last_run.state != "complete"):
        health = Health.NO_VERDICT
        doubt = doubt or "the last run is not complete"
    elif excused or not outcomes[Outcome.PASS] or any(map(is_grave, outcomes)):
        health = Health.FLAWED
    else:
        health = Health.CLEAN
    return LineState(
        line=line,
        health=health,
        doubt=doubt,
        outcomes=outcomes,
        warnings=sum(result.outcome == Outcome.PASS and bool(result.faults) for result in results),
        open=unexcused,
        excused=excused,
        standing=_standing(line, results, unexcused + excused),
    )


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


def worst_first(regressions: Sequence[Regression], states: Sequence[LineState]) -> list[Regression]:
    """List `regressions` with the lines' standing failures, by urgency and then by gravity."""
    standing: list[Regression] = []
    for state in states:
        standing += state.standing
    standing.sort(key=lambda failure: -len(failure.members))
    return sorted([*regressions, *standing], key=lambda item: (_urgency(item), -gravity(item.kind)))


def _urgency(regression: Regression) -> _Urgency:
    if regression.is_open and regression.onset:
        if regression.excuse:
            return _Urgency.MILD
        return _Urgency.SLOWDOWN if regression.kind in KINDS else _Urgency.OPEN
    if not regression.is_open and not _was_fixed_recently(regression):
        return _Urgency.PAST
    return _Urgency.GRAVE if is_grave(regression.kind) else _Urgency.MILD


def _was_fixed_recently(regression: Regression) -> bool:
    for member in regression.members:
        oldest_recent_sweep = member.line.sweeps[-RECENT_SWEEPS:][0]
        if member.fix and member.line.places[member.fix.after.label] > oldest_recent_sweep:
            return True
    return False
