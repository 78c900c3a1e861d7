"""Tells each webhook of each regression once, and of its fix once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from zoowatch.runners.watch.webhooks import Unanswered, Undelivered, Webhook
from zoowatch.zoo.analysis.reported import Match, fix_id
from zoowatch.zoo.history import History
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import entry_for
from zoowatch.zoo.reports.documents import as_json
from zoowatch.zoo.reports.report_results import ReportedRegression
from zoowatch.zoo.store.watching import (
    Announcement,
    Notice,
    Round,
    add_announcement,
    add_notice,
    stored_announcements,
    stored_notices,
)
from zoowatch.zoo.support.hashing import digest


def notify(
    history: History, matches: Sequence[Match], rounds: Sequence[Round], webhooks: Sequence[Webhook]
) -> list[str]:
    """`rounds` end with this one. Returns what went wrong. The next round sends the undelivered."""
    store = history.store
    announcements = {each.id: each for each in stored_announcements(store, rounds[-1].follows)}
    about_head = list(_about_the_head(history, rounds))
    for each in [*_about_regressions(history, matches, rounds[-1], announcements), *about_head]:
        if announcements.setdefault(each.id, each) is each:
            add_announcement(store, each)
    # A webhook that is new, or was down, is not told of what has since passed.
    current = {each.record.regression for each in matches if stands(each)}
    current |= {each.id for each in about_head}

    failures, notices = [], stored_notices(store)
    for webhook in webhooks:
        told = {each.id for each in notices if each.webhook == webhook.name}
        try:
            for each in announcements.values():
                is_due = each.regression in told if each.event == "fix" else each.id in current
                if is_due and each.id not in told:
                    try:
                        webhook.send(_body(each))
                    except Unanswered as error:
                        failures.append(str(error))
                    add_notice(store, Notice(each.id, webhook.name, each.event, "", "", each.head))
        except Undelivered as error:
            failures.append(str(error))
    return failures


def _body(announcement: Announcement) -> dict[str, Any]:
    names = ("id", "regression", "event", "follows", "head")
    return announcement.content | {name: getattr(announcement, name) for name in names}


def stands(match: Match) -> bool:
    is_open = match.member.incident.is_open and not match.record.closed_in
    return is_open and not match.regression.excuse


def _about_regressions(
    history: History, matches: Sequence[Match], this: Round, made: dict[str, Announcement]
) -> Iterator[Announcement]:
    """Those that have none yet; the fixes first, as a new failure may have come behind one."""
    by_id = defaultdict(list)
    for match in matches:
        by_id[match.record.regression].append(match)

    def content(match: Match) -> dict[str, Any]:
        entry = entry_for(history, match.regression, match.record.regression)
        return dict(as_json(ReportedRegression.of(entry)), links=entry.links)

    for key, own in by_id.items():
        fixed = [each for each in own if each.member.incident.ending]
        is_over = not any(each.member.incident.is_open for each in own)
        if fixed and is_over and fix_id(key) not in made:
            yield Announcement(fix_id(key), key, this.follows, "fix", this.head, content(fixed[-1]))
    for key, own in by_id.items():
        if key not in made and (standing := list(filter(stands, own))):
            yield Announcement(
                key, key, this.follows, "regression", this.head, content(standing[0])
            )


def _about_the_head(history: History, rounds: Sequence[Round]) -> Iterator[Announcement]:
    """One for each stretch of heads that do not build."""
    finished = [each for each in reversed(rounds) if each.state]
    if stretch := list(takewhile(lambda each: each.state == "unbuildable", finished)):
        this, build = stretch[0], history.builds[stretch[0].head]
        content = {
            "title": f"{abbreviate(build.label)} does not build, so nothing was tested",
            "message": "\n".join([build.problem or "", *(build.log or "").splitlines()[-10:]]),
            "links": list(filter(None, [build.link])),
        }
        key = digest("unbuildable", "", "", stretch[-1].head)
        yield Announcement(key, None, this.follows, "unbuildable", this.head, content)
