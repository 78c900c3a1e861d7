"""What is new to a round of `watch`: whatever no earlier round has reported.

Each job of each reported regression has a record. It is found again by its job and its failure,
never by a position in the history, so merges, force-pushes and partial rounds change nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.history.incidents import failure_key
from zoowatch.zoo.analysis.regressions.regression import Member, Regression, members_by_job
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Case


def with_records(members: Sequence[Member], records: Iterable[Reported]) -> list[Member]:
    """Give each of the `records` to the member whose failure it stands for, if there is one."""
    by_job = members_by_job(members)
    matched: dict[Member, list[Reported]] = defaultdict(list)
    for record in records:
        of_that_job = by_job[record.case] + by_job[record.identity]
        candidates = [member for member in of_that_job if _may_stand_for(record, member)]
        if candidates:
            best = max(candidates, key=lambda member: _fit(record, member))
            matched[best].append(record)
    return [replace(member, records=tuple(matched[member])) for member in members]


def _may_stand_for(record: Reported, member: Member) -> bool:
    if record.closed_in and member.is_open:
        return False
    if member.change.timing:  # A job can be slowed down twice, and the leading pass is a guess.
        return record.failure.kind == member.change.kind and member.stands_on(record.build)
    return record.failure in member.incident.keys


def _fit(record: Reported, member: Member) -> tuple[int, ...]:
    """Rank the failures that `record` may stand for.

    One that is open comes before all others, unless the machine has ended the record's own.
    """
    return (
        member.is_open and member.stands_on(record.build),
        _has_ended_with_the_machine(record, member),
        member.is_open,
        member.case == record.case,  # Two names for one file are two members with one identity.
        bool(record.closed_in) and member.stands_on(record.build),
        member.line.places[member.incident.last.build],
    )


def _has_ended_with_the_machine(record: Reported, member: Member) -> bool:
    """Tell whether `record` still stands for `member`, which a change of the machine has fixed."""
    if record.closed_in or not (member.fix and member.fix.is_the_machines):
        return False
    return record.build == member.fix.after.label or member.stands_on(record.build)


def records_to_open(
    regressions: Iterable[Regression], zoo: Collection[Case], follows: str
) -> list[Reported]:
    """Make a record for each failing job of the `zoo` that has none.

    A job that is seen late joins its regression. It fails the round, and nothing is sent again.
    """
    records = []
    for regression in regressions:
        stored_id = regression.records[0].regression if regression.records else regression.id
        for member in regression.members:
            if member.is_open and member.case in zoo and not member.standing_records:
                model, pipeline, target = member.case
                record = Reported(
                    regression=stored_id,
                    follows=follows,
                    identity=member.failing.identity,
                    model=model,
                    pipeline=pipeline,
                    target=target,
                    failure=failure_key(member.change),
                    build=member.failing.build,
                    excused=bool(member.excuse),
                )
                records.append(record)
    return records


def as_concluded(
    records: Iterable[Reported], regressions: Iterable[Regression], round_id: str
) -> list[Reported]:
    """Return the `records` that change when that round's report is out, in their new state.

    One whose failure the store no longer shows is closed, or it would hide the next of its kind.
    """
    member_of = {}
    for regression in regressions:
        for member in regression.members:
            for record in member.standing_records:
                member_of[record.id] = member

    changed = []
    for record in records:
        if record.closed_in:
            continue
        if record.id not in member_of:
            changed.append(replace(record, closed_in=round_id))
            continue
        member = member_of[record.id]
        if member.fix or member.incident.retired:
            changed.append(replace(record, closed_in=round_id))
        elif member.is_open:
            # It follows its job through an edit and a new name, which may come one after the other.
            model, pipeline, _ = member.case
            current = replace(
                record, model=model, pipeline=pipeline, identity=member.failing.identity
            )
            if not record.opened_in and not member.excuse:
                current = replace(current, opened_in=round_id)
            if current != record:
                changed.append(current)
    return changed
