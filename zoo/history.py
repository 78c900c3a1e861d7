"""What a store says across its builds. The dashboard and the reports both read this."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from zoo.analysis.diff import Group, latest
from zoo.analysis.incidents import Incident, incidents_in
from zoo.analysis.lines import Line, lines_of
from zoo.analysis.regressions import Regression, group_incidents
from zoo.analysis.traits import Facts, hints_about
from zoo.builds import Build
from zoo.results import Result
from zoo.searches import Search
from zoo.store import queries, trends
from zoo.store.database import Store
from zoo.store.rows import Scope


class History:
    """It remembers what it has read, so make a new one once the store has changed."""

    def __init__(self, store: Store, scope: Scope | None = None) -> None:
        self.store = store
        self.scope = scope or Scope()
        self._incidents: dict[Line, list[Incident]] = {}
        self._beside: dict[str, tuple[list[Result], Facts]] = {}

    @cached_property
    def builds(self) -> dict[str, Build]:
        return {build.label: build for build in queries.stored_builds(self.store)}

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of(list(self.builds.values()), trends.first_parents(self.store))

    @cached_property
    def searches(self) -> list[Search]:
        return queries.stored_searches(self.store)

    def line_of(self, label: str) -> Line:
        return next(line for line in self.lines if label in line.places)

    def likeliest(self, lines: Sequence[Line]) -> Line:
        """The one to show first: no branch, with something to compare, and worked on last."""
        used = trends.last_used(self.store)

        def rank(line: Line) -> tuple[bool, bool, datetime]:
            when = max(used[label] or datetime.min for label in line.places)
            return not line.is_branch, len(line.builds) > 1, when

        return max(lines, key=rank)

    def find_regression(self, signature_id: str, model: str, build: str) -> Regression | None:
        if build not in self.builds:
            return None
        line = self.line_of(build)
        found = self.regressions([line] if line.is_branch else None)
        matches = (r for r in found if r.signature_id == signature_id and r.holds(model, build))
        return next(matches, None)

    def regressions(self, lines: Sequence[Line] | None = None) -> list[Regression]:
        """By default, those on every line that is no side branch."""
        lines = [line for line in self.lines if not line.is_branch] if lines is None else lines
        for line in lines:
            if line not in self._incidents:
                turns = trends.turning_points(self.store, line.builds, self.scope)
                self._incidents[line] = incidents_in(turns)
        return group_incidents(((line, self._incidents[line]) for line in lines), self.searches)

    def hints(self, failing: Sequence[Result], build: Build) -> list[str]:
        """What sets these apart from the models that pass on that build."""
        if build.label not in self._beside:
            results = latest(queries.results_of(self.store, [build]))
            facts = trends.model_facts(self.store, {result.model_id for result in results})
            self._beside[build.label] = results, facts
        return hints_about(failing, *self._beside[build.label])

    def hints_on(self, group: Group) -> list[str]:
        return self.hints(group.failing, self.builds[group.failing[0].build])

    def hints_for(self, regression: Regression) -> list[str]:
        """Judged where most models were run while it stood: a bisect runs only those that fail."""
        incident, line = regression.members[0].incident, regression.line
        first = line.places[incident.began[1]] if incident.began else 0
        stood_on = line.builds[first : line.places[incident.last.build] + 1]
        failing = [member.incident.failing for member in regression.members]
        return self.hints(failing, trends.fullest(self.store, stood_on))
