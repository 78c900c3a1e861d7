"""A store's regressions, and the evidence that it holds for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise

from zoowatch.zoo.analysis.history.incidents import Incident, incidents_in
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.history.recoveries import slowdown_incidents
from zoowatch.zoo.analysis.latency.slowdowns import loaded_note, timing_changes
from zoowatch.zoo.analysis.latency.steps import LevelChange, steps_in
from zoowatch.zoo.analysis.regressions.grouping import merge_lines, regressions_of
from zoowatch.zoo.analysis.regressions.hints import Hints
from zoowatch.zoo.analysis.regressions.placing import Findings
from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.regressions.reported import with_records
from zoowatch.zoo.analysis.triage.known import Excuse, Known, excuse
from zoowatch.zoo.analysis.triage.lapses import Lapses
from zoowatch.zoo.analysis.verdicts.pairing import latest, pair_up
from zoowatch.zoo.config import Config
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.history.onsets import Onsets
from zoowatch.zoo.history.reruns import Reruns
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.store import latency, queries, trends
from zoowatch.zoo.store.acknowledgements import acknowledged_failures, seen_to_lapse
from zoowatch.zoo.store.bundles import StoredBundle, stored_bundles
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.machines import stored_machine
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.watching import Round, stored_records

_REMEMBERED_BUILDS = 2


class History(Lineage):
    """Regressions are always made from all jobs, so that no `scope` changes one's id."""

    def __init__(
        self, store: Store, scope: Scope | None = None, config: Config | None = None
    ) -> None:
        super().__init__(store, scope)
        self.config = config or Config()
        self.memory: dict[object, Callable[..., object]] = {}  # for `remembered` functions
        self._turning_points: dict[Line, list[Result]] = {}
        self._placed: dict[Line, list[Member]] = {}
        self._unbuilt: dict[Line, list[Member]] = {}
        self._members: dict[Line, list[Member]] = {}
        self._regressions: dict[Line, list[Regression]] = {}
        self._hints: dict[str, Hints] = {}
        self._results: dict[tuple[str, str, Scope], list[Result]] = {}

    def within(self, scope: Scope) -> "History":
        """Return this history in another `scope`. The two find each line's regressions once."""
        other = History(self.store, scope, self.config)
        other.builds, other.rounds, other.lines = self.builds, self.rounds, self.lines
        other._placed, other._unbuilt = self._placed, self._unbuilt
        other._members, other._regressions = self._members, self._regressions
        other._hints = self._hints
        return other

    @cached_property
    def findings(self) -> Findings:
        machines = cache(partial(stored_machine, self.store))
        return Findings(queries.stored_searches(self.store), machines)

    @cached_property
    def records(self) -> list[Reported]:
        return stored_records(self.store)

    @cached_property
    def known(self) -> Known:
        """All that excuses a regression: the store's acknowledgements, and the config's entries."""
        entries: dict[str, Excuse] = {**acknowledged_failures(self.store, self._onsets)}
        entries.update(self.config.known)
        return Known.of(entries, seen_to_lapse(self.store) if entries else ())

    @cached_property
    def lapses(self) -> Lapses:
        return Lapses(self.known, acknowledged_failures(self.store, self._onsets, withdrawn=True))

    @cached_property
    def reruns(self) -> Reruns:
        return Reruns(self, self.config)

    @cached_property
    def _onsets(self) -> Onsets:
        return Onsets(self, self._placed_on)

    def regressions(self, lines: Sequence[Line] | None = None) -> list[Regression]:
        """List the regressions on `lines`, each with only its jobs in scope.

        By default the lines are all that are no side branch.
        """
        if lines is None:
            lines = [line for line in self.lines if not line.is_branch]
        regressions = []
        for line in lines:
            for regression in self.regressions_on(line):
                if narrowed := self.narrowed(regression):
                    regressions.append(narrowed)
        return merge_lines(regressions)

    def narrowed(self, regression: Regression) -> Regression | None:
        """Leave out the jobs of `regression` that are not in scope. None if no job is left."""
        members = [member for member in regression.members if self.scope.includes(member.failing)]
        return replace(regression, members=members) if members else None

    def regressions_on(self, line: Line) -> list[Regression]:
        if line not in self._regressions:
            self._regressions[line] = self.regressions_given(self.records, line)
        return self._regressions[line]

    def regressions_given(self, records: Sequence[Reported], line: Line) -> list[Regression]:
        """List the regressions on `line` as they will be once the store has just `records`."""
        members = self._members_on(line)
        if line.is_watched:
            of_its_watch = [record for record in records if record.follows == line.follows]
            members = with_records(members, of_its_watch)
        members = [
            member for member in members if member.records or not member.incident.mends_nothing
        ]
        return regressions_of(members, {record.regression for record in records})

    def members_up_to(self, label: str) -> Iterator[tuple[Regression, Member, str]]:
        """Yield each member on the lines that lead to `label`, with its line's last build there."""
        for line, end in self.stretches_to(label):
            for regression in self.regressions_on(line):
                for member in regression.members:
                    yield regression, member, end

    def began_under_watch(self, regression: Regression, round_: Round) -> bool:
        """Say whether `regression`, on that round's line, began after the watch did."""
        if regression.onset is None:
            return False
        places = regression.line.places
        start = min(places.get(label, len(places)) for label in self.heads(round_.follows))
        place = places[regression.onset.after.label]
        # The machine changed after the build that shows it was first tested.
        return place > start or (regression.onset.is_the_machines and place == start)

    def awaiting_libraries(self, label: str) -> list[Member]:
        """List the failures of that build that began at a commit which lacked its native code."""
        members = []
        for line, end in self.stretches_to(label) if label in self.builds else ():
            self._placed_on(line)
            members += [member for member in self._unbuilt[line] if member.stands_on(end)]
        return members

    def _members_on(self, line: Line) -> list[Member]:
        if line not in self._members:
            members = []
            for member in self._placed_on(line):
                if member.onset and self.known.entries:
                    # As it last showed, which is what a diff with that build would judge.
                    member = replace(member, excuse=excuse(self.known, member.incident.latest_form))
                members.append(member)
            self._members[line] = members
        return self._members[line]

    def turning_points(self, line: Line) -> list[Result]:
        """List the results on `line` around each change of a job."""
        if line not in self._turning_points:
            self._turning_points[line] = trends.turning_points(self.store, line.builds)
        return self._turning_points[line]

    def _placed_on(self, line: Line) -> list[Member]:
        """List the failures on `line`, before anything is excused."""
        if line not in self._placed:
            incidents = incidents_in(self.turning_points(line)) + self._slowdowns_on(line)
            placed, unbuilt = [], []
            for member in self.findings.members_on(line, incidents):
                if member.onset and member.onset.may_need_libraries:  # It is nobody's regression.
                    unbuilt.append(member)
                else:
                    placed.append(member)
            # Only whole lists are kept, as the dashboard's threads share a history.
            self._unbuilt[line] = unbuilt
            self._placed[line] = placed
        return self._placed[line]

    def _slowdowns_on(self, line: Line) -> list[Incident]:
        labels = {build.id: build.label for build in line.builds}
        by_ends = defaultdict(list)
        timed_builds: dict[str, Build] = {}
        pairings: set[str] = set()
        for timing in latency.timings_among(self.store, line.builds, confirmed=True):
            if timing.is_confirmed:
                ends = labels[timing.old_id], labels[timing.new_id]
                by_ends[ends].append(timing)
                timed_builds |= {label: self.builds[label] for label in ends}
                pairings.update(timing.affected)
        if not by_ends:
            return []

        results = defaultdict(list)
        for result in trends.passing_results(self.store, list(timed_builds.values()), pairings):
            results[result.build].append(result)
        changes = []
        for (old, new), timings in by_ends.items():
            changes += timing_changes(timings, pair_up(results[old], results[new]).pairs)
        return slowdown_incidents(changes, line.places)

    def open_slowdowns(self, build: Build) -> dict[tuple[str, str], float]:
        """Return the ratios of the slowdowns that `build` still has, by kind and pairing.

        Broad ones are left out, as those are always looked at.
        """
        if build.label not in self.builds:
            return {}
        ratios = {}
        for incident in self._slowdowns_on(self.line_to(build.label)):
            change = incident.change
            if incident.is_open and change.timing and not change.timing.is_broad:
                ratios[change.kind, change.new.pairing] = change.timing.ratio
        return ratios

    def timings_of(self, regression: Regression) -> list[Timing]:
        """List what was confirmed of its jobs, between the two builds that show the change."""
        change = regression.change
        leader = change.timing
        if leader is None:
            return []
        ends = [self.builds[change.old.build], self.builds[change.new.build]]
        pairings = {member.change.new.pairing for member in regression.members}
        others = []
        for timing in latency.timings_among(self.store, ends):
            is_alike = timing.kind == leader.kind and timing.status == leader.status
            if is_alike and timing.key != leader.key and not pairings.isdisjoint(timing.affected):
                others.append(timing)
        return [leader, *sorted(others, key=lambda timing: -timing.factor)]

    def loaded_notes(self, builds: Sequence[Build]) -> list[tuple[Build, str]]:
        """List those of `builds` on which the loaded compiler grew or shrank, oldest first."""
        by_ends = defaultdict(list)
        for timing in latency.timings_among(self.store, builds):
            by_ends[timing.old_id, timing.new_id].append(timing)
        notes = []
        for old, new in pairwise(builds):
            if note := loaded_note(by_ends[old.id, new.id]):
                notes.append((new, note))
        return notes

    def steps(self, line: Line) -> list[LevelChange]:
        series = latency.series(self.store, line.builds, self.scope)
        return steps_in(series, list(line.places), self.config.latency.threshold)

    def bundles(self, regression: Regression) -> list[StoredBundle]:
        """List the bundles that `watch` made for `regression`, and `reduce` for one of its jobs."""
        bundles = list(self._bundles_by_owner.get(regression.id, ()))
        for member in regression.members:
            for bundle in self._bundles_by_owner.get(member.failing.identity, ()):
                is_culprit = member.onset is not None and bundle.build == member.onset.span[1]
                if bundle.kind == regression.kind and (
                    is_culprit or member.stands_on(bundle.build)
                ):
                    bundles.append(bundle)
        return list({bundle.id: bundle for bundle in bundles}.values())

    @cached_property
    def _bundles_by_owner(self) -> dict[str, list[StoredBundle]]:
        by_owner = defaultdict(list)
        for bundle in stored_bundles(self.store):
            by_owner[bundle.regression or bundle.identity].append(bundle)
        return by_owner

    def results_on(self, build: Build, scope: Scope) -> list[Result]:
        """List the results of `build` in `scope`. Those of the last few builds are remembered."""
        key = build.id, build.label, scope
        results = self._results.get(key)
        if results is None:
            results = queries.results_of(self.store, [build], scope)
            recent = list(self._results.items())[-_REMEMBERED_BUILDS:]
            self._results = {**dict(recent), key: results}
        return results

    def hints_for(self, regression: Regression) -> list[str]:
        """Say what sets its models apart from those that pass.

        That is judged on the build with the most jobs of those on which the regression stood, as
        a bisect runs only the jobs that fail.
        """
        if regression.change.timing and regression.change.timing.is_broad:
            return []
        incident, line = regression.lead.incident, regression.line
        first = line.places[incident.began[1]] if incident.began else 0
        stood_on = line.builds[first : line.places[incident.last.build] + 1]
        fullest = max(reversed(stood_on), key=lambda build: self._job_counts.get(build.label, 0))
        if fullest.label not in self._hints:
            results = latest(self.results_on(fullest, Scope()))
            self._hints[fullest.label] = Hints(results)
        return self._hints[fullest.label].about([member.failing for member in regression.members])

    @cached_property
    def _job_counts(self) -> dict[str, int]:
        return trends.job_counts(self.store)
