"""Tells each recipient of each regression once, and of its fix once.

A round puts its news into the outbox as announcements. A recipient is a webhook, or the pull
request of a culprit. Its delivery is recorded as unconfirmed before anything is sent, and stays
due until it is confirmed. So whatever a kill or a timeout leaves in doubt, the next round settles.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from zoowatch.zoo.reports.comments import CommentText
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.outbox import (
    Announcement,
    Delivery,
    DeliveryState,
    Event,
    add_announcement,
    put_deliveries,
    stored_announcements,
    stored_deliveries,
)


@dataclass(frozen=True)
class Culprit:
    """The commit that a search has confirmed as the cause of a regression."""

    commit: str
    pr: int | None  # as the commit's subject names it
    marker_key: str  # names the failure alike in every store, and in every release of zoowatch


@dataclass(frozen=True)
class News:
    """What a round knows of one event. This is all that the outbox knows of regressions.

    Every round has the news of every past fix, so the texts are made only when they are needed.
    """

    id: str  # of its announcement
    event: Event
    regression: str | None  # its id; None for a head that does not build
    webhook_content: Callable[[], dict[str, Any]]
    comment_text: Callable[[], CommentText] | None = None
    culprit: Culprit | None = None
    is_reminder: bool = False  # It is needless if its regression has not been announced before.


class Outbox:
    """The announcements about one watched branch or package, and their deliveries."""

    def __init__(self, store: Store, follows: str) -> None:
        self.follows = follows
        self.news: dict[str, News] = {}  # of this round, by id
        self._store = store
        self._is_dry = False
        self._announcements = {stored.id: stored for stored in stored_announcements(store, follows)}
        self._deliveries: dict[tuple[str, str], Delivery] = {}
        for delivery in stored_deliveries(store):
            self._deliveries[delivery.announcement, delivery.recipient] = delivery

    def put(self, news: Sequence[News], head: str) -> None:
        """Announce those of `news` that no round has announced yet, as seen on `head`."""
        # The fixes go first, as a new failure may have come behind one. A reminder goes before
        # its regression, so that it is found needless even if the round is killed in between.
        for item in sorted(news, key=lambda item: (item.event != "fix", not item.is_reminder)):
            self.news[item.id] = item
            if item.id in self._announcements:
                continue
            is_needless = item.is_reminder and item.regression not in self._announcements
            announcement = Announcement(
                id=item.id,
                regression=item.regression,
                follows=self.follows,
                event=item.event,
                head=head,
                content={} if is_needless else item.webhook_content(),
            )
            add_announcement(self._store, announcement)
            self._announcements[item.id] = announcement

    def due(self, recipient: str) -> Iterator[Announcement]:
        """Yield what `recipient` is still to be told, oldest first.

        A regression that the caller confirms on the way makes its fix due in the same loop.
        """
        for announcement in self._announcements.values():
            if self._is_due(announcement, recipient):
                yield announcement

    def _is_due(self, announcement: Announcement, recipient: str) -> bool:
        state = self.state(announcement.id, recipient)
        if state == "confirmed":
            return False
        if state == "unconfirmed":
            return True
        if announcement.event == "fix":  # It is told only to those who have heard of the failure.
            assert announcement.regression
            return self.state(announcement.regression, recipient) == "confirmed"
        # A recipient that is new, or was down, is not told of what has since passed.
        return self.stands(announcement.id)

    def stands(self, announcement_id: str) -> bool:
        """Say whether that failure is there in this round, with nothing to excuse it."""
        return announcement_id in self.news and self.news[announcement_id].event != "fix"

    def delivery(self, announcement_id: str, recipient: str) -> Delivery | None:
        return self._deliveries.get((announcement_id, recipient))

    def state(self, announcement_id: str, recipient: str) -> DeliveryState | None:
        delivery = self.delivery(announcement_id, recipient)
        return delivery.state if delivery else None

    def record(self, deliveries: Sequence[Delivery], state: DeliveryState) -> None:
        """Give all of `deliveries` this `state`, in one write."""
        changed = [replace(delivery, state=state) for delivery in deliveries]
        if changed and not self._is_dry:
            put_deliveries(self._store, changed)
        for delivery in changed:
            self._deliveries[delivery.announcement, delivery.recipient] = delivery

    def for_dry_run(self) -> "Outbox":
        """Return a copy that stores none of the deliveries that it records."""
        dry = copy.copy(self)
        dry._deliveries = dict(self._deliveries)
        dry._is_dry = True
        return dry
