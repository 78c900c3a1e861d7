"""Tells each webhook of each regression once, and of its fix once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from runners.watch.webhooks import Undelivered, Webhook
from zoo.analysis.regressions import Regression
from zoo.hashing import digest
from zoo.history import History
from zoo.reports.content import entry_for
from zoo.specs import abbreviate
from zoo.store.watching import Notice, Round, add_notice, stored_notices

Event = tuple[Notice, dict[str, Any]]


def notify(
    history: History,
    regressions: Sequence[Regression],
    rounds: Sequence[Round],
    webhooks: Sequence[Webhook],
) -> list[str]:
    """`rounds` end with this one. Returns what failed; the next round sends that."""
    failures, told = [], stored_notices(history.store)
    for webhook in webhooks:
        own = [each for each in told if each.webhook == webhook.name]
        events = [
            *_about_regressions(history, regressions, own),
            *_about_the_head(history, rounds, own),
        ]
        try:
            for notice, content in events:
                common = {"id": notice.id, "event": notice.event, "follows": rounds[-1].follows}
                webhook.send(common | {"head": rounds[-1].head} | content)
                add_notice(history.store, replace(notice, webhook=webhook.name))
        except Undelivered as error:
            failures.append(str(error))
    return failures


def _notice(event: str, signature: str, model: str, build: str) -> Notice:
    return Notice(digest(event, signature, model, build), "", event, signature, model, build)


def _about_regressions(
    history: History, regressions: Sequence[Regression], told: Sequence[Notice]
) -> Iterator[Event]:
    for regression in reversed(regressions):
        own = (each for each in told if each.signature == regression.signature_id)
        events = {each.event for each in own if regression.holds(each.model, each.build)}
        if regression.is_open and not regression.excuse and not events:
            event = "regression"
        elif not regression.is_open and regression.fixes and events == {"regression"}:
            event = "fix"
        else:
            continue
        entry, job = entry_for(history, regression), regression.members[0].incident.failing
        notice = _notice(event, regression.signature_id, job.model, job.build)
        yield notice, entry.as_json() | {"links": entry.links}


def _about_the_head(
    history: History, rounds: Sequence[Round], told: Sequence[Notice]
) -> Iterator[Event]:
    """Once for each stretch of heads that do not build."""
    finished = [each for each in reversed(rounds) if each.state]
    stretch = list(takewhile(lambda each: each.state == "unbuildable", finished))
    if stretch and not any(n.event == "unbuildable" and n.build == stretch[-1].head for n in told):
        build = history.builds[stretch[0].head]
        content = {
            "title": f"{abbreviate(build.label)} does not build, so nothing was tested",
            "message": "\n".join([build.problem or "", *(build.log or "").splitlines()[-10:]]),
            "links": list(filter(None, [build.link])),
        }
        yield _notice("unbuildable", "", "", stretch[-1].head), content
