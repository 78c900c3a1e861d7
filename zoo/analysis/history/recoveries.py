"""Follows confirmed slowdowns along a line of builds, until they are won back."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from zoowatch.zoo.analysis.history.incidents import Incident
from zoowatch.zoo.analysis.verdicts.changes import Change


def slowdown_incidents(changes: Iterable[Change], places: Mapping[str, int]) -> list[Incident]:
    """Make incidents of `changes`, the confirmed timings between builds at `places` on a line.

    A slowdown is followed as it was judged: that of the typical model ends, for all its jobs,
    when the typical model has won back half of it.
    """
    by_job = defaultdict(list)
    broad_gains: dict[str, dict[tuple[str, str], Change]] = defaultdict(dict)  # by kind and ends
    first_broad_slowdown: dict[str, float] = defaultdict(lambda: math.inf)  # its place, by kind
    for change in changes:
        by_job[change.kind, change.new.case].append(change)
        if not _is_broad(change):
            continue
        if change.direction == "fix":
            broad_gains[change.kind][change.old.build, change.new.build] = change
        else:
            place = places[change.new.build]
            first_broad_slowdown[change.kind] = min(first_broad_slowdown[change.kind], place)

    incidents = []
    for (kind, _), job_changes in by_job.items():
        exact = _without_vaguer(job_changes, places)
        slowdowns = [change for change in exact if change.direction == "regression"]
        gains = [change for change in exact if change.direction == "fix"]
        typical_gains = _without_vaguer(list(broad_gains[kind].values()), places)
        for slowdown in slowdowns:
            incident = Incident.of(slowdown)
            candidates = typical_gains if _is_broad(slowdown) else gains
            if ending := _winning_back(slowdown, candidates, places):
                incident.ending = ending
                incident.last = ending.old
            incidents.append(incident)

        # A gain with no slowdown before it is news of its own.
        first_slowdown = places[slowdowns[0].new.build] if slowdowns else math.inf
        for gain in gains:
            place = places[gain.new.build]
            ends_a_broad_one = _is_broad(gain) and place > first_broad_slowdown[kind]
            if place < first_slowdown and not ends_a_broad_one:
                incidents.append(Incident.of(gain))
    return incidents


def _winning_back(
    slowdown: Change, gains: list[Change], places: Mapping[str, int]
) -> Change | None:
    """Return the later gain with which half of `slowdown` is won back, in one step or several."""
    gained = 1.0
    for gain in gains:
        if places[gain.new.build] > places[slowdown.new.build]:
            gained *= _ratio(gain)
            if gained**2 * _ratio(slowdown) <= 1:
                return gain
    return None


def _without_vaguer(changes: list[Change], places: Mapping[str, int]) -> list[Change]:
    """Sort `changes` by place, and drop each that a narrower one in its direction explains."""

    def span(change: Change) -> range:
        return range(places[change.old.build], places[change.new.build])

    def is_vaguer(change: Change, other: Change) -> bool:
        wide, narrow = span(change), span(other)
        is_inside = wide.start <= narrow.start and narrow.stop <= wide.stop
        return is_inside and len(narrow) < len(wide) and change.direction == other.direction

    exact = []
    for change in changes:
        if not any(is_vaguer(change, other) for other in changes):
            exact.append(change)
    return sorted(exact, key=lambda change: span(change).stop)


def _is_broad(change: Change) -> bool:
    return change.timing is not None and change.timing.is_broad


def _ratio(change: Change) -> float:
    assert change.timing
    return change.timing.ratio
