"""What `watch` keeps: its rounds, and what it has reported."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, read_rows
from zoowatch.zoo.support.hashing import digest

# A round's jobs. Where it knows that one has no verdict, the value says why.
Zoo = Mapping[Case, str | None]


@dataclass
class Round:
    follows: str
    head: str
    base: str | None = None
    # The state, the zoo and the verdict are None while it runs, and for one that was stopped.
    state: Literal["complete", "partial", "unbuildable"] | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started_at: int = field(default_factory=now)
    finished_at: int | None = None
    zoo: str | None = None
    verdict: Verdict | None = None

    @property
    def has_results(self) -> bool:
        return self.state in ("complete", "partial")


def stored_rounds(store: Store) -> list[Round]:
    """List the rounds of all watches, oldest first."""
    query = """
        SELECT * EXCLUDE (run, arrival) REPLACE (
            epoch_us(started_at) AS started_at, epoch_us(finished_at) AS finished_at
        ) FROM raw.rounds ORDER BY arrival
    """
    return [Round(**row) for row in read_rows(store, query)]


def stored_zoo(store: Store, zoo_id: str) -> Zoo:
    query = "SELECT unnest(jobs, recursive := true) FROM raw.zoos WHERE id = ?"
    zoo = {}
    for row in read_rows(store, query, zoo_id):
        zoo[row["model"], row["pipeline"], row["target"]] = row["doubt"]
    return zoo


def add_zoo(store: Store, zoo: Zoo) -> str:
    """Store a round's jobs, and return the id of that list."""
    jobs = []
    for (model, pipeline, target), doubt in sorted(zoo.items()):
        jobs.append({"model": model, "pipeline": pipeline, "target": target, "doubt": doubt})
    zoo_id = digest(jobs)
    store.put({"zoos": [{"id": zoo_id, "jobs": jobs}]})
    return zoo_id


def stored_records(store: Store) -> list[Reported]:
    """List the records of all watches, oldest first."""
    query = "SELECT * EXCLUDE (arrival) FROM raw.reported ORDER BY number, id"
    rows = read_rows(store, query)
    for row in rows:
        row["failure"] = FailureKey(**row["failure"])
        row["excused"] = bool(row["excused"])
        row["ended_excuses"] = row["ended_excuses"] or []
    return [Reported(**row) for row in rows]


def record_rows(records: Iterable[Reported]) -> list[Row]:
    return [asdict(record) for record in records]
