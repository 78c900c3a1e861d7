"""Turns a round's regressions into the news that the outbox takes."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from zoowatch.runners.watch.outbox import Culprit, News
from zoowatch.zoo.analysis.regressions.headlines import is_mended
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.comments import CommentText
from zoowatch.zoo.reports.documents import as_json
from zoowatch.zoo.reports.entries import Entry, entry_for
from zoowatch.zoo.reports.markdown import in_brief, in_full
from zoowatch.zoo.reports.report_results import ReportedRegression
from zoowatch.zoo.store.outbox import Event, fix_id, unbuildable_id
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.hashing import digest

_LOG_LINES = 10


def news_of_round(
    history: History, regressions: Sequence[Regression], rounds: Sequence[Round]
) -> list[News]:
    """List the `regressions` that stand, all that are fixed, and a head that does not build.

    `rounds` end with this round.
    """
    standing: dict[str, Regression] = {}
    fixed: dict[str, Regression] = {}
    still_failing: set[str] = set()
    lapses: dict[str, News] = {}
    for regression in regressions:
        for member in regression.members:
            for record in member.records:
                if record.lapse and member.is_open and not regression.excuse:
                    lapses[record.lapse] = _about_lapse(history, record, regression)
                for key in _announced_ids(regression, record):
                    if member.is_open:
                        still_failing.add(key)
                    if member.fix:
                        fixed[key] = regression
                    # Of the parts that a search has split, the one with that id speaks.
                    speaks = key == regression.id or key not in standing
                    if member.is_open and not regression.excuse and speaks:
                        standing[key] = regression

    news = list(lapses.values())
    for key, regression in standing.items():
        news.append(_news(history, "regression", key, regression))
    for key, regression in fixed.items():
        if key not in still_failing:
            news.append(_news(history, "fix", key, regression))

    broken_heads = _broken_heads(rounds)
    if broken_heads:
        news.append(_about_broken_head(history.builds[broken_heads[-1]], since=broken_heads[0]))
    return news


def _announced_ids(regression: Regression, record: Reported) -> set[str]:
    """Return the id that the job was reported under, and that of its part if it was split off."""
    if regression.is_split_off and record in regression.records:
        return {record.regression, regression.id}
    return {record.regression}


def _news(history: History, event: Event, key: str, regression: Regression) -> News:
    """Make the news of `regression` under the id `key`.

    Webhooks have heard of a part that was split off with the whole, so only its culprit is told.
    """
    entry = cache(partial(entry_for, history, regression, history.config.folder))

    def webhook_content() -> dict[str, Any]:
        if regression.is_split_off and key == regression.id:
            return {}
        return _webhook_content(entry())

    def comment_text() -> CommentText:
        # GitHub would note a link to a pull request on that one, in any repository.
        text = in_full(entry(), links_pull_requests=False)
        return CommentText(text, in_brief(entry()), is_mended(regression))

    return News(
        id=fix_id(key) if event == "fix" else key,
        event=event,
        regression=key,
        webhook_content=webhook_content,
        comment_text=comment_text,
        culprit=_culprit_of(regression),
    )


def _webhook_content(entry: Entry) -> dict[str, Any]:
    return dict(as_json(ReportedRegression.of(entry)), links=entry.links)


def _about_lapse(history: History, record: Reported, regression: Regression) -> News:
    """Make the news that `regression` has lost its excuse. Only webhooks are told of that."""
    assert record.lapse

    def webhook_content() -> dict[str, Any]:
        entry = entry_for(history, regression, history.config.folder)
        return dict(_webhook_content(entry), lapsed=True)

    return News(
        id=record.lapse,
        event="regression",
        regression=record.regression,
        webhook_content=webhook_content,
        is_reminder=True,
    )


def _culprit_of(regression: Regression) -> Culprit | None:
    """Return the commit that a search has confirmed, if there is one."""
    finding = regression.onset.finding if regression.onset else None
    if not finding or finding.status != Status.FOUND or "@git:" not in finding.first_after:
        return None
    # Comments on GitHub hold this key. If it changed, a lost store would make second comments.
    marker_key = digest(regression.line.compiler, regression.signature_id, regression.operators)
    commit = finding.first_after.partition("@git:")[2]
    return Culprit(commit=commit, pr=finding.pr, marker_key=marker_key)


def _broken_heads(rounds: Sequence[Round]) -> list[str]:
    """Return the heads of the last finished `rounds` that did not build, oldest first."""
    heads: list[str] = []
    for round_ in rounds:
        if round_.state == "unbuildable":
            heads.append(round_.head)
        elif round_.state:
            heads.clear()
    return heads


def _about_broken_head(head: Build, since: str) -> News:
    """All heads that do not build, from the one labelled `since` on, share one announcement."""
    log_tail = (head.log or "").splitlines()[-_LOG_LINES:]
    content = {
        "title": f"{abbreviate(head.label)} {head.problem_in_short}, so nothing was tested",
        "message": "\n".join([head.problem or "", *log_tail]),
        "links": [head.link] if head.link else [],
    }
    return News(
        id=unbuildable_id(since),
        event="unbuildable",
        regression=None,
        webhook_content=lambda: content,
    )
