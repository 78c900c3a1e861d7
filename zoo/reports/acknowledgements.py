"""What `ack` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from zoowatch.zoo.analysis.decisions import State, state_of
from zoowatch.zoo.analysis.triage.acknowledgements import (
    AcknowledgedFailures,
    Acknowledgement,
    latest_form,
)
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
        is_fixed = not record.withdrawn_at and _is_fixed(history, record)
        return cls(
            record.name,
            record.regression,
            record.title,
            "withdrawn" if record.withdrawn_at else "fixed" if is_fixed else state_of(record),
            record.reason,
            record.owner,
            record.until.isoformat() if record.until else None,
            record.link,
            datetime.fromtimestamp(record.made_at / 1e6, UTC).isoformat(timespec="seconds"),
            sorted({model for model, _, _ in cases}),
            [CoveredJob(*case) for case in cases],
        )


@dataclass(frozen=True)
class AckResult(CommandResult):
    """Those that the command made, withdrew or lists."""

    acknowledgements: list[Ack]

    @classmethod
    def of(cls, history: History, records: Sequence[Acknowledgement]) -> "AckResult":
        return cls([Ack.of(history, each) for each in records], exit_status=Exit.DONE, problems=[])


def _is_fixed(history: History, record: Acknowledgement) -> bool:
    entry = history.known.get(record.name)
    if not isinstance(entry, AcknowledgedFailures):
        return False
    incidents = (m.incident for each in history.regressions() if each.onset for m in each.members)
    own = [
        each for each in incidents if entry.covers(each.change) or entry.covers(latest_form(each))
    ]
    return bool(own) and all(each.ending for each in own)
