"""Follows confirmed slowdowns along a line of builds, until they are won back."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from zoowatch.zoo.analysis.history.incidents import Incident
from zoowatch.zoo.analysis.verdicts.rules import Change


def slowdown_incidents(changes: Iterable[Change], places: Mapping[str, int]) -> list[Incident]:
    """`changes` are confirmed timings between builds with those places on a line.

    A slowdown is followed as it was judged: that of the typical model ends, for all its jobs,
    when the typical model has won back half of it.
    """
    by_job = defaultdict(list)
    broad_fixes = {}
    first_broad: dict[str, float] = {}  # by kind, the place of the first such slowdown
    for change in changes:
        by_job[change.kind, change.new.case].append(change)
        if change.direction == "fix" and _is_broad(change):
            broad_fixes[change.kind, change.old.build, change.new.build] = change
        elif _is_broad(change):
            place = places[change.new.build]
            first_broad[change.kind] = min(first_broad.get(change.kind, place), place)

    incidents = []
    for (kind, _), own in by_job.items():
        exact = _without_vaguer(own, places)
        typical = _without_vaguer([c for c in broad_fixes.values() if c.kind == kind], places)
        slowdowns = [each for each in exact if each.direction == "regression"]
        fixes = [each for each in exact if each.direction == "fix"]
        for change in slowdowns:
            incident = Incident.opened_by(change)
            later = [
                fix
                for fix in (typical if _is_broad(change) else fixes)
                if places[fix.new.build] > places[change.new.build]
            ]
            if ending := _winning_back(change, later):
                incident.ending, incident.last = ending, ending.old
            incidents.append(incident)
        # A gain with no slowdown before it is news of its own.
        first = min((places[each.new.build] for each in slowdowns), default=math.inf)
        for fix in fixes:
            is_typical = _is_broad(fix) and places[fix.new.build] > first_broad.get(kind, math.inf)
            if places[fix.new.build] < first and not is_typical:
                incidents.append(Incident(fix, None, fix.old, fix))
    return incidents


def _winning_back(slowdown: Change, fixes: list[Change]) -> Change | None:
    """The fix with which half of it is won back, in one step or in several."""
    gained = 1.0
    for fix in fixes:
        gained *= _ratio(fix)
        if gained**2 * _ratio(slowdown) <= 1:
            return fix
    return None


def _without_vaguer(changes: list[Change], places: Mapping[str, int]) -> list[Change]:
    """In their order, without those that a narrower one in the same direction explains."""

    def span(change: Change) -> range:
        return range(places[change.old.build], places[change.new.build])

    def is_vaguer(change: Change, other: Change) -> bool:
        wide, narrow = span(change), span(other)
        inside = wide.start <= narrow.start and narrow.stop <= wide.stop and len(narrow) < len(wide)
        return inside and change.direction == other.direction

    exact = [each for each in changes if not any(is_vaguer(each, other) for other in changes)]
    return sorted(exact, key=lambda each: span(each).stop)


def _is_broad(change: Change) -> bool:
    return bool(change.timing and change.timing.is_broad)


def _ratio(change: Change) -> float:
    assert change.timing
    return change.timing.ratio
