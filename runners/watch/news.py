"""Turns a round's regressions into the news that the outbox takes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from zoowatch.runners.watch.outbox import Culprit, News
from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.reported import Match
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.comments import CommentText
from zoowatch.zoo.reports.content import entry_for
from zoowatch.zoo.reports.documents import as_json
from zoowatch.zoo.reports.markdown import in_full, models_of, plain
from zoowatch.zoo.reports.report_results import ReportedRegression
from zoowatch.zoo.store.outbox import fix_id, unbuildable_id
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.hashing import digest

_LOG_LINES = 10


def news_of_round(
    history: History, matches: Sequence[Match], rounds: Sequence[Round]
) -> list[News]:
    """List the regressions that stand, all that are fixed, and a head that does not build.

    `rounds` end with this round.
    """
    matches_by_id = defaultdict(list)
    for match in matches:
        matches_by_id[match.record.regression].append(match)

    news = []
    for regression_id, its_matches in matches_by_id.items():
        standing = [match.regression for match in its_matches if _stands(match)]
        fixed = [match.regression for match in its_matches if match.member.incident.ending]
        is_open = any(match.member.incident.is_open for match in its_matches)
        if standing:
            news.append(_about_regression(history, regression_id, standing))
        elif fixed and not is_open:
            news.append(_about_fix(history, regression_id, fixed[-1]))

    broken_heads = _broken_heads(rounds)
    if broken_heads:
        news.append(_about_broken_head(history.builds[broken_heads[-1]], since=broken_heads[0]))
    return news


def _stands(match: Match) -> bool:
    is_open = match.member.incident.is_open and not match.record.closed_in
    return is_open and not match.regression.excuse


def _about_regression(history: History, regression_id: str, parts: Sequence[Regression]) -> News:
    """Where a search has split the regression, the first of `parts` with a culprit is commented."""
    blamed = next((part for part in parts if _culprit_of(part)), parts[0])
    return News(
        id=regression_id,
        event="regression",
        regression=regression_id,
        stands=True,
        webhook_content=partial(_webhook_content, history, regression_id, parts[0]),
        comment_text=partial(_comment_text, history, blamed),
        culprit=_culprit_of(blamed),
    )


def _about_fix(history: History, regression_id: str, regression: Regression) -> News:
    return News(
        id=fix_id(regression_id),
        event="fix",
        regression=regression_id,
        stands=False,
        webhook_content=partial(_webhook_content, history, regression_id, regression),
        comment_text=partial(_comment_text, history, regression),
    )


def _culprit_of(regression: Regression) -> Culprit | None:
    """Return the commit that a search has confirmed, if there is one."""
    finding = regression.onset.finding if regression.onset else None
    if not finding or finding.status != Status.FOUND or "@git:" not in finding.first_after:
        return None
    # Comments on GitHub hold this key. If it changed, a lost store would make second comments.
    marker_key = digest(
        regression.line.compiler, signature_id(regression.change.signature), regression.operators
    )
    commit = finding.first_after.partition("@git:")[2]
    return Culprit(commit=commit, pr=finding.pr, marker_key=marker_key)


def _webhook_content(
    history: History, regression_id: str, regression: Regression
) -> dict[str, Any]:
    entry = entry_for(history, regression, regression_id)
    return dict(as_json(ReportedRegression.of(entry)), links=entry.links)


def _comment_text(history: History, regression: Regression) -> CommentText:
    """The text links no pull request, as GitHub would note that on the other one."""
    entry = entry_for(history, regression)
    links = [entry.page] if entry.page else []
    return CommentText(
        in_full=in_full(entry, links), line=f"{plain(entry.title)}: {models_of(entry, 4)}"
    )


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
        "title": f"{abbreviate(head.label)} does not build, so nothing was tested",
        "message": "\n".join([head.problem or "", *log_tail]),
        "links": [head.link] if head.link else [],
    }
    return News(
        id=unbuildable_id(since),
        event="unbuildable",
        regression=None,
        stands=True,
        webhook_content=lambda: content,
    )
