"""Follows each job along a line of builds: when did each failure begin, and when did it end?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from zoowatch.zoo.analysis.verdicts import rules, static_shapes
from zoowatch.zoo.analysis.verdicts.changes import Change, Presence, Seen
from zoowatch.zoo.analysis.verdicts.failures import (
    COUNTED,
    PRECISION,
    SHAPES,
    Failure,
    attempt_failure,
    counts_in,
    failures_in,
    is_far_wronger,
    is_intermittent,
)
from zoowatch.zoo.analysis.verdicts.presence import presence
from zoowatch.zoo.analysis.verdicts.relative import count_changes, lost_shapes, moved_outputs
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import OUTPUTS, Case, Result
from zoowatch_probe.facts import Cause

Span = tuple[str, str]  # the builds on either side of a change; one build twice, for the machine


@dataclass(eq=False)
class Incident:
    """One failure of one job, from its beginning to its end."""

    change: Change  # a fix, for a failure that is older than the first build
    began: Span | None
    last: Result  # the latest result that has the failure, or may hide it
    ending: Change | None = None  # from the last result that shows it to the first that lacks it
    retired: bool = False  # The job was since redefined, and the new one does not fail so.
    removed: bool = False  # The job was since taken out of the zoo.
    # A failure can change its form and stay one failure. These are all its forms.
    keys: set[FailureKey] = field(default_factory=set)
    case: Case = ("", "", "")  # the job's names today

    @classmethod
    def of(cls, change: Change) -> "Incident":
        """Make the incident that `change` shows when nothing else is known of its job."""
        if change.direction == "regression":
            return cls(change, began=(change.old.build, change.new.build), last=change.new)
        if change.direction == "fix":
            return cls(change, began=None, last=change.old, ending=change)
        return cls(change, began=None, last=change.new)

    def __post_init__(self) -> None:
        self.keys.add(failure_key(self.change))
        self.case = self.failing.case

    @property
    def failing(self) -> Result:
        return self.change.failure.result

    @property
    def ended(self) -> Span | None:
        if self.ending is None:
            return None
        return self.ending.old.build, self.ending.new.build

    @property
    def is_open(self) -> bool:
        return not self.ending and not self.retired and not self.removed

    @property
    def mends_nothing(self) -> bool:
        """Whether it is only an end, and no fix: a test was added, or a worse failure came.

        A round may have reported it all the same, if a force-push has since hidden its beginning.
        """
        if self.began or not self.ending or self.change.kind not in set(Outcome):
            return False
        is_added_test = self.failing.cause == Cause.NO_SUCH_TEST
        return is_added_test or rules.is_traded(self.change.failure, self.ending.new)

    @property
    def is_flaky(self) -> bool:
        return any(key.kind == Outcome.FLAKY for key in self.keys)

    @property
    def latest_form(self) -> Change:
        """The failure as it last showed. Its message and its size can change while it stands."""
        first = self.change
        if first.timing or self.last is first.new:
            return first
        forms = []
        for change in rules.changes_between(first.old, self.last):
            if change.direction != "fix" and failure_key(change) in self.keys:
                forms.append(change)
        return min(forms, key=lambda form: form.signature != first.signature, default=first)


def failure_key(change: Change) -> FailureKey:
    signature = change.signature
    if change.kind in COUNTED:
        counts = counts_in(change.failure.result, change.kind) or {}
        return FailureKey(change.kind, subject=signature.gist, count=counts.get(signature.gist, 0))
    if change.kind == SHAPES:
        unknown = static_shapes.left_unknown(change.failure.result)
        return FailureKey(change.kind, subject=signature.pass_name, count=len(unknown))
    if change.checker == OUTPUTS:
        return FailureKey(change.kind, signature.stage, change.pass_name)
    return FailureKey(change.kind, signature.stage, signature.pass_name)


def incidents_in(results: Iterable[Result]) -> list[Incident]:
    """Find every job's incidents in `results`, which are in the order of their builds.

    Results in the middle of a stretch of equal ones may be left out. Untested ones say nothing.
    """
    by_identity: dict[str, list[Result]] = defaultdict(list)
    places: dict[str, int] = {}
    for result in filter(rules.is_tested, results):
        by_identity[result.identity].append(result)
        places.setdefault(result.build, len(places))

    # One name has several definitions if its model or its pipeline was edited.
    definitions_by_case: dict[Case, list[list[Result]]] = defaultdict(list)
    for definition in by_identity.values():
        for case in _names_today(definition):
            definitions_by_case[case].append(definition)

    incidents = []
    for case, definitions in definitions_by_case.items():
        definitions.sort(key=lambda definition: _planned_last(definition).arrival)
        is_removed = all(result.removed for result in definitions[-1])
        series = [_one_job_for_each_build(definition, case) for definition in definitions]
        for incident in _across_definitions(series, places):
            incident.case = case
            incident.removed = incident.is_open and is_removed
            incidents.append(incident)
    return incidents


def _planned_last(results: list[Result]) -> Result:
    return max(results, key=lambda result: result.arrival)


def _names_today(results: list[Result]) -> list[Case]:
    """Return the names of one job that are still in the zoo, or else its last name."""
    in_the_zoo = {result.case for result in results if not result.removed}
    return sorted(in_the_zoo) or [_planned_last(results).case]


def _one_job_for_each_build(results: list[Result], case: Case) -> list[Result]:
    """Choose among the results of a job that has had several names or limits.

    The chosen one has more than one result on a build where the machine changed.
    """
    by_build = defaultdict(list)
    for result in results:
        by_build[result.build].append(result)
    chosen = []
    for rivals in by_build.values():
        best = max(rivals, key=lambda result: (result.case == case, result.arrival))
        chosen += [rival for rival in rivals if (rival.job, rival.case) == (best.job, best.case)]
    return chosen


def _across_definitions(
    definitions: list[list[Result]], places: Mapping[str, int]
) -> list[Incident]:
    """Follow each definition of one job, the newest first.

    An edited job is never compared with its past. But a failure that it keeps stays open.
    """
    incidents: list[Incident] = []
    later_results: list[Result] = []
    for series in reversed(definitions):
        earlier = []
        for incident in _follow(series):
            if not any(_is_repeat(incident, later) for later in incidents):
                earlier.append(incident)
        for incident in earlier:
            if incident.is_open:
                last_place = places[incident.last.build]
                if incident.began and incident.began[0] == incident.began[1]:
                    last_place = places[incident.began[0]]  # The machine is the same for all.
                since = [result for result in later_results if places[result.build] >= last_place]
                _carry_over_edit(incident, since, incidents)
        incidents += earlier
        later_results += series
    return incidents


def _carry_over_edit(incident: Incident, since: list[Result], later: list[Incident]) -> None:
    """Let the results of the edited job, `since`, end an open `incident` of its earlier self.

    If one of the edited job's incidents, `later`, is the fix of that failure, the two become one.
    """
    for fix in later:
        if not fix.began and fix.keys & incident.keys and fix.last in since:
            incident.ending = fix.ending
            incident.last = fix.last
            later.remove(fix)
            return
    sightings = [rules.sighting(incident.change, result) for result in since]
    incident.retired = Seen.BEFORE in sightings


def _is_repeat(incident: Incident, later: Incident) -> bool:
    """Say whether `later`, of a later definition of the job, tells of the same failure."""
    if incident.change.signature != later.change.signature:
        return False
    return incident.began == later.began or (incident.is_open and later.is_open)


@dataclass(eq=False)
class _Standing:
    """A failure that has not been seen to end."""

    failure: Failure  # as it last showed
    incident: Incident | None  # None for one that was not seen to begin, or is no regression
    is_fixable: bool = True  # whether its end is news all the same
    first: Failure = field(init=False)  # as it first showed

    def __post_init__(self) -> None:
        self.first = self.failure


def _follow(series: Sequence[Result]) -> list[Incident]:
    """Find the incidents in the results of one definition of one job."""
    incidents: list[Incident] = []
    all_standing: list[_Standing] = []
    for index, result in enumerate(series):
        for standing in list(all_standing):
            if _has_ended(standing, result):
                all_standing.remove(standing)
                ending = Change.of("fix", standing.failure, result)
                if standing.incident:
                    standing.incident.ending = ending
                elif standing.is_fixable:
                    incidents.append(Incident.of(ending))
            elif standing.incident and _was_chance(standing.incident, standing.failure, result):
                all_standing.remove(standing)
                incidents.remove(standing.incident)
            elif standing.incident:
                standing.incident.last = result

        for failure in failures_in(result):
            change = None
            if continued := _goes_on(failure, all_standing):
                change = _creep(failure, continued.first)
                if change is None:
                    continue
            change = change or _onset(failure, series[:index])
            incident = None
            if change and change.direction == "regression":
                incident = Incident.of(change)
                incidents.append(incident)
            if incident or failure.kind != Outcome.FLAKY:
                all_standing.append(_Standing(failure, incident, is_fixable=change is None))

    for kind in COUNTED:
        incidents += _follow_counts(series, kind)
    return incidents + _follow_shapes(series) + _follow_moves(series)


def _has_ended(standing: _Standing, result: Result) -> bool:
    shown = presence(standing.failure, result)
    if shown is Presence.ALIKE and standing.incident:
        return rules.is_as_before(standing.incident.change, result)
    if shown is Presence.ABSENT:
        return True
    is_steady = result.outcome == Outcome.PASS and result.attempts >= rules.MOST_ATTEMPTS
    return standing.failure.kind == Outcome.FLAKY and is_steady


def _was_chance(incident: Incident, failure: Failure, result: Result) -> bool:
    """A single failed attempt is no evidence, once `result` fails so only sometimes."""
    is_single = incident.failing.attempts == failure.result.attempts == 1
    return is_single and presence(failure, result) is Presence.SOMETIMES


def _goes_on(failure: Failure, all_standing: list[_Standing]) -> _Standing | None:
    """If `failure` continues one that stands, note it as that one's new form, and return that."""
    for standing in reversed(all_standing):
        if not _continues(failure, standing):
            continue
        # A flaky job may fail in all of a few attempts, and is still flaky.
        if standing.failure.kind != Outcome.FLAKY or is_intermittent(failure.result):
            standing.failure = failure
        if standing.incident:
            standing.incident.keys.add(failure_key(Change.of("changed", failure, failure.result)))
        return standing
    return None


def _creep(failure: Failure, first: Failure) -> Change | None:
    """Return a regression if an error has grown by small steps, to far more than it `first` was."""
    if failure.kind == first.kind == PRECISION:
        has_grown = presence(failure, first.result) is Presence.ABSENT
    else:
        has_grown = is_far_wronger(failure, first)
    return Change.of("regression", failure, first.result) if has_grown else None


def _continues(failure: Failure, standing: _Standing) -> bool:
    if Outcome.FLAKY not in (failure.kind, standing.failure.kind):
        return rules.is_continued_by(standing.failure, failure)
    if standing.incident is None:
        return False
    return _in_one_attempt(failure).signature == _in_one_attempt(standing.failure).signature


def _in_one_attempt(failure: Failure) -> Failure:
    if failure.kind == Outcome.FLAKY:
        return attempt_failure(failure.result)
    return failure


def _onset(failure: Failure, earlier: Sequence[Result]) -> Change | None:
    """Compare `failure` with the latest of the `earlier` results that could have shown it.

    Returns None if the failure was always there.
    """
    for result in reversed(earlier):
        shown = presence(failure, result)
        direction = rules.direction_of(failure, result)
        # A build may have been flaky too, in too few attempts to count as its onset.
        if shown is Presence.PRESENT and failure.kind != Outcome.FLAKY:
            return None
        if direction and shown is not Presence.MASKED:
            return Change.of(direction, failure, result)
    # It has always been masked. What it means is then as between two builds.
    if earlier and rules.direction_of(failure, earlier[-1]) == "regression":
        return Change.of("regression", failure, earlier[-1])
    return None


def _follow_moves(series: Sequence[Result]) -> list[Incident]:
    """Find where outputs with no reference moved. A move back to where they were is a fix."""
    incidents: list[Incident] = []
    moves: list[Incident] = []  # those that have led to where the outputs are now
    summed = [result for result in series if result.checksums is not None]
    for previous, result in pairwise(summed):
        is_back = [rules.sighting(move.change, result) is Seen.BEFORE for move in moves]
        if any(is_back):
            for move in moves[is_back.index(True) :]:
                move.ending = replace(move.change, direction="fix", old=previous, new=result)
                moves.remove(move)
        else:
            # Small steps add up, so it is also held to where the last move left it.
            level = moves[-1].failing if moves else summed[0]
            if change := moved_outputs(previous, result) or moved_outputs(level, result):
                moves.append(Incident.of(change))
                incidents.append(moves[-1])
        if moves:
            moves[-1].last = result
    for move in moves[:-1]:
        move.retired = True  # The outputs that it made are gone.
    return incidents


def _follow_counts(series: Sequence[Result], kind: str) -> list[Incident]:
    incidents: list[Incident] = []
    counted = [result for result in series if counts_in(result, kind) is not None]
    for previous, result in pairwise(counted):
        standing = [incident for incident in incidents if incident.is_open]
        for incident in standing:
            if rules.sighting(incident.change, result) is Seen.BEFORE:
                incident.ending = replace(
                    incident.change, direction="fix", old=previous, new=result
                )
            else:
                incident.last = result
        standing_signatures = {incident.change.signature for incident in standing}
        for change in count_changes(previous, result, kind):
            if change.direction == "regression" or change.signature not in standing_signatures:
                incidents.append(Incident.of(change))
    return incidents


def _follow_shapes(series: Sequence[Result]) -> list[Incident]:
    """Find the types that each of `series` has lost, since the last result that vouches for any."""
    incidents: list[Incident] = []
    typed = [result for result in series if result.unknown_types is not None]
    last_showing: dict[Incident, Result] = {}
    witness = None
    for previous, result in pairwise(typed):
        if static_shapes.vouches(previous):
            witness = previous
        standing = [incident for incident in incidents if incident.is_open]
        for incident in standing:
            seen = rules.sighting(incident.change, result)
            if seen is Seen.BEFORE:
                old = last_showing.get(incident, incident.failing)
                incident.ending = replace(incident.change, direction="fix", old=old, new=result)
                continue
            incident.last = result
            if seen is Seen.AFTER:
                last_showing[incident] = result
        if not standing and (gain := lost_shapes("fix", result, previous)):
            incidents.append(Incident.of(gain))
        loss = lost_shapes("regression", witness, result) if witness else None
        if loss and not any(_is_same_loss(incident, loss) for incident in standing):
            incidents.append(Incident.of(loss))
    return incidents


def _is_same_loss(incident: Incident, loss: Change) -> bool:
    return incident.change.old is loss.old and failure_key(loss) in incident.keys
