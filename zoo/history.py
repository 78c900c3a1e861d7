"""What a store says across its builds. The dashboard and the reports both read this."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from zoowatch.zoo.analysis.diff import Group
from zoowatch.zoo.analysis.history.incidents import Incident, incidents_in
from zoowatch.zoo.analysis.history.lines import Line, lines_of
from zoowatch.zoo.analysis.latency.recoveries import slowdown_incidents
from zoowatch.zoo.analysis.latency.slowdowns import loaded_note, timing_changes
from zoowatch.zoo.analysis.latency.steps import LevelChange, steps_in
from zoowatch.zoo.analysis.regressions import Regression, group_incidents
from zoowatch.zoo.analysis.traits import Facts, hints_about
from zoowatch.zoo.analysis.triage.known import Known
from zoowatch.zoo.analysis.verdicts.pairing import latest, pair_up
from zoowatch.zoo.config import Config
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Search
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.store import latency, queries, trends
from zoowatch.zoo.store.acknowledgements import acknowledged_failures
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, Scope
from zoowatch.zoo.store.runs import Run, stored_runs
from zoowatch.zoo.store.watching import Round, stored_rounds

_FEWEST_DIGITS = 7  # of a commit id


class History:
    """It remembers what it has read, so make a new one once the store has changed."""

    def __init__(
        self, store: Store, scope: Scope | None = None, config: Config | None = None
    ) -> None:
        self.store = store
        self.scope = scope or Scope()
        self.config = config or Config()
        self._incidents: dict[Line, list[Incident]] = {}
        self._regressions: dict[tuple[Line, ...], list[Regression]] = {}
        self._lines_of_rounds: dict[str, Line] = {}
        self._lines_to: dict[str, Line] = {}
        self._beside: dict[str, tuple[list[Result], Facts]] = {}

    @cached_property
    def builds(self) -> dict[str, Build]:
        return {build.label: build for build in queries.stored_builds(self.store)}

    @cached_property
    def lines(self) -> list[Line]:
        watches = dict.fromkeys(each.follows for each in reversed(self.rounds))
        watched = {follows: self.heads(follows) for follows in watches}
        heads = {label for labels in watched.values() for label in labels}
        searched = frozenset(trends.first_tested_by_a_search(self.store) - heads)
        lines = lines_of(list(self.builds.values()), self._parents, watched)
        return [replace(line, searched=searched) for line in lines]

    def label_of(self, text: str) -> str | None:
        """Of the one stored build that it names, also by the start of its commit id."""
        if text in self.builds:
            return text
        compiler, _, digits = text.rpartition("@git:")
        found = [
            build.label
            for build in self.builds.values()
            if compiler in ("", build.compiler) and (build.commit or "").startswith(digits)
        ]
        return found[0] if len(found) == 1 and len(digits) >= _FEWEST_DIGITS else None

    def heads(self, follows: str | None) -> list[str]:
        """What a watch first compared with, and then the head of each of its rounds."""
        own = [each for each in self.rounds if each.follows == follows]
        first = next((index for index, each in enumerate(own) if each.has_results), len(own))
        heads = [each.head for each in own]
        starts = [each.base for each in own[: first + 1] if each.base and each.base not in heads]
        return [label for label in [*starts, *heads] if label in self.builds]

    @cached_property
    def _parents(self) -> dict[str, str | None]:
        return trends.first_parents(self.store)

    @cached_property
    def rounds(self) -> list[Round]:
        return stored_rounds(self.store)

    @cached_property
    def last_run(self) -> Run | None:
        return next(iter(stored_runs(self.store, 1)), None)

    @cached_property
    def searches(self) -> list[Search]:
        return queries.stored_searches(self.store)

    @cached_property
    def known(self) -> Known:
        """All that excuses a regression: the store's acknowledgements, and the config's entries."""
        return {**acknowledged_failures(self.store, self), **self.config.known}

    def incidents_up_to(self, label: str) -> list[Incident]:
        """Those that this build, or one of its ancestors, was the first to tell of."""
        if label not in self.builds:
            return []
        line = self.line_of(label)
        places, fork = line.places, line.builds[0].label
        turns = ((each, each.began or each.ended) for each in self._incidents_on(line))
        own = [each for each, turn in turns if turn and places[turn[1]] <= places[label]]
        return own + ([] if self.line_of(fork) is line else self.incidents_up_to(fork))

    def is_ancestor(self, label: str, of: str) -> bool:
        """A build is its own."""
        return label == of or (of in self.builds and label in self.line_to(of).places)

    def is_watched(self, label: str) -> bool:
        """Whether it leads to the latest head of a watch."""
        heads = {each.follows: each.head for each in self.rounds if each.head in self.builds}
        return any(self.is_ancestor(label, of=head) for head in heads.values())

    def _incidents_on(self, line: Line) -> list[Incident]:
        if line not in self._incidents:
            turns = trends.turning_points(self.store, line.builds, self.scope)
            self._incidents[line] = incidents_in(turns) + self._slowdowns(line)
        return self._incidents[line]

    def line_of(self, label: str) -> Line:
        return next(line for line in self.lines if label in line.places)

    def line_to(self, label: str) -> Line:
        """All of that build's tested ancestors, also where it is on a branch."""
        if label not in self._lines_to:
            line = self.line_of(label)
            builds = line.builds[: line.places[label] + 1]
            fork = builds[0].label
            if self.line_of(fork) is not line:
                builds = self.line_to(fork).builds + builds[1:]
            self._lines_to[label] = Line(line.name, builds)
        return self._lines_to[label]

    def line_between(self, old: Build, new: Build) -> Line:
        """With the builds between them, if one descends from the other."""
        line = self.line_to(new.label)
        builds = line.builds[line.places[old.label] :] if old.label in line.places else [old, new]
        return Line(line.name, builds)

    def line_of_round(self, watched: Round) -> Line:
        """Up to its head. A watch of releases has the line of all releases."""
        own = (each for each in self.lines if each.follows == watched.follows)
        line = next((each for each in own if watched.head in each.places), None)
        line = line or self.line_of(watched.head)
        end = line.places[watched.head] + 1
        cut = line if end == len(line.builds) else Line(line.name, line.builds[:end])
        return self._lines_of_rounds.setdefault(watched.id, cut)

    def likeliest(self, lines: Sequence[Line]) -> Line:
        """The one to show first: in scope, no branch, with something to compare, and used last."""

        def rank(line: Line) -> tuple[bool, bool, bool, datetime]:
            when = max(self._last_used[label] or datetime.min for label in line.places)
            return self.has_jobs(line), not line.is_branch, len(line.builds) > 1, when

        return max(lines, key=rank)

    def has_jobs(self, line: Line) -> bool:
        """Whether any of its jobs is in scope."""
        return self.scope == Scope() or bool(self._builds_in_scope & line.places.keys())

    @cached_property
    def _builds_in_scope(self) -> set[str]:
        return trends.builds_with(self.store, self.scope)

    @cached_property
    def _last_used(self) -> dict[str, datetime]:
        return trends.last_used(self.store)

    def find_regression(
        self,
        signature_id: str,
        model: str,
        build: str,
        pipeline: str | None = None,
        target: str | None = None,
        is_fix: bool = False,
    ) -> Regression | None:
        """By what its `query` says. `is_fix` prefers one that was not seen to begin."""
        if (label := self.label_of(build)) is None:
            return None
        line = self.line_of(label)
        found = self.regressions([line] if line.is_branch else None)
        holding = [each for each in found if each.holds(model, label, pipeline, target)]

        def rank(each: Regression) -> tuple[bool, int]:
            # A second slowdown can begin while the first, with the same signature, still stands.
            began = each.line.places[each.onset.after.label] if each.onset else 0
            return (each.onset is None) == is_fix, began

        holding.sort(key=rank, reverse=True)
        exact = [each for each in holding if each.signature_id == signature_id]
        # A later release may read a message better, and so give it another signature.
        return next(iter(exact or (holding if len(holding) == 1 else [])), None)

    def regressions(self, lines: Sequence[Line] | None = None) -> list[Regression]:
        """By default, those on every line that is no side branch."""
        lines = [line for line in self.lines if not line.is_branch] if lines is None else lines
        if (key := tuple(lines)) not in self._regressions:
            by_line = ((line, self._incidents_on(line)) for line in lines)
            self._regressions[key] = group_incidents(by_line, self.searches, self.known)
        return self._regressions[key]

    def regressions_watched(self, this: Round) -> list[Regression]:
        """Those that began after the first round's head, or after what that compared with."""
        line = self.line_of_round(this)
        start = min(line.places.get(label, len(line.builds)) for label in self.heads(this.follows))
        found = self.regressions([line])
        return [r for r in found if r.onset and line.places[r.onset.after.label] > start]

    def open_slowdowns(self, build: Build) -> dict[tuple[str, str], float]:
        """Their ratios, by kind and pairing; but for broad ones, which are always looked at."""
        incidents = self._slowdowns(self.line_to(build.label)) if build.label in self.builds else []
        changes = (each.change for each in incidents if each.is_open)
        return {
            (c.kind, c.new.pairing): c.timing.ratio
            for c in changes
            if c.timing and not c.timing.is_broad
        }

    def _slowdowns(self, line: Line) -> list[Incident]:
        timings = [
            t for t in latency.timings_among(self.store, line.builds, True) if t.is_confirmed
        ]
        if not timings:
            return []
        by_ends = defaultdict(list)
        labels = {build.id: build.label for build in line.builds}
        for timing in timings:
            by_ends[labels[timing.old_id], labels[timing.new_id]].append(timing)
        builds = [self.builds[label] for label in {label for ends in by_ends for label in ends}]
        pairings = {pairing for timing in timings for pairing in timing.affected}
        results = defaultdict(list)
        for result in trends.passing_results(self.store, builds, self.scope, pairings):
            results[result.build].append(result)
        changes = [
            change
            for (old, new), own in by_ends.items()
            for change in timing_changes(own, pair_up(results[old], results[new]).pairs)
        ]
        return slowdown_incidents(changes, line.places)

    def timings_of(self, regression: Regression) -> list[Timing]:
        """What was confirmed of its jobs, between the two builds that show the change."""
        change = regression.change
        if (leader := change.timing) is None:
            return []
        ends = [self.builds[change.old.build], self.builds[change.new.build]]
        pairings = {member.incident.change.new.pairing for member in regression.members}
        others = [
            each
            for each in latency.timings_among(self.store, ends)
            if (each.kind, each.status) == (leader.kind, leader.status)
            and each.key != leader.key
            and pairings & set(each.affected)
        ]
        return [leader, *sorted(others, key=lambda each: -each.factor)]

    def loaded_notes(self, builds: Sequence[Build]) -> list[tuple[Build, str]]:
        """The builds on which the loaded compiler grew or shrank, oldest first."""
        by_ends = defaultdict(list)
        for timing in latency.timings_among(self.store, builds):
            by_ends[timing.old_id, timing.new_id].append(timing)
        notes = ((b, loaded_note(by_ends[a.id, b.id])) for a, b in pairwise(builds))
        return [(build, note) for build, note in notes if note]

    def bundles(self, regression: Regression) -> list[Row]:
        rows = queries.bundles_of(self.store, regression.models)
        jobs = {member.incident.failing.job for member in regression.members}
        began = regression.onset and regression.onset.span[1]
        own = (row for row in rows if row["title"].startswith(regression.change.kind))
        return [
            r
            for r in own
            if r["job"] in jobs or r["build"] == began or regression.holds(r["model"], r["build"])
        ]

    def steps(self, line: Line) -> list[LevelChange]:
        series = latency.series(self.store, line.builds, self.scope)
        return steps_in(series, list(line.places), self.config.latency.threshold)

    def hints(self, failing: Sequence[Result], build: Build) -> list[str]:
        """What sets these apart from the models that pass on that build."""
        if build.label not in self._beside:
            results = latest(queries.results_of(self.store, [build]))
            facts = trends.model_facts(self.store, {result.model_id for result in results})
            self._beside[build.label] = results, facts
        return hints_about(failing, *self._beside[build.label])

    def hints_on(self, group: Group) -> list[str]:
        if group.first.timing and group.first.timing.is_broad:
            return []
        return self.hints(group.failing, self.builds[group.failing[0].build])

    def hints_for(self, regression: Regression) -> list[str]:
        """Judged where most models were run while it stood: a bisect runs only those that fail."""
        incident, line = regression.members[0].incident, regression.line
        first = line.places[incident.began[1]] if incident.began else 0
        stood_on = line.builds[first : line.places[incident.last.build] + 1]
        failing = [member.incident.failing for member in regression.members]
        if incident.change.timing and incident.change.timing.is_broad:
            return []
        return self.hints(failing, trends.fullest(self.store, stood_on))
