"""The state of each line's newest build, and all that is or was wrong, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from zoowatch.zoo.analysis.gravity import gravity, is_grave
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.verdicts.operators import split_by_operator
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.rules import is_tested
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.history import History
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import KINDS
from zoowatch.zoo.reports.latest import why_no_verdict
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.runs import Run

RECENT_SWEEPS = 3


class Health(IntEnum):
    """The worst first. Only the last is green."""

    REGRESSIONS = 0
    NO_VERDICT = 1
    NOT_COMPARED = 2
    FLAWED = 3  # Nothing has got worse unexcused, but nothing passes, or something grave stands.
    CLEAN = 4


@dataclass(frozen=True, eq=False)
class StandingFailure:
    """Jobs with one signature that fail on a line's newest build, and are no regression."""

    line: Line
    results: list[Result]
    operators: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.results[0].outcome

    @property
    def models(self) -> list[str]:
        return sorted({result.model for result in self.results})


@dataclass(frozen=True)
class LineState:
    line: Line
    health: Health
    doubt: str | None  # why there is no verdict
    outcomes: Counter[Outcome]  # of the newest build's jobs
    warnings: int  # of those that pass, how many failed a type check
    open: list[Regression]
    excused: list[Regression]
    standing: list[StandingFailure]


def state_of(
    history: History, line: Line, regressions: Sequence[Regression], last_run: Run | None
) -> LineState:
    head = line.builds[-1]
    results = latest(queries.results_of(history.store, [head], history.scope))
    results = [each for each in results if not each.removed or is_tested(each)]
    outcomes = Counter(each.outcome for each in results)
    own = [
        each
        for each in regressions
        if any(member.line is line and member.incident.is_open for member in each.members)
    ]
    unexcused = [each for each in own if not each.excuse]
    doubt = None if unexcused else why_no_verdict(history, line)
    has_gaps = head.problem or not all(map(is_tested, results)) or not results
    if unexcused:
        health = Health.REGRESSIONS
    elif not (doubt and has_gaps) and not trends.any_pair(
        history.store, line.builds, history.scope
    ):
        health, doubt = Health.NOT_COMPARED, None
    elif doubt or (last_run and last_run.state != "complete"):
        health, doubt = Health.NO_VERDICT, doubt or "the last run is not complete"
    elif own or not outcomes[Outcome.PASS] or any(map(is_grave, outcomes)):
        health = Health.FLAWED
    else:
        health = Health.CLEAN
    return LineState(
        line,
        health,
        doubt,
        outcomes,
        sum(each.outcome == Outcome.PASS and bool(each.faults) for each in results),
        unexcused,
        [each for each in own if each.excuse],
        _standing(line, results, own),
    )


def _standing(
    line: Line, results: Sequence[Result], regressions: Sequence[Regression]
) -> list[StandingFailure]:
    told = {
        (member.incident.case, key.partition(" ")[0])
        for each in regressions
        for member in each.members
        if member.incident.is_open
        for key in member.incident.keys
    }
    groups = defaultdict(list)
    for result in results:
        is_failure = result.outcome not in (Outcome.PASS, Outcome.UNTESTED) and not result.removed
        if is_failure and (result.case, result.outcome) not in told:
            groups[signature_of(result)].append(result)
    return [
        StandingFailure(line, part, operators)
        for signature, alike in groups.items()
        for operators, part in split_by_operator(signature, alike, lambda each: each).items()
    ]


def worst_first(
    regressions: Sequence[Regression], states: Sequence[LineState]
) -> list[Regression | StandingFailure]:
    """By `_urgency`, and then by gravity. Equals keep their order."""
    standing = [each for state in states for each in state.standing]
    standing.sort(key=lambda each: -len(each.results))

    def key(each: Regression | StandingFailure) -> tuple[int, int]:
        kind = each.change.kind if isinstance(each, Regression) else each.kind
        return _urgency(each, kind), -gravity(kind)

    entries: list[Regression | StandingFailure] = [*regressions, *standing]
    return sorted(entries, key=key)


def _urgency(entry: Regression | StandingFailure, kind: str) -> int:
    """Wrong answers and crashes outrank an open slowdown while people still use such a build."""
    if isinstance(entry, StandingFailure):
        return 1 if is_grave(kind) else 3
    if entry.is_open:
        return 3 if entry.excuse else 2 if kind in KINDS else 0
    is_recent = any(
        each.fix and each.line.places[each.fix.after.label] > each.line.sweeps[-RECENT_SWEEPS:][0]
        for each in entry.members
    )
    return 4 if not is_recent else 1 if is_grave(kind) else 3
