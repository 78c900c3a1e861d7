"""When an excuse ends and its regression still stands, one round fails, and announces that.

A job's record says whether the last round found it excused. An excuse can also begin and end
between two rounds, so the record lists the ended excuses that a round has answered for.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from zoowatch.zoo.analysis.regressions.regression import Member, Regression
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedFailures
from zoowatch.zoo.analysis.triage.known import Known, entries_for, excuse_id
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class Lapses:
    known: Known
    withdrawn: Mapping[str, AcknowledgedFailures]

    def ended_excuses(self, member: Member) -> set[str]:
        """Return the ids of the excuses that were made for `member`, if it now has none."""
        if member.excuse or not member.is_open or member.onset is None:
            return set()
        entries = {**self.known.entries, **self.withdrawn}
        if not entries:
            return set()
        names = set(entries_for(entries, member.incident.latest_form))
        for name, entry in entries.items():  # A failure can outgrow its acknowledgement.
            if isinstance(entry, AcknowledgedFailures) and entry.covers(member.change):
                names.add(name)
        return {excuse_id(name, entries[name]) for name in names}

    def is_due(self, member: Member, record: Reported) -> bool:
        """Say whether `member` has lost an excuse, and no round has failed for that yet."""
        if member.excuse or not member.is_open:
            return False
        return record.excused or not self.ended_excuses(member).issubset(record.ended_excuses)

    def _answering(self, record: Reported, round_id: str) -> Reported:
        """Let a `record` that this round opens answer for its job's acknowledgements that ended.

        A shallow clone cannot prove that one was for this very failure. When a later round can,
        that is no news.
        """
        if record.opened_in != round_id:
            return record
        ended = set(record.ended_excuses)
        for name, entry in {**self.known.entries, **self.withdrawn}.items():
            has_ended = name in self.known.lapsed or name in self.withdrawn
            if has_ended and isinstance(entry, AcknowledgedFailures) and entry.names(record.case):
                ended.add(excuse_id(name, entry))
        return replace(record, ended_excuses=sorted(ended))

    def concluded(
        self, changed: Iterable[Reported], regressions: Iterable[Regression], round_id: str
    ) -> list[Reported]:
        """Add to the records that a round has `changed` what it finds of excuses and lapses."""
        by_id = {record.id: self._answering(record, round_id) for record in changed}
        for regression in regressions:
            lapsing: dict[str, list[tuple[Member, Reported]]] = defaultdict(list)
            for member in regression.members:
                for record in member.standing_records:
                    if member.excuse and member.is_open and not record.excused:
                        by_id[record.id] = replace(by_id.get(record.id, record), excused=True)
                    elif self.is_due(member, record):
                        lapsing[record.regression].append((member, record))

            for jobs in lapsing.values():
                # A round that is killed changes no record, so the next one gets the same id.
                lapse = digest("lapse", min((job.id, job.opened_in or "") for _, job in jobs))
                for member, record in jobs:
                    by_id[record.id] = replace(
                        by_id.get(record.id, record),
                        opened_in=round_id,
                        excused=False,
                        ended_excuses=sorted({*record.ended_excuses, *self.ended_excuses(member)}),
                        lapse=lapse,
                    )
        return list(by_id.values())
