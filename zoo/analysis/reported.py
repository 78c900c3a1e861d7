"""What is new to a round of `watch`: whatever no earlier round has reported.

Each job of each reported regression has a record. It is found again by its job and its failure,
never by a position in the history, so merges, force-pushes and partial rounds change nothing.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from zoowatch.zoo.analysis.history.incidents import failure_key
from zoowatch.zoo.analysis.regressions import Member, Regression
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.support.hashing import digest


def new_id() -> str:
    return uuid.uuid4().hex


def fix_id(regression: str) -> str:
    """The id under which that regression's fix is announced."""
    return digest("fix", regression)


@dataclass(frozen=True)
class Reported:
    regression: str  # the id that its jobs share
    follows: str | None
    identity: str
    model: str
    pipeline: str
    target: str
    failure: str  # its `failure_key`
    build: str
    opened_in: str | None = None  # a round's id; None until one has ended with it in its report
    closed_in: str | None = None
    id: str = field(default_factory=new_id)

    @property
    def case(self) -> Case:
        return self.model, self.pipeline, self.target

    @classmethod
    def of(cls, member: Member, regression: str, follows: str) -> "Reported":
        incident = member.incident
        job, key = incident.failing, failure_key(incident.change)
        return cls(regression, follows, job.identity, *incident.case, key, job.build)


@dataclass(frozen=True)
class Match:
    """A record, and where the store shows its failure today."""

    record: Reported
    regression: Regression
    member: Member


def match_records(records: Iterable[Reported], regressions: Sequence[Regression]) -> list[Match]:
    """A record that is not closed takes an open incident if there is one, or else the latest."""
    members: dict[object, list[tuple[Regression, Member]]] = defaultdict(list)
    for regression in regressions:
        for member in regression.members:
            for job in (member.incident.case, member.incident.failing.identity):
                members[job].append((regression, member))

    matches = []
    for record in records:
        found = [
            (regression, member)
            for regression, member in members[record.case] + members[record.identity]
            if _is_of(record, member) and not (record.closed_in and member.incident.is_open)
        ]
        found = [each for each in found if each[1].incident.is_open] or found
        # Two names for one file are two members with one identity.
        found = [each for each in found if each[1].incident.case == record.case] or found
        if found:
            matches.append(Match(record, *max(found, key=lambda each: _recency(each[1]))))
    return matches


def _is_of(record: Reported, member: Member) -> bool:
    change = member.incident.change
    if change.timing:  # A job can be slowed down twice, and the leading pass is only a guess.
        return record.failure.split()[0] == change.kind and member.spans(record.build)
    return record.failure in member.incident.keys


def _recency(member: Member) -> tuple[bool, int]:
    return member.incident.is_open, member.line.places[member.incident.last.build]


def records_to_open(
    regressions: Sequence[Regression],
    records: Sequence[Reported],
    watched: Collection[Regression],
    zoo: Collection[Case],
    follows: str,
) -> list[Reported]:
    """For the failing jobs of the zoo that have none. `watched` began while it was watched.

    A job that is seen late joins its regression, which fails the round and is not sent again.
    """
    matches = match_records([each for each in records if not each.closed_in], regressions)
    recorded = {each.member.incident for each in matches}
    ids = {m.regression: m.record.regression for m in matches if m.member.incident.is_open}
    return [
        Reported.of(member, ids.setdefault(regression, new_id()), follows)
        for regression in regressions
        if regression in watched and not regression.excuse
        for member in regression.members
        if member.incident.is_open and member.incident.case in zoo
        if member.incident not in recorded
    ]


def as_concluded(
    records: Sequence[Reported], regressions: Sequence[Regression], round_id: str
) -> list[Reported]:
    """The records that change when that round's report is out.

    One whose failure the store no longer shows is closed, or it would hide the next of its kind.
    """
    standing = [each for each in records if not each.closed_in]
    matches = {each.record.id: each for each in match_records(standing, regressions)}
    changed = []
    for record in standing:
        match = matches.get(record.id)
        if match is None or match.member.incident.ending or match.member.incident.retired:
            changed.append(replace(record, closed_in=round_id))
        elif (incident := match.member.incident).is_open:
            # It follows its job through an edit and a new name, which may come one after the other.
            model, pipeline, _ = incident.case
            opened_in = record.opened_in or (None if match.regression.excuse else round_id)
            job = {"model": model, "pipeline": pipeline, "identity": incident.failing.identity}
            if (current := replace(record, opened_in=opened_in, **job)) != record:
                changed.append(current)
    return changed
