"""Places the beginning and the end of each incident, with what searches have found.

A finding counts only for the very jobs and failures that its search followed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from zoowatch.zoo.analysis.history.incidents import Incident, Span, failure_key
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.regression import Member, Transition
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.machines import Machine, what_differs
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Finding, Search, SearchedJob, Status
from zoowatch.zoo.records.specs import abbreviate

Machines = Callable[[str | None], Machine | None]  # looks a description up by its id


class _Sought(NamedTuple):
    """What a search asks: where did this failure of this job begin, or end?"""

    is_fix: bool
    identity: str
    failure: FailureKey


def searched_job(change: Change) -> SearchedJob:
    """Return what a search for `change` stores, to say which failure it followed."""
    model, pipeline, target = change.new.case
    return SearchedJob(model, pipeline, target, change.new.identity, _sought(change).failure)


def _sought(change: Change) -> _Sought:
    if change.timing:  # Each measurement can put another pass first.
        key = FailureKey(change.kind)
    else:  # A search for a count that fell in two steps finds only one of them.
        key = replace(failure_key(change), count=None)
    return _Sought(change.direction == "fix", change.new.identity, key)


def note_on_the_machine(old: Result, new: Result, machines: Machines) -> str:
    """Say that `new` has replaced `old` on one build, and what differs between their machines."""
    differences = what_differs(machines(old.machine), machines(new.machine))
    return abbreviate(f"The same build, {new.build}, now gives another result. {differences}")


class Findings:
    def __init__(
        self, searches: Sequence[Search] = (), machines: Machines = lambda _: None
    ) -> None:
        """Index the findings of `searches`, which come latest first."""
        self._machines = machines
        self._answers: dict[_Sought, list[tuple[Search, Finding]]] = defaultdict(list)
        for search in searches:
            for finding in search.findings:
                for job in finding.jobs:
                    sought = _Sought(search.fix, job.identity, job.failure)
                    self._answers[sought].append((search, finding))

    def members_on(self, line: Line, incidents: Sequence[Incident]) -> list[Member]:
        """Make a member of each of the `incidents`, which are all that `line` has."""
        turns: dict[_Sought, list[Span]] = defaultdict(list)
        for incident in incidents:
            if incident.began:
                turns[_sought(incident.change)].append(incident.began)
            if incident.ending and incident.ended:
                turns[_sought(incident.ending)].append(incident.ended)

        def transition(change: Change | None, span: Span | None) -> Transition | None:
            if change is None or span is None:
                return None
            before, after = line.build(span[0]), line.build(span[1])
            if change.new.build == change.old.build:
                return Transition(before, after, finding=self._of_the_machine(change))
            sought = _sought(change)
            for search, finding in self._answers.get(sought, ()):
                if _explains(search, finding, line, span, turns[sought]):
                    return Transition(before, after, search, finding)
            return Transition(before, after)

        members = []
        for incident in incidents:
            member = Member(
                incident=incident,
                line=line,
                change=incident.change,
                case=incident.case,
                onset=transition(incident.change, incident.began),
                fix=transition(incident.ending, incident.ended),
                is_open=incident.is_open,
            )
            members.append(member)
        return members

    def _of_the_machine(self, change: Change) -> Finding:
        """Make the finding for a `change` within one build, which needs no search."""
        return Finding(
            status=Status.MACHINE,
            candidates=[],
            last_before=change.old.build,
            first_after=change.new.build,
            kind=change.kind,
            stage=change.signature.stage,
            pass_name=change.pass_name,
            message=change.message,
            models=[change.new.model],
            pipelines=[change.new.pipeline],
            note=note_on_the_machine(change.old, change.new, self._machines),
            jobs=[searched_job(change)],
        )


def _explains(
    search: Search, finding: Finding, line: Line, span: Span, turns: Iterable[Span]
) -> bool:
    """Say whether `finding` is about the turn at `span`, of all the `turns` that its job took."""
    places = line.places
    if finding.last_before in places and finding.first_after in places:
        starts_before_its_end = places[finding.last_before] < places[span[1]]
        return starts_before_its_end and places[span[0]] < places[finding.first_after]

    # The finding lies in a merged branch, or among the commits of two releases. A search leaves
    # the line at the last turn that it sees.
    tested = {step.build for step in search.steps if step.build in places}
    if not tested.issuperset(span):
        return False
    newest_tested = max(places[label] for label in tested)
    return not any(places[span[1]] < places[after] <= newest_tested for _, after in turns)
