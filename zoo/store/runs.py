"""The commands that have written to the store, and how far each got."""

import socket
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import rows_of
from zoowatch.zoo.support.locks import is_deserted

HEARTBEAT = timedelta(seconds=30)


@dataclass(frozen=True)
class Run:
    id: str
    command: str | None
    host: str | None
    started_at: datetime
    finished_at: datetime | None
    seen_at: datetime
    planned: int
    known: int
    done: int
    untested: int
    is_gone: bool = False  # Its process is known to have ended.

    @property
    def left(self) -> int:
        return self.untested + max(self.planned - self.done, 0)

    @property
    def state(self) -> Literal["complete", "incomplete", "running", "stopped"]:
        """A run that was stopped shows at once on its own host, if no other is recording there.

        Otherwise only its silence tells.
        """
        if self.finished_at:
            return "incomplete" if self.left else "complete"
        if self.is_gone:
            return "stopped"
        silence = datetime.now(UTC).replace(tzinfo=None) - self.seen_at
        return "running" if abs(silence) < 3 * HEARTBEAT else "stopped"


def all_runs_ended(store: Store) -> bool:
    """Decide whether it is certain that no run of this host still records in `store`."""
    return is_deserted(store.path)


def stored_runs(store: Store, most: int) -> list[Run]:
    """Return the `most` runs that were heard of last, the latest first."""
    query = """
        WITH recent AS (FROM raw.runs ORDER BY arrival DESC LIMIT ?), tried AS (
            SELECT run, job, bool_and(outcome = 'untested') AS lost
            FROM raw.attempts WHERE run IN (SELECT id FROM recent) GROUP BY ALL
        ), tally AS (
            SELECT run AS id, count(*) AS done, count(*) FILTER (lost) AS untested
            FROM tried GROUP BY ALL
        )
        SELECT id, command, host, started_at, finished_at, coalesce(seen_at, started_at) AS seen_at,
            coalesce(planned, done, 0) AS planned, coalesce(known, 0) AS known,
            coalesce(done, 0) AS done, coalesce(untested, 0) AS untested
        FROM recent LEFT JOIN tally USING (id) ORDER BY arrival DESC
    """
    with store.reading() as connection:
        rows = rows_of(connection, query, most)
        # While this reads, no run can store its end, and so none can end well and let go.
        ended = all_runs_ended(store)
    return [Run(**row, is_gone=ended and row["host"] == socket.gethostname()) for row in rows]
