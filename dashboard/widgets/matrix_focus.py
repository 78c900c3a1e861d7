"""The jobs that a link to Matrix asks for: those of one outcome, or of one standing failure."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from zoowatch.dashboard import address
from zoowatch.dashboard.widgets.builds import chosen_line, full, given_build
from zoowatch.zoo.analysis.gravity import name_of
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.reports.matrix import MatrixRow
from zoowatch.zoo.reports.overview import standing_failure, state_of
from zoowatch.zoo.support.words import first_line

WARNED = "warned"  # in place of an outcome: the job passes, with a failed type check


@dataclass(frozen=True)
class Focus:
    """It has the jobs with `outcome` on `build`, and all `cases`."""

    description: str
    line: Line
    build: Build  # the newest to show
    outcome: str | None
    cases: Set[Case]

    def select(self, rows: Sequence[MatrixRow], place: int) -> list[MatrixRow]:
        """Returns its jobs among `rows`, in which its build is at `place`."""
        selected = []
        for row in rows:
            if row.case in self.cases or self._has_the_outcome(row, place):
                selected.append(row)
        # A job that last ran before the builds of `rows` is still one of those that were counted.
        unseen = self.cases - {row.case for row in selected}
        return selected + [MatrixRow(case, outcomes={}, warned=[]) for case in sorted(unseen)]

    def _has_the_outcome(self, row: MatrixRow, place: int) -> bool:
        if self.outcome == WARNED:
            return place in row.warned
        return place in row.outcomes and row.outcomes[place] == self.outcome


def given_focus(history: History) -> Focus | None:
    """Returns what the address's `failure` asks for, or else its `outcome` and `build`."""
    if failure_id := address.given("failure"):
        return _on_failure(history, failure_id)
    if outcome := address.given("outcome"):
        return _on_outcome(history, outcome)
    return None


def _on_failure(history: History, failure_id: str) -> Focus:
    line = chosen_line(history)
    failure = standing_failure(history, line, failure_id)
    if failure is None:
        raise address.Stale(f"The failure that it names no longer stands on {line.name}.")
    description = f"of one standing failure. {name_of(failure.kind)}"
    if failure.operators:
        description += f" with {', '.join(failure.operators)}"
    if message := first_line(failure.change.message, 160):
        description += f": {message.rstrip('.')}"
    cases = {member.case for member in failure.members}
    return Focus(description, line, line.builds[-1], outcome=None, cases=cases)


def _on_outcome(history: History, outcome: str) -> Focus:
    label = given_build(history, "build")
    if label is None or outcome not in (*Outcome, WARNED):
        raise address.Stale("It names a build that this store lacks, or no outcome that jobs have.")
    build = history.builds[label]
    line = chosen_line(history)
    if label not in line.places:
        line = history.line_of(label)

    lacking: Set[Case] = set()
    if outcome == Outcome.UNTESTED and build == line.builds[-1]:
        lacking = state_of(history, line).lacking  # The Overview counts these as untested too.
    description = f"with the outcome {outcome} on {full(build)}"
    if outcome == WARNED:
        description = f"that pass with a failed type check on {full(build)}"
    return Focus(description, line, build, outcome, lacking)
