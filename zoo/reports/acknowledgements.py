"""What `ack` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedFailures, Acknowledgement
from zoowatch.zoo.analysis.triage.decisions import State, state_of
from zoowatch.zoo.history import History
from zoowatch.zoo.reports.documents import CommandResult, Exit


@dataclass(frozen=True)
class CoveredJob:
    model: str
    pipeline: str
    target: str


@dataclass(frozen=True)
class Ack:
    id: str
    regression: str
    title: str
    state: State | Literal["fixed", "withdrawn"]
    reason: str
    owner: str | None
    until: str | None
    link: str | None
    made_at: str
    models: list[str]
    jobs: list[CoveredJob]

    @classmethod
    def of(cls, history: History, record: Acknowledgement) -> "Ack":
        cases = sorted({job.case for job in record.jobs})
        has_lapsed = record.name in history.known.lapsed
        state: State | Literal["fixed", "withdrawn"] = state_of(record, has_lapsed)
        if record.withdrawn_at:
            state = "withdrawn"
        elif _is_fixed(history, record):
            state = "fixed"
        return cls(
            id=record.name,
            regression=record.regression,
            title=record.title,
            state=state,
            reason=record.reason,
            owner=record.owner,
            until=record.until.isoformat() if record.until else None,
            link=record.link,
            made_at=datetime.fromtimestamp(record.made_at / 1e6, UTC).isoformat(timespec="seconds"),
            models=sorted({model for model, _, _ in cases}),
            jobs=[CoveredJob(*case) for case in cases],
        )


@dataclass(frozen=True)
class AckResult(CommandResult):
    """The acknowledgements that the command made, withdrew or lists."""

    acknowledgements: list[Ack]

    @classmethod
    def of(cls, history: History, records: Sequence[Acknowledgement]) -> "AckResult":
        acknowledgements = [Ack.of(history, record) for record in records]
        return cls(acknowledgements, exit_status=Exit.DONE, problems=[])


def _is_fixed(history: History, record: Acknowledgement) -> bool:
    entry = history.known.entries.get(record.name)
    if not isinstance(entry, AcknowledgedFailures):
        return False
    covered = []
    for regression in history.regressions():
        for member in regression.members:
            forms = (member.change, member.incident.latest_form)
            if member.onset and any(map(entry.covers, forms)):
                covered.append(member)
    return bool(covered) and all(member.fix for member in covered)
