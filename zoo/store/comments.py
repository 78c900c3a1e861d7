"""What `watch` has told the pull requests of culprits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from zoowatch.zoo.records.results import now
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import rows_of

State = Literal["sending", "told", "fixed"]


@dataclass(frozen=True)
class Told:
    """One regression, on one pull request."""

    id: str
    follows: str
    repository: str
    pr: int
    failure: str  # what its comments' markers are made from; equal in every store
    records: list[str]  # the ids of its jobs in raw.reported
    build: str  # the culprit
    state: State = "sending"


def stored_told(store: Store, follows: str, repository: str) -> list[Told]:
    query = """
        SELECT * EXCLUDE (changed_at) FROM raw.comments
        WHERE follows = ? AND lower(repository) = lower(?) ORDER BY changed_at, id
    """
    with store.reading() as connection:
        return [Told(**row) for row in rows_of(connection, query, follows, repository)]


def put_told(store: Store, rows: Iterable[Told]) -> None:
    store.put({"comments": [vars(each) | {"changed_at": now()} for each in rows]})
