"""Follows each job along a line of builds: when did each failure begin, and when did it end?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import (
    COUNTED,
    Failure,
    attempt_failure,
    counts_in,
    failures_in,
    is_intermittent,
)
from zoowatch.zoo.analysis.verdicts.rules import Change, Presence, Seen
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import OUTPUTS, Case, Result

Span = tuple[str, str]  # the builds on either side of a change


@dataclass(eq=False)
class Incident:
    """One failure of one job."""

    change: Change  # a fix, for a failure that is older than the first build
    began: Span | None
    last: Result  # the latest result that has the failure, or may hide it
    ending: Change | None = None  # from the last result that shows it to the first that lacks it
    retired: bool = False  # The job was since redefined, and the new one does not fail so.
    removed: bool = False  # The job was since taken out of the zoo.
    # A failure can change its form and stay one. These are all its forms, by `failure_key`.
    keys: set[str] = field(default_factory=set)
    case: Case = ("", "", "")  # the job's names today

    @classmethod
    def opened_by(cls, change: Change) -> "Incident":
        return cls(change, (change.old.build, change.new.build), change.new)

    def __post_init__(self) -> None:
        self.keys.add(failure_key(self.change))
        self.case = self.failing.case

    @property
    def failing(self) -> Result:
        return self.change.failure.result

    @property
    def ended(self) -> Span | None:
        return (self.ending.old.build, self.ending.new.build) if self.ending else None

    @property
    def is_open(self) -> bool:
        return not self.ending and not self.retired and not self.removed

    @property
    def is_flaky(self) -> bool:
        return any(key.startswith(Outcome.FLAKY) for key in self.keys)


def failure_key(change: Change) -> str:
    """Tells a job's failures apart without their messages, whose reading can improve."""
    _, stage, pass_name, gist = change.signature
    if change.kind in COUNTED:
        counts = counts_in(change.failure.result, change.kind) or {}
        return f"{change.kind} {gist} {counts.get(gist, 0)}"
    pass_name = change.pass_name if change.checker == OUTPUTS else pass_name
    return " ".join(filter(None, [change.kind, stage, pass_name]))


def incidents_in(results: Iterable[Result]) -> list[Incident]:
    """`results` are in the order of their builds. Those inside an even stretch may be left out."""
    rows: dict[str, list[Result]] = defaultdict(list)
    places: dict[str, int] = {}
    for result in results:
        rows[result.identity].append(result)
        places.setdefault(result.build, len(places))
    versions: dict[Case, list[list[Result]]] = defaultdict(list)
    for own in rows.values():
        names = {each.case for each in own if not each.removed}
        for case in sorted(names or {max(own, key=lambda each: each.planned_at).case}):
            versions[case].append(own)

    incidents = []
    for case, definitions in versions.items():
        definitions.sort(key=lambda own: max(each.planned_at for each in own))
        found = _across_definitions([_series(own, case) for own in definitions], places)
        for incident in found:
            incident.case = case
            incident.removed = incident.is_open and all(r.removed for r in definitions[-1])
        incidents += found
    return incidents


def _across_definitions(
    definitions: list[list[Result]], places: Mapping[str, int]
) -> list[Incident]:
    """An edited job is never compared with its past. But a failure that it keeps stays open."""
    found: list[Incident] = []
    later: list[Result] = []
    for series in reversed(definitions):
        own = [i for i in _follow(series) if not any(_is_repeat(i, other) for other in found)]
        for incident in filter(lambda each: each.is_open, own):
            since = [r for r in later if places[r.build] >= places[incident.last.build]]
            fixes = (i for i in found if not i.began and i.keys & incident.keys and i.last in since)
            if fix := next(fixes, None):
                incident.ending, incident.last = fix.ending, fix.last
                found.remove(fix)
            else:
                sides = (rules.sighting(incident.change, result) for result in since)
                incident.retired = Seen.BEFORE in sides
        found += own
        later += series
    return found


def _series(results: list[Result], case: Case) -> list[Result]:
    """One for each build, where a job has had several names or limits."""
    by_build = defaultdict(list)
    for result in results:
        by_build[result.build].append(result)
    return [max(own, key=lambda r: (r.case == case, r.planned_at)) for own in by_build.values()]


@dataclass(eq=False)
class _Standing:
    """A failure that has not been seen to end."""

    failure: Failure  # as it last showed
    incident: Incident | None  # None for one that was not seen to begin, or is no regression
    is_fixable: bool = True  # whether its end is news all the same


def _follow(series: Sequence[Result]) -> list[Incident]:
    incidents: list[Incident] = []
    standing: list[_Standing] = []
    for index, result in enumerate(series):
        for each in list(standing):
            if _has_ended(each, result):
                standing.remove(each)
                incidents += _end(each, result)
            elif _was_chance(each, result):
                standing.remove(each)
                incidents = [other for other in incidents if other is not each.incident]
            elif each.incident:
                each.incident.last = result
        for failure in failures_in(result):
            if same := next((s for s in reversed(standing) if _continues(failure, s)), None):
                is_by_chance = same.failure.kind == Outcome.FLAKY and not is_intermittent(result)
                same.failure = same.failure if is_by_chance else failure
                if same.incident:
                    same.incident.keys.add(failure_key(Change.of("changed", failure, result)))
                continue
            change = _onset(failure, series[:index])
            is_regression = change and change.direction == "regression"
            incident = Incident.opened_by(change) if change and is_regression else None
            if incident or failure.kind != Outcome.FLAKY:
                standing.append(_Standing(failure, incident, change is None))
            incidents += filter(None, [incident])
    return incidents + [each for kind in COUNTED for each in _follow_counts(series, kind)]


def _has_ended(standing: _Standing, result: Result) -> bool:
    seen = rules.presence(standing.failure, result)
    if seen is Presence.ALIKE and standing.incident:
        return rules.is_as_before(standing.incident.change, result)
    is_steady = result.outcome == Outcome.PASS and result.attempts >= rules.MOST_ATTEMPTS
    return seen is Presence.ABSENT or (standing.failure.kind == Outcome.FLAKY and is_steady)


def _end(standing: _Standing, result: Result) -> list[Incident]:
    """Returns the incident of a failure that has none yet."""
    ending = Change.of("fix", standing.failure, result)
    if standing.incident:
        standing.incident.ending = ending
        return []
    return [Incident(ending, None, ending.old, ending)] if standing.is_fixable else []


def _was_chance(standing: _Standing, result: Result) -> bool:
    """A single failed attempt is no evidence, once the job is seen to fail so only sometimes."""
    first = standing.incident.failing if standing.incident else None
    is_single = first is not None and first.attempts == standing.failure.result.attempts == 1
    return is_single and rules.presence(standing.failure, result) is Presence.SOMETIMES


def _continues(failure: Failure, standing: _Standing) -> bool:
    before = standing.failure
    if failure.kind == Outcome.FLAKY or before.kind == Outcome.FLAKY:
        ways = [
            attempt_failure(f.result) if f.kind == Outcome.FLAKY else f for f in (failure, before)
        ]
        return bool(standing.incident) and ways[0].signature == ways[1].signature
    return rules.is_continued_by(before, failure)


def _onset(failure: Failure, earlier: Sequence[Result]) -> Change | None:
    """Against the latest result that could have shown it. None if it was always there."""
    for result in reversed(earlier):
        seen = rules.presence(failure, result)
        direction = rules.direction_of(failure, result)
        # A build may have been flaky too, in too few attempts to count as its onset.
        if seen is Presence.PRESENT and failure.kind != Outcome.FLAKY:
            return None
        if direction and seen is not Presence.MASKED:
            return Change.of(direction, failure, result)
    # It has always been masked. What it means is then as between two builds.
    if earlier and rules.direction_of(failure, earlier[-1]) == "regression":
        return Change.of("regression", failure, earlier[-1])
    return None


def _follow_counts(series: Sequence[Result], kind: str) -> list[Incident]:
    incidents: list[Incident] = []
    for previous, result in pairwise(r for r in series if counts_in(r, kind) is not None):
        standing = [each for each in incidents if each.is_open]
        for incident in standing:
            if rules.sighting(incident.change, result) is Seen.BEFORE:
                incident.ending = replace(
                    incident.change, direction="fix", old=previous, new=result
                )
            else:
                incident.last = result
        for change in rules.count_changes(previous, result, kind):
            if change.direction == "regression":
                incidents.append(Incident.opened_by(change))
            elif all(each.change.signature != change.signature for each in standing):
                incidents.append(Incident(change, None, previous, change))
    return incidents


def _is_repeat(incident: Incident, other: Incident) -> bool:
    """Whether a later definition of the job tells of the same failure."""
    if incident.change.signature != other.change.signature:
        return False
    return incident.began == other.began or (incident.is_open and other.is_open)
