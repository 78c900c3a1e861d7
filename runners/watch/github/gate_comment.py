"""Keeps one comment on a pull request up to date with its gate."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from zoowatch.runners.watch.github.client import GitHubError
from zoowatch.runners.watch.github.pulls import GitHub, IssueComment, Pull, marker
from zoowatch.zoo.records.specs import Spec
from zoowatch.zoo.reports.comments import Comment, gate_begun


class _NotThisOne(Exception):
    """There is no pull request that this gate may speak for."""


@dataclass
class GateComment:
    github: GitHub
    head: Spec
    parents: Sequence[str]  # of the head, if that is a commit
    number: int | None  # of the pull request, if the user gave it

    def __post_init__(self) -> None:
        self._mark = self.github.mark("gate", self.head.compiler)
        ref = re.fullmatch(r"refs/pull/(\d+)/\w+", self.github.environment.get("GITHUB_REF", ""))
        here = self.github.environment.get("GITHUB_REPOSITORY", "")
        if self.number is None and ref and here.lower() == self.github.settings.repository.lower():
            self.number = int(ref[1])

    def begin(self) -> None:
        """If this gate fails or is killed, an earlier verdict must not stand for it."""
        if self.github.why_no_token or self.github.is_dry:
            return
        with contextlib.suppress(GitHubError, _NotThisOne):  # `finish` meets them again.
            for each in self._ours(self._pull())[:1]:
                self.github.update(each, marker([self._mark]) + gate_begun(str(self.head)))

    def finish(self, text: str) -> Comment:
        github, body = self.github, marker([self._mark]) + text
        try:
            if (why := github.why_no_token) and not github.is_dry:
                raise _NotThisOne(why)
            number = self.number if why else self._pull()
            if github.is_dry or number is None:
                return Comment("gate", number, "dry-run", note=why, body=body)
            if is_first := not (ours := self._ours(number)):
                made = github.create(number, body)
                ours = self._ours(number) or [made]  # Another gate may have made one meanwhile.
            if ours[0].body != body:
                github.update(ours[0], body)
            for each in ours[1:]:
                github.delete(each)
            return Comment("gate", number, "created" if is_first else "updated", ours[0].html_url)
        except _NotThisOne as error:
            return Comment("gate", self.number, "skipped", note=str(error))
        except GitHubError as error:
            return Comment(
                "gate", self.number, "failed", note=f"{error} The next gate tries again."
            )

    def _ours(self, number: int) -> list[IssueComment]:
        return [each for each in self.github.our_comments(number) if self._mark in each.marks]

    def _pull(self) -> int:
        """Asked anew each time, as a push during a slow gate makes its verdict stale."""
        if self.number is not None:
            pull = self.github.pull(self.number)
            if not self._is_tested(pull):
                raise _NotThisOne(
                    f"Its head is {pull.head.sha[:10]}, and this gate tested "
                    f"{self.head.revision[:10]}."
                )
            return pull.number
        pulls = self.github.pulls_with(self.head.revision) if self.head.kind == "git" else []
        found = [each for each in pulls if each.state == "open" and self._is_tested(each)]
        if len(found) != 1:
            raise _NotThisOne(
                f"{len(found) or 'No'} open pull requests of {self.github.settings.repository} "
                f"end at {self.head.revision[:10]}. Name one with --pr."
            )
        self.number = found[0].number
        return self.number

    def _is_tested(self, pull: Pull) -> bool:
        """CI often checks out a merge of the head into the base. A release has no commit."""
        return self.head.kind != "git" or pull.head.sha in (self.head.revision, *self.parents[1:])
