"""Tells a culprit's pull request of its regressions once, and of their fixes once.

A comment's marker lists what it tells of, and is looked for before anything is sent. So neither a
kill, a lost answer nor a lost store makes a second one. The store only saves the look.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from zoowatch.runners.watch.github.client import GitHubError
from zoowatch.runners.watch.github.pulls import GitHub, marker
from zoowatch.runners.watch.notices import stands
from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.reported import Match
from zoowatch.zoo.analysis.verdicts.signatures import signature_id
from zoowatch.zoo.history import History
from zoowatch.zoo.records.searches import Finding, Status
from zoowatch.zoo.reports.comments import Comment, Event, about_fixes, about_regressions
from zoowatch.zoo.reports.content import entry_for
from zoowatch.zoo.store.comments import State, Told, put_told, stored_told
from zoowatch.zoo.support.hashing import digest

_AGAIN = "The next round tries again."
_Due = list[tuple[Told, Regression]]


@dataclass
class CulpritComments:
    github: GitHub
    history: History
    matches: Sequence[Match]
    follows: str
    comments: list[Comment] = field(default_factory=list)

    def deliver(self) -> list[Comment]:
        """The fixes first, as a new failure may have come behind one."""
        github = self.github
        if github.why_no_token and not github.is_dry:
            return [Comment("regression", None, "failed", note=f"{github.why_no_token} {_AGAIN}")]
        told = stored_told(self.history.store, self.follows, github.settings.repository)
        for number, due in _by_pull(self._fixed(told)).items():
            self._try("fix", number, partial(self._tell_of_fixes, number, due))
        untold: _Due = []
        for regression, own, finding in self._untold(told):
            self._try(
                "regression", finding.pr, partial(self._place, untold, regression, own, finding)
            )
        for number, due in _by_pull(untold).items():
            self._try("regression", number, partial(self._tell_of_regressions, number, due))
        self.history.store.ingest()
        return list(dict.fromkeys(self.comments))

    def _try(self, event: Event, number: int | None, step: Callable[[], None]) -> None:
        """A pull request that is locked holds up no other."""
        try:
            step()
        except GitHubError as error:
            self.comments.append(Comment(event, number, "failed", note=f"{error} {_AGAIN}"))

    def _untold(self, told: Sequence[Told]) -> Iterable[tuple[Regression, list[Match], Finding]]:
        """Those that stand, and whose culprit a search has confirmed."""
        done = {record for each in told if each.state != "sending" for record in each.records}
        by_regression = defaultdict(list)
        for match in self.matches:
            by_regression[match.regression, match.record.regression].append(match)
        for (regression, _), own in by_regression.items():
            finding = regression.onset and regression.onset.finding
            is_due = any(map(stands, own)) and done.isdisjoint(each.record.id for each in own)
            is_commit = finding and "@git:" in finding.first_after
            if is_due and finding and is_commit and finding.status == Status.FOUND:
                yield regression, own, finding

    def _place(self, due: _Due, regression: Regression, own: list[Match], finding: Finding) -> None:
        """The number in a commit's subject may be another repository's, so GitHub must agree."""
        github, commit = self.github, finding.first_after.partition("@git:")[2]
        repository = github.settings.repository
        if github.why_no_token:  # A dry run, which cannot ask.
            numbers = [finding.pr] if finding.pr else []
        else:
            merged = [each.number for each in github.pulls_with(commit) if each.merged_at]
            numbers = [each for each in merged if finding.pr in (None, each)]
        if len(numbers) != 1:
            which = f"PR {finding.pr}" if finding.pr else "one pull request"
            note = f"The culprit {commit[:10]} was not merged by {which} of {repository}."
            self.comments.append(Comment("regression", None, "skipped", note=note))
            return
        about = signature_id(regression.change.signature), regression.operators
        key = digest(regression.line.compiler, *about)
        records = [each.record.id for each in own]
        names = digest(repository, numbers[0], key, own[0].record.regression), self.follows
        due.append(
            (Told(*names, repository, numbers[0], key, records, finding.first_after), regression)
        )

    def _fixed(self, told: Sequence[Told]) -> _Due:
        by_record, due = {each.record.id: each for each in self.matches}, []
        for row in (each for each in told if each.state != "fixed"):
            own = [by_record[record] for record in row.records if record in by_record]
            ended = [each for each in own if each.member.incident.ending]
            if ended and not any(each.regression.is_open for each in own):
                due.append((row, ended[-1].regression))
        return due

    def _tell_of_regressions(self, number: int, due: _Due) -> None:
        marks = self._marks_on(number)
        self._note(due, "sending")  # If we are killed, its fix must still be told.
        fresh = [each for each in due if self._mark("regression", each[0]) not in marks]
        self._comment("regression", number, fresh)
        self._note(due, "told")

    def _tell_of_fixes(self, number: int, due: _Due) -> None:
        marks = self._marks_on(number)
        fresh = [
            (row, regression)
            for row, regression in due
            if self._mark("regression", row) in marks or self.github.why_no_token
            if self._mark("fix", row) not in marks
        ]
        self._comment("fix", number, fresh)
        self._note(due, "fixed")

    def _comment(self, event: Event, number: int, due: _Due) -> None:
        if not due:
            return
        start = marker(sorted({self._mark(event, row) for row, _ in due}))
        entries = [entry_for(self.history, each) for each in dict.fromkeys(r for _, r in due)]
        write = about_fixes if event == "fix" else about_regressions
        body = start + write(entries, self.follows, len(start))
        if self.github.is_dry:
            comment = Comment(event, number, "dry-run", note=self.github.why_no_token, body=body)
        else:
            comment = Comment(event, number, "created", self.github.create(number, body).html_url)
        self.comments.append(comment)

    def _mark(self, event: Event, row: Told) -> str:
        return self.github.mark(event, row.failure)

    def _marks_on(self, number: int) -> set[str]:
        comments = [] if self.github.why_no_token else self.github.our_comments(number)
        return {mark for each in comments for mark in each.marks}

    def _note(self, due: _Due, state: State) -> None:
        if not self.github.is_dry:
            put_told(self.history.store, [replace(row, state=state) for row, _ in due])


def _by_pull(due: _Due) -> dict[int, _Due]:
    found = defaultdict(list)
    for row, regression in due:
        found[row.pr].append((row, regression))
    return found
