"""Keeps one comment on a pull request up to date with its gate."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.runners.watch.github.client import GitHubError
from zoowatch.runners.watch.github.pulls import GitHub, IssueComment, Pull, marker
from zoowatch.zoo.records.specs import Spec, plain_name
from zoowatch.zoo.reports.comments import Comment, gate_begun

_READ_ONLY = (
    "The pull request comes from a fork, so GitHub Actions has made the token read-only, whatever "
    "the workflow's `permissions` say. The report is in this command's output."
)


class _NotThisOne(Exception):
    """There is no pull request that this gate may speak for."""


@dataclass
class GateComment:
    github: GitHub
    head: Spec
    parents: Sequence[str]  # of the head, if that is a commit
    number: int | None  # of the pull request, if the user gave it

    def __post_init__(self) -> None:
        self._mark = self.github.mark("gate", plain_name(self.head.compiler))
        if self.number is None:
            self.number = _pull_of_this_action(self.github)

    def begin(self) -> None:
        """Take back an earlier verdict, so that it does not stand for a gate that is killed."""
        if self.github.why_no_token or self.github.is_dry:
            return
        with contextlib.suppress(GitHubError, _NotThisOne):  # `finish` meets them again.
            ours = self._ours(self._pull().number)
            if ours:
                self.github.update(ours[0], marker([self._mark]) + gate_begun(str(self.head)))

    def finish(self, text: str) -> Comment:
        """Make `text` the one comment of this gate, and return what came of that."""
        body = marker([self._mark]) + text
        why_no_token = self.github.why_no_token
        if why_no_token:
            if self.github.is_dry:
                return Comment("gate", self.number, "dry-run", note=why_no_token, body=body)
            return Comment("gate", self.number, "skipped", note=why_no_token)
        pull = None
        try:
            pull = self._pull()
            if self.github.is_dry:
                return Comment("gate", pull.number, "dry-run", body=body)
            return self._write(pull.number, body)
        except _NotThisOne as error:
            return Comment("gate", self.number, "skipped", note=str(error))
        except GitHubError as error:
            # It is tried first, as a private repository may choose to give forks a full token.
            if error.status == 403 and pull and _runs_for_a_fork(self.github, pull):
                return Comment("gate", self.number, "skipped", note=_READ_ONLY)
            note = f"{error} The next gate tries again."
            return Comment("gate", self.number, "failed", note=note)

    def _write(self, number: int, body: str) -> Comment:
        ours = self._ours(number)
        is_first = not ours
        if is_first:
            created = self.github.create(number, body)
            ours = self._ours(number) or [created]  # Another gate may have made one meanwhile.
        oldest, *duplicates = ours
        if oldest.body != body:
            self.github.update(oldest, body)
        for duplicate in duplicates:
            self.github.delete(duplicate)
        return Comment("gate", number, "created" if is_first else "updated", oldest.html_url)

    def _ours(self, number: int) -> list[IssueComment]:
        comments = self.github.our_comments(number)
        return [comment for comment in comments if self._mark in comment.marks]

    def _pull(self) -> Pull:
        """Return the pull request that ends at the commit under test.

        That is the one that the user or GitHub Actions named, or else the only such open one.
        GitHub is asked anew each time, as a push during a slow gate makes its verdict stale.
        """
        if self.number is not None:
            pull = self.github.pull(self.number)
            if not self._is_tested(pull):
                raise _NotThisOne(
                    f"Its head is {pull.head.sha[:10]}, and this gate tested "
                    f"{self.head.revision[:10]}."
                )
            return pull
        pulls = self.github.pulls_with(self.head.revision) if self.head.kind == "git" else []
        tested = [pull for pull in pulls if pull.state == "open" and self._is_tested(pull)]
        if len(tested) != 1:
            raise _NotThisOne(
                f"{len(tested) or 'No'} open pull requests of {self.github.settings.repository} "
                f"end at {self.head.revision[:10]}. Name one with --pr."
            )
        self.number = tested[0].number
        return tested[0]

    def _is_tested(self, pull: Pull) -> bool:
        """Decide whether this gate's verdict is about the head of `pull`."""
        if self.head.kind != "git":  # A release has no commit to compare.
            return True
        # CI often checks out a merge of the head into the base.
        return pull.head.sha in (self.head.revision, *self.parents[1:])


def _pull_of_this_action(github: GitHub) -> int | None:
    """Return the pull request that GitHub Actions is running for, if it is in our repository."""
    repository = github.environment.get("GITHUB_REPOSITORY", "")
    ref = re.fullmatch(r"refs/pull/(\d+)/\w+", github.environment.get("GITHUB_REF", ""))
    if ref and repository.lower() == github.settings.repository.lower():
        return int(ref[1])
    return None


def _runs_for_a_fork(github: GitHub, pull: Pull) -> bool:
    """Decide whether Actions runs for a fork's `pull`, on an event that withholds write access."""
    event = github.environment.get("GITHUB_EVENT_NAME")
    is_limited = event in ("pull_request", "pull_request_review", "pull_request_review_comment")
    return is_limited and pull.head.repo != pull.base.repo
