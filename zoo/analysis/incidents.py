"""Follows each job along a line of builds: when did it get worse, and when was that mended?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from zoo.analysis.changes import Change, changes_between
from zoo.analysis.sightings import Seen, sighting
from zoo.analysis.signatures import signature_of
from zoo.outcomes import RANK, STAGES, Outcome
from zoo.results import Result

Span = tuple[str, str]  # the builds on either side of a change


@dataclass
class Incident:
    """One failure of one job."""

    change: Change  # a fix, for a failure that is older than the first build
    began: Span | None
    last: Result  # the latest result that has the failure, or may hide it
    ended: Span | None = None
    retired: bool = False  # The job was since redefined, and the new one does not fail so.

    @property
    def failing(self) -> Result:
        return self.change.new if self.began else self.change.old

    @property
    def is_open(self) -> bool:
        return not self.ended and not self.retired


def incidents_in(results: Iterable[Result]) -> list[Incident]:
    """`results` are in the order of their builds. Those inside an even stretch may be left out."""
    cases: dict[object, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if result.outcome not in (Outcome.UNTESTED, Outcome.FLAKY):
            cases[result.case][result.pairing].append(result)
    incidents = []
    for versions in cases.values():
        *earlier, newest = sorted(versions.values(), key=lambda s: max(r.planned_at for r in s))
        found = _follow(newest)
        for series in reversed(earlier):
            for incident in _follow(series):
                if not any(_is_repeat(incident, other) for other in found):
                    incident.retired = incident.is_open and not _shows(incident, newest[-1])
                    found.append(incident)
        incidents += found
    return incidents


def _follow(series: list[Result]) -> list[Incident]:
    incidents: list[Incident] = []
    previous = series[0]
    for result in series[1:]:
        standing = [each for each in incidents if each.is_open]
        for incident in standing:
            if _is_over(incident.change, result):
                incident.ended = incident.last.build, result.build
            else:
                incident.last = result
        span = previous.build, result.build
        for change in changes_between(previous, result):
            if any(each.change.signature == change.signature for each in standing):
                continue
            if change.direction == "regression":
                incidents.append(Incident(change, span, result))
            elif change.direction == "fix" and not any(_of_a_kind(i, change) for i in standing):
                incidents.append(Incident(change, None, previous, span))
        # A build that could not take the job must not hide what changed across it.
        if result.outcome != Outcome.SKIPPED or previous.outcome == Outcome.SKIPPED:
            previous = result
    return incidents


def _of_a_kind(incident: Incident, change: Change) -> bool:
    """A job has one outcome, so an outcome that improves belongs to the incident that it had."""
    return incident.change.kind in list(Outcome) and change.kind in list(Outcome)


def _is_over(change: Change, result: Result) -> bool:
    seen = sighting(change, result)
    if seen is not Seen.MASKED or change.kind not in list(Outcome):
        return seen is Seen.BEFORE
    # It fails in yet another way, and yet no worse than before it broke.
    ran_as_far = STAGES.index(result.goal) >= STAGES.index(change.new.goal)
    return ran_as_far and RANK.get(result.outcome, len(RANK)) <= RANK.get(change.old.outcome, -1)


def _is_repeat(incident: Incident, other: Incident) -> bool:
    """Whether a later definition of the job tells of the same failure."""
    if incident.change.signature != other.change.signature:
        return False
    return incident.began == other.began or (incident.is_open and other.is_open)


def _shows(incident: Incident, result: Result) -> bool:
    change = incident.change
    if change.kind in list(Outcome):
        return signature_of(result) == change.signature
    return sighting(change, result) is Seen.AFTER


def slowdown_incidents(changes: Iterable[Change], places: Mapping[str, int]) -> list[Incident]:
    """`changes` are confirmed timings between builds with those places on a line."""
    by_job = defaultdict(list)
    for change in changes:
        by_job[change.kind, change.new.case].append(change)

    def span(change: Change) -> range:
        return range(places[change.old.build], places[change.new.build])

    def is_vaguer(change: Change, other: Change) -> bool:
        wide, narrow = span(change), span(other)
        inside = wide.start <= narrow.start and narrow.stop <= wide.stop and len(narrow) < len(wide)
        return inside and change.direction == other.direction

    incidents = []
    for own in by_job.values():
        standing: list[Incident] = []
        exact = [each for each in own if not any(is_vaguer(each, other) for other in own)]
        for change in sorted(exact, key=lambda each: span(each).stop):
            ends = change.old.build, change.new.build
            if change.direction == "regression":
                standing.append(Incident(change, ends, change.new))
                continue
            for incident in standing:
                if incident.is_open and _ratio(change) ** 2 * _ratio(incident.change) <= 1:
                    incident.ended, incident.last = ends, change.old  # Half of it is won back.
            incidents += [] if standing else [Incident(change, None, change.old, ends)]
        incidents += standing
    return incidents


def _ratio(change: Change) -> float:
    assert change.timing
    return change.timing.ratio
