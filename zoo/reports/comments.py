"""What is written on a pull request, beside a gate's own report, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import OPTIONAL
from zoowatch.zoo.reports.markdown import bulleted, code, fitted
from zoowatch.zoo.support.words import count

Event = Literal["gate", "regression", "fix"]
_MOST_IN_FULL = 10


@dataclass(frozen=True)
class Comment:
    event: Event
    pr: int | None
    action: Literal["created", "updated", "dry-run", "skipped", "failed"]
    url: str | None = None
    note: str | None = None  # why it was skipped, or failed
    body: str | None = field(default=None, metadata=OPTIONAL)  # of a dry run

    def __str__(self) -> str:
        where = f"PR {self.pr}" if self.pr else "GitHub"
        if self.action == "dry-run":
            note = f" {self.note} So nothing was checked with GitHub." if self.note else ""
            return f"Dry run.{note} This would be the comment on {where}:\n{self.body}"
        if self.action == "failed":
            return f"The comment on {where} failed, which changes no verdict. {self.note}"
        if self.action == "skipped":
            return f"No comment on {where}. {self.note}"
        return f"{self.action.capitalize()} the comment on {where}: {self.url}"


@dataclass(frozen=True)
class CommentText:
    """What a comment says of one regression, in Markdown."""

    in_full: str
    line: str
    is_mended: bool  # A regression can also end because another failure takes its place.


def gate_begun(head: str) -> str:
    return (
        "## ⏳ zoowatch: No verdict yet\n\n"
        f"A gate on {code(abbreviate(head))} has begun, and will replace this text with its "
        "verdict. If this text stays, the gate was stopped or failed: see its log.\n"
    )


def gate_with_mistakes(report: str) -> str:
    """Exit status 2. The report may be green for the jobs that could be made."""
    without_title = report.partition("\n\n")[2]
    return (
        "## ❓ zoowatch: No verdict\n\nThe gate's models or pipelines have a mistake, which its "
        f"log names. These are the results of the jobs that it could run:\n\n{without_title}"
    )


def about_regressions(texts: Sequence[CommentText], follows: str, reserved: int) -> str:
    """Write the comment for a culprit's pull request, leaving room for `reserved` characters."""
    parts = [
        f"## ❌ zoowatch: {count(len(texts), 'regression')} since this pull request",
        f"A bisect of {code(follows)} led to this pull request. zoowatch confirmed that by "
        "running its commit and the parent commit again.",
    ]
    parts += [text.in_full for text in texts[:_MOST_IN_FULL]]
    parts += bulleted("More regressions", [text.line for text in texts[_MOST_IN_FULL:]])
    return fitted(parts, reserved)


def about_fixes(texts: Sequence[CommentText], follows: str, reserved: int) -> str:
    """Write the comment on fixed regressions, leaving room for `reserved` characters."""
    title = f"## ✅ zoowatch: {count(len(texts), 'regression')} fixed"
    if not all(text.is_mended for text in texts):
        title = f"## 📋 zoowatch: {count(len(texts), 'regression')} ended"
    lines = [text.line for text in texts]
    return fitted([title, *bulleted(f"On {code(follows)}", lines)], reserved)
