"""What `watch` keeps: its rounds, and what it has reported."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from zoowatch.zoo.analysis.reported import Reported
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.records.results import Case, now
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Row, rows_of
from zoowatch.zoo.support.hashing import digest

# A round's jobs. Where it knows that one has no verdict, the value says why.
Zoo = Mapping[Case, str | None]


@dataclass
class Round:
    follows: str
    head: str
    base: str | None = None
    # None while it runs, and for one that was stopped.
    state: Literal["complete", "partial", "unbuildable"] | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started_at: int = field(default_factory=now)
    finished_at: int | None = None
    zoo: str | None = None  # None for a round from before format 4
    verdict: Verdict | None = None

    @property
    def has_results(self) -> bool:
        return self.state in ("complete", "partial")


def stored_rounds(store: Store) -> list[Round]:
    """Oldest first."""
    query = """
        SELECT * EXCLUDE (run) REPLACE (
            epoch_us(started_at) AS started_at, epoch_us(finished_at) AS finished_at
        ) FROM raw.rounds ORDER BY started_at
    """
    return [Round(**row) for row in _read(store, query)]


def stored_zoo(store: Store, key: str) -> Zoo:
    query = "SELECT unnest(jobs, recursive := true) FROM raw.zoos WHERE id = ?"
    return {(r["model"], r["pipeline"], r["target"]): r["doubt"] for r in _read(store, query, key)}


def add_zoo(store: Store, zoo: Zoo) -> str:
    """Returns its id."""
    names = ("model", "pipeline", "target", "doubt")
    jobs = [dict(zip(names, (*case, zoo[case]), strict=True)) for case in sorted(zoo)]
    key = digest(jobs)
    store.put({"zoos": [{"id": key, "jobs": jobs}]})
    return key


def stored_records(store: Store, follows: str | None) -> list[Reported]:
    query = """
        SELECT * EXCLUDE (changed_at) FROM raw.reported WHERE follows IS NOT DISTINCT FROM ?
        ORDER BY changed_at, id
    """
    return [Reported(**row) for row in _read(store, query, follows)]


def record_rows(records: Iterable[Reported]) -> list[Row]:
    return [vars(each) | {"changed_at": now()} for each in records]


def _read(store: Store, query: str, *parameters: object) -> list[Row]:
    with store.reading() as connection:
        return rows_of(connection, query, *parameters)
