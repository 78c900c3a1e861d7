"""What is written on a pull request, beside a gate's own report, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import Entry
from zoowatch.zoo.reports.documents import OPTIONAL
from zoowatch.zoo.reports.markdown import code, fitted, in_full, models_of, plain, section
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


def about_regressions(entries: Sequence[Entry], follows: str, reserved: int) -> str:
    """It links no pull request, as GitHub would note that on the other one, in any repository."""
    parts = [
        f"## ❌ zoowatch: {count(len(entries), 'regression')} since this pull request",
        f"A bisect of {code(follows)} led to this pull request. zoowatch confirmed that by "
        "running its commit and the parent commit again.",
        *(in_full(each, [each.page] if each.page else []) for each in entries[:_MOST_IN_FULL]),
        *section("More regressions", [_line(each) for each in entries[_MOST_IN_FULL:]]),
    ]
    return fitted(parts, reserved)


def about_fixes(entries: Sequence[Entry], follows: str, reserved: int) -> str:
    title = f"## ✅ zoowatch: {count(len(entries), 'regression')} fixed"
    return fitted([title, *section(f"On {code(follows)}", list(map(_line, entries)))], reserved)


def _line(entry: Entry) -> str:
    return f"{plain(entry.title)}: {models_of(entry, 4)}"
