"""Each job's outcomes on some builds, with its changes. No rule here says what a change is.

Between two builds, the changes are those of `diff`. Along a line, they are the history's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.regression import Member
from zoowatch.zoo.analysis.verdicts.changes import Direction
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.store.grids import outcome_matrix
from zoowatch.zoo.store.rows import Scope

_BADNESS = {"fix": 0, "changed": 1, "regression": 2}


class Turn(NamedTuple):
    """A change of one job, on the build at `place`."""

    place: int
    direction: Direction
    kind: str


@dataclass(slots=True)
class MatrixRow:
    case: Case
    outcomes: dict[int, str]  # by place, where the job was planned
    warned: list[int]  # the places where it passes with a failed type check
    turns: list[Turn] = field(default_factory=list)
    # By place, the gravest kind of failure that the job has there, although it passes.
    flaws: dict[int, str] = field(default_factory=dict)

    @property
    def last_turn(self) -> Turn | None:
        """Its latest change. Of several on one build, that is the worst."""

        def rank(turn: Turn) -> tuple[int, int, int]:
            return turn.place, _BADNESS[turn.direction], gravity(turn.kind)

        return max(self.turns, key=rank, default=None)

    def fails_on(self, place: int) -> bool:
        """Say whether the job fails on that build, or passes with something wrong."""
        if place in self.warned or place in self.flaws:
            return True
        return self.outcomes.get(place, Outcome.PASS) not in (Outcome.PASS, Outcome.UNTESTED)

    @property
    def ever_fails(self) -> bool:
        return bool(self.warned or self.flaws) or set(self.outcomes.values()) != {Outcome.PASS}

    def note_flaw(self, place: int, kind: str) -> None:
        if self.outcomes.get(place) == Outcome.PASS:
            self.flaws[place] = max(kind, self.flaws.get(place, kind), key=gravity)


def matrix_between(history: History, old: Build, new: Build) -> list[MatrixRow]:
    """List the jobs in scope of any two builds, with the changes that `diff` finds."""
    rows = _rows(history, [old, new], history.scope)
    for change in compare(history, old, new).diff.changes:
        row = rows.get(change.new.case)
        if row is None:
            continue
        row.turns.append(Turn(1, change.direction, change.kind))
        if change.direction != "changed":
            row.note_flaw(0 if change.direction == "fix" else 1, change.kind)
    return _latest_change_first(rows)


def matrix_along(
    history: History, line: Line, builds: Sequence[Build], scope: Scope
) -> list[MatrixRow]:
    """List the jobs in `scope` of `builds`, a stretch of `line`, with the history's changes."""
    rows = _rows(history, builds, scope)
    places = {build.label: place for place, build in enumerate(builds)}
    for regression in history.regressions_on(line):
        for member in regression.members:
            if row := rows.get(member.case):
                _note_member(row, member, places)

    # The history keeps no record of a failure that only takes another form, or of its end.
    previous: dict[str, Result] = {}
    for result in history.turning_points(line):
        before = previous.get(result.identity)
        previous[result.identity] = result
        row, place = rows.get(result.case), places.get(result.build)
        if not (before and row and place) or any(turn.place == place for turn in row.turns):
            continue
        # Turning points do not tell where a failure was only reworded.
        has_moved = _ending(before) != _ending(result)
        for change in changes_between(before, result):
            if change.direction == "fix" or (change.direction == "changed" and has_moved):
                row.turns.append(Turn(place, change.direction, change.kind))
    return _latest_change_first(rows)


def _ending(result: Result) -> tuple[str, str | None, str | None]:
    return result.outcome, result.stage, result.pass_name


def _rows(history: History, builds: Sequence[Build], scope: Scope) -> dict[Case, MatrixRow]:
    rows = {}
    for row in outcome_matrix(history.store, builds, scope):
        case = row["model"], row["pipeline"], row["target"]
        outcomes = dict(zip(row["places"], row["outcomes"], strict=True))
        rows[case] = MatrixRow(case, outcomes, row["warned"] or [])
        for place in row["imprecise"] or ():
            rows[case].note_flaw(place, PRECISION)
    return rows


def _note_member(row: MatrixRow, member: Member, places: dict[str, int]) -> None:
    """Add to `row` where the failure `member` began, stood and ended, among `places`."""
    kind = member.change.kind
    # A change into the first build is one that these builds do not show.
    if member.onset and (place := places.get(member.onset.after.label)):
        row.turns.append(Turn(place, "regression", kind))
    if member.fix and (place := places.get(member.fix.after.label)):
        row.turns.append(Turn(place, "changed" if member.successor else "fix", kind))
    if member.failing.outcome == Outcome.PASS:
        for label, place in places.items():
            if has_regressed_on(member, label):
                row.note_flaw(place, kind)


def has_regressed_on(member: Member, label: str) -> bool:
    """Say whether `member` was seen to begin, and its job still has it on that build."""
    if member.onset is None:
        return False
    incident, places = member.incident, member.line.places
    if incident.retired and places[label] > places[incident.last.build]:
        return False
    return member.stands_on(label)


def _latest_change_first(rows: dict[Case, MatrixRow]) -> list[MatrixRow]:
    """Sort the jobs that change first, with regressions before fixes; then those that fail."""

    def rank(row: MatrixRow) -> tuple[int, int, int]:
        if turn := row.last_turn:
            return -turn.place, -_BADNESS[turn.direction], -gravity(turn.kind)
        return 0, not row.ever_fails, 0

    return sorted(rows.values(), key=rank)
