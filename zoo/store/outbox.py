"""The outbox's tables: what `watch` announces, and how far each recipient has got it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import read_rows
from zoowatch.zoo.support.hashing import digest

Event = Literal["regression", "fix", "unbuildable"]
# An unconfirmed delivery may have arrived. One that failed has not.
DeliveryState = Literal["unconfirmed", "confirmed", "failed"]


@dataclass(frozen=True)
class Announcement:
    """One event that each recipient is to hear of once. It never changes after it is made."""

    id: str  # A regression is announced under its own id.
    regression: str | None
    follows: str
    event: Event
    head: str
    content: dict[str, Any]  # for a webhook; empty if the event is not for webhooks


@dataclass(frozen=True)
class Delivery:
    """Says how far one announcement has got with one recipient."""

    announcement: str
    recipient: str
    state: DeliveryState
    pr: int | None = None  # of a comment
    marker_key: str | None = None  # what a comment's marker is made from


def fix_id(regression: str) -> str:
    """Return the id under which the fix of the regression with this id is announced."""
    return digest("fix", regression)


def unbuildable_id(first_head: str) -> str:
    """Return the id under which the broken heads that start at `first_head` are announced."""
    return digest("unbuildable", "", "", first_head)


def webhook_recipient(name: str) -> str:
    return f"webhook:{name}"


def github_recipient(repository: str) -> str:
    """Return the recipient that stands for the culprits' pull requests in `repository`."""
    return f"github:{repository.lower()}"


def stored_announcements(store: Store, follows: str) -> list[Announcement]:
    """Return what the rounds that watch `follows` have announced, oldest first."""
    query = "SELECT * EXCLUDE (arrival) FROM raw.announcements WHERE follows = ? ORDER BY arrival"
    rows = read_rows(store, query, follows)
    for row in rows:
        row["content"] = json.loads(row["content"])
    return [Announcement(**row) for row in rows]


def add_announcement(store: Store, announcement: Announcement) -> None:
    row = vars(announcement) | {"content": json.dumps(announcement.content)}
    store.put({"announcements": [row]})


def stored_deliveries(store: Store) -> list[Delivery]:
    rows = read_rows(store, "SELECT * EXCLUDE (arrival) FROM raw.deliveries")
    return [Delivery(**row) for row in rows]


def put_deliveries(store: Store, deliveries: Iterable[Delivery]) -> None:
    store.put({"deliveries": [vars(delivery) for delivery in deliveries]})
