"""Delivers the outbox to the pull requests of culprits, as comments.

A comment's marker lists what it tells of, and is looked for before anything is sent. So neither a
kill, a lost answer nor a lost store makes a second comment. The store only saves the look.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from zoowatch.runners.watch.github.client import GitHubError
from zoowatch.runners.watch.github.pulls import GitHub, marker
from zoowatch.runners.watch.outbox import Culprit, Outbox
from zoowatch.zoo.reports.comments import Comment, Event, about_fixes, about_regressions
from zoowatch.zoo.store.outbox import Announcement, Delivery, github_recipient

_AGAIN = "The next round tries again."


def comment_on_culprits(outbox: Outbox, github: GitHub) -> list[Comment]:
    """Post what is due in `outbox`, and return what came of each comment."""
    if github.why_no_token and not github.is_dry:
        return [Comment("regression", None, "failed", note=f"{github.why_no_token} {_AGAIN}")]
    commenter = _Commenter(outbox.for_dry_run() if github.is_dry else outbox, github)
    commenter.settle_what_has_passed()
    commenter.tell_of_fixes()  # They go first, as a new failure may have come behind one.
    commenter.tell_of_regressions()
    return list(dict.fromkeys(commenter.comments))


class _Commenter:
    def __init__(self, outbox: Outbox, github: GitHub) -> None:
        self.outbox = outbox
        self.github = github
        self.recipient = github_recipient(github.settings.repository)
        self.comments: list[Comment] = []

    def settle_what_has_passed(self) -> None:
        """Look whether the unconfirmed comments arrived whose regressions no longer stand.

        They are not sent any more, but one that did arrive is owed its fix.
        """
        in_doubt = []
        for announcement in self._due("regression"):
            delivery = self.outbox.delivery(announcement.id, self.recipient)
            if delivery and not self.outbox.stands(announcement.id):
                in_doubt.append(delivery)
        for number, deliveries in _by_pull(in_doubt).items():
            with self._noting_a_failure("regression", number):
                marks = self._marks_on(number)
                for delivery in deliveries:
                    has_arrived = self._has_regression_comment(delivery, marks)
                    self.outbox.record([delivery], "confirmed" if has_arrived else "failed")

    def tell_of_fixes(self) -> None:
        """Comment on each pull request that was told of a regression which is now fixed."""
        due = []
        for announcement in self._due("fix"):
            assert announcement.regression
            told = self.outbox.delivery(announcement.regression, self.recipient)
            if told and announcement.id in self.outbox.news:
                due.append(replace(told, announcement=announcement.id))
        for number, deliveries in _by_pull(due).items():
            with self._noting_a_failure("fix", number):
                marks = self._marks_on(number)
                # Someone may have deleted the regression's comment.
                wanted = [fix for fix in deliveries if self._has_regression_comment(fix, marks)]
                self._comment("fix", number, wanted, marks)
                self.outbox.record(deliveries, "confirmed")

    def tell_of_regressions(self) -> None:
        """Comment on the regressions that stand, once a search has confirmed their culprits."""
        due = []
        for announcement in self._due("regression"):
            if not self.outbox.stands(announcement.id):
                continue
            culprit = self.outbox.news[announcement.id].culprit
            if culprit is None:
                continue
            with self._noting_a_failure("regression", culprit.pr):
                if delivery := self._addressed(announcement, culprit):
                    due.append(delivery)
        for number, deliveries in _by_pull(due).items():
            with self._noting_a_failure("regression", number):
                marks = self._marks_on(number)
                self.outbox.record(deliveries, "unconfirmed")
                self._comment("regression", number, deliveries, marks)
                self.outbox.record(deliveries, "confirmed")

    def _due(self, event: Event) -> list[Announcement]:
        return [due for due in self.outbox.due(self.recipient) if due.event == event]

    @contextmanager
    def _noting_a_failure(self, event: Event, number: int | None) -> Iterator[None]:
        """Go on after a failure, so that a pull request that is locked holds up no other."""
        try:
            yield
        except GitHubError as error:
            self.comments.append(Comment(event, number, "failed", note=f"{error} {_AGAIN}"))

    def _addressed(self, announcement: Announcement, culprit: Culprit) -> Delivery | None:
        """Return the delivery to the pull request that merged `culprit`, if there is just one.

        The number in a commit's subject may be another repository's, so GitHub must agree.
        """
        numbers = []
        if not self.github.why_no_token:
            for pull in self.github.pulls_with(culprit.commit):
                if pull.merged_at and culprit.pr in (None, pull.number):
                    numbers.append(pull.number)
        elif culprit.pr:  # It is a dry run, which cannot ask.
            numbers.append(culprit.pr)
        if len(numbers) != 1:
            which = f"PR {culprit.pr}" if culprit.pr else "one pull request"
            repository = self.github.settings.repository
            note = f"The culprit {culprit.commit[:10]} was not merged by {which} of {repository}."
            self.comments.append(Comment("regression", None, "skipped", note=note))
            return None
        return Delivery(
            announcement=announcement.id,
            recipient=self.recipient,
            state="unconfirmed",
            pr=numbers[0],
            marker_key=culprit.marker_key,
        )

    def _comment(
        self, event: Event, number: int, deliveries: list[Delivery], present: set[str]
    ) -> None:
        """Post one comment about those of `deliveries` whose marks are not `present` yet."""
        marks = set()
        texts = []
        for delivery in deliveries:
            mark = self.github.mark(event, delivery.marker_key)
            if mark in present:
                continue
            marks.add(mark)
            news = self.outbox.news[delivery.announcement]
            assert news.comment_text
            text = news.comment_text()
            if text not in texts:
                texts.append(text)
        if not marks:
            return
        start = marker(sorted(marks))
        write = about_fixes if event == "fix" else about_regressions
        body = start + write(texts, self.outbox.follows, reserved=len(start))
        if self.github.is_dry:
            comment = Comment(event, number, "dry-run", note=self.github.why_no_token, body=body)
        else:
            comment = Comment(event, number, "created", self.github.create(number, body).html_url)
        self.comments.append(comment)

    def _marks_on(self, number: int) -> set[str]:
        marks: set[str] = set()
        if not self.github.why_no_token:
            for comment in self.github.our_comments(number):
                marks.update(comment.marks)
        return marks

    def _has_regression_comment(self, delivery: Delivery, marks: set[str]) -> bool:
        """A dry run without a token cannot look, and takes the comment to be there."""
        if self.github.why_no_token:
            return True
        return self.github.mark("regression", delivery.marker_key) in marks


def _by_pull(deliveries: Iterable[Delivery]) -> dict[int, list[Delivery]]:
    by_pull = defaultdict(list)
    for delivery in deliveries:
        assert delivery.pr
        by_pull[delivery.pr].append(delivery)
    return by_pull
