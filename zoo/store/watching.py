"""What `watch` keeps: its rounds, and what it has told each webhook."""

import uuid
from dataclasses import dataclass, field
from typing import Literal

from zoo.results import now
from zoo.store.database import Store
from zoo.store.rows import rows_of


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


@dataclass(frozen=True)
class Notice:
    """A regression goes by its signature and one failing job, which no bisect changes."""

    id: str
    webhook: str
    event: str
    signature: str
    model: str
    build: str


def stored_rounds(store: Store) -> list[Round]:
    """Oldest first."""
    query = """
        SELECT * EXCLUDE (run) REPLACE (
            epoch_us(started_at) AS started_at, epoch_us(finished_at) AS finished_at
        ) FROM raw.rounds ORDER BY started_at
    """
    with store.reading() as connection:
        return [Round(**row) for row in rows_of(connection, query)]


def stored_notices(store: Store) -> list[Notice]:
    with store.reading() as connection:
        return [
            Notice(**row)
            for row in rows_of(connection, "SELECT * EXCLUDE (sent_at) FROM raw.notices")
        ]


def add_notice(store: Store, notice: Notice) -> None:
    store.put({"notices": [vars(notice) | {"sent_at": now()}]})
