"""The Job page's two sides: one job on a build, and the same job on another."""

from dataclasses import dataclass

from zoowatch.dashboard import address, markup, palette
from zoowatch.dashboard.markup import Html
from zoowatch.dashboard.widgets.builds import full, given_build
from zoowatch.dashboard.widgets.controls import Controls
from zoowatch.dashboard.widgets.outcome_grid import flawed_pass
from zoowatch.dashboard.widgets.tables import WARNING
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.verdicts.failures import PRECISION, is_imprecise
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, PassRun, Result
from zoowatch.zoo.reports.matrix import has_regressed_on
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.queries import Detail
from zoowatch.zoo.store.rows import Scope

NOTHING = "nothing"
NEVER_PLANNED = "No run has planned this job on this build."


@dataclass(frozen=True)
class Side:
    """The job on one of the builds that the page shows."""

    build: Build
    result: Result
    detail: Detail | None  # None if it has no attempt there

    @property
    def passes(self) -> list[PassRun]:
        return self.detail.passes if self.detail else []


class JobSides:
    """Finds the job with the names `case` on any build."""

    def __init__(self, history: History, case: Case) -> None:
        self._history = history
        self._case = case
        model, pipeline, target = case
        scope = Scope(model=model, pipeline=pipeline, target=target)
        results = latest(queries.results_of(history.store, history.builds.values(), scope))
        self.results = {result.build: result for result in results}

    def on(self, label: str) -> Side:
        """Returns the job on that build. It is untested there, if it was never planned."""
        build = self._history.builds[label]
        if result := self.results.get(label):
            return Side(build, result, queries.detail_of(self._history.store, result.job))
        model, pipeline, target = self._case
        result = Result(model, label, pipeline, target, Outcome.UNTESTED, message=NEVER_PLANNED)
        return Side(build, result, None)

    def choose_other(self, row: Controls, this: Side) -> Side | None:
        """Offers the other builds that have the job, and returns the job on the chosen one."""
        linked = given_build(self._history, "against")
        options = {}
        for label, build in reversed(self._history.builds.items()):
            if label != this.build.label and (label in self.results or label == linked):
                options[label] = full(build)
        options[NOTHING] = "No other build"
        against = row.choice("Beside", "against", options, self._nearest(this), linked=linked)
        address.pin(against=against)
        if against == NOTHING:
            return None
        other = self.on(against)
        origin = other.result.inherited_from
        if origin in self.results and origin != this.build.label:
            return self.on(origin)  # Only the commit that ran it has passes to show.
        return other

    def _nearest(self, this: Side) -> str:
        """Returns the nearest earlier build on its line that tested the job, or else a later one.

        If `this` has nothing to show, a build of another line will do.
        """
        line = self._history.line_of(this.build.label)
        index = line.places[this.build.label]
        builds = [*reversed(line.builds[:index]), *line.builds[index + 1 :]]
        if this.detail is None:
            builds += reversed(self._history.builds.values())
        for build in builds:
            result = self.results.get(build.label)
            if result and result.outcome != Outcome.UNTESTED:
                return build.label
        return NOTHING


def regressions_of(history: History, side: Side) -> list[tuple[Regression, Member]]:
    """Lists the regressions that the job has on that build, each with the job's own part in it."""
    found = []
    for regression, member, end in history.members_up_to(side.build.label):
        if member.case == side.result.case and has_regressed_on(member, end):
            found.append((regression, member))
    return found


def side_badge(result: Result, flaw: str | None = None) -> Html:
    """Returns the badge of `result`. A pass with the regression `flaw` is not plain green."""
    if is_imprecise(result):
        flaw = PRECISION
    if result.outcome == Outcome.PASS and result.faults:
        return markup.badge(f"{WARNING} pass, with a failed type check", palette.YELLOW)
    if result.outcome == Outcome.PASS and flaw:
        return markup.badge(" ".join(flawed_pass(flaw)), palette.YELLOW)
    return markup.outcome_badge(result.outcome)
