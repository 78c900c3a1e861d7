"""The pull requests of the config's repository, and our own comments on them."""

import contextlib
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pydantic

from zoowatch.runners.watch.github.client import Client, GitHubError, Uncertain
from zoowatch.zoo.config import GitHubSettings, github_api
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest

_T = TypeVar("_T")

_ACTIONS = "github-actions[bot]"
_SETTLING_SECONDS = 10  # GitHub may still be making a comment that it has not confirmed.
_MARKER = re.compile(r"<!-- zoowatch ([\w -]+) -->")


@dataclass(frozen=True)
class _Repository:
    id: int


@dataclass(frozen=True)
class _User:
    login: str


@dataclass(frozen=True)
class _Branch:
    sha: str
    repo: _Repository | None = None


@dataclass(frozen=True)
class Pull:
    number: int
    state: str
    head: _Branch
    base: _Branch
    merged_at: str | None = None


@dataclass(frozen=True)
class IssueComment:
    id: int
    html_url: str
    user: _User | None = None  # None once that account is deleted
    body: str | None = None

    @property
    def marks(self) -> list[str]:
        return _marks_in(self.body or "")


def _marks_in(body: str) -> list[str]:
    """Read the marker at the very start of `body`, where no name in a report can be."""
    match = _MARKER.match(body)
    return match[1].split() if match else []


def marker(marks: list[str]) -> str:
    """Return a comment's first line, which holds `marks` and which GitHub does not show."""
    return f"<!-- zoowatch {' '.join(marks)} -->\n\n"


class GitHub:
    """The config's repository. Nothing is asked of GitHub before a method needs it."""

    def __init__(
        self, settings: GitHubSettings, environment: Mapping[str, str], is_dry: bool
    ) -> None:
        self.settings = settings
        self.environment = environment
        self.is_dry = is_dry
        self._token = _token_in(settings, environment)
        self._client = Client(github_api(settings, environment), self._token, settings.wait)
        self._root = f"/repos/{settings.repository}"

    @property
    def why_no_token(self) -> str | None:
        source = self.settings.token_file or self.settings.token_env
        return None if self._token else f"There is no token in {source}."

    def mark(self, role: str, *about: object) -> str:
        """Return the word by which a marker says that its comment has this `role` and subject."""
        return f"{role}-{digest(self.settings.name, *about)[:16]}"

    def pull(self, number: int) -> Pull:
        return _parsed(Pull, self._client.request("GET", f"{self._root}/pulls/{number}"))

    def pulls_with(self, commit: str) -> list[Pull]:
        """List this repository's pull requests that hold `commit`.

        For a fork, GitHub also lists those of its upstream, which are left out.
        """
        ours = _Repository(self._id)
        try:
            pages = list(self._client.pages(f"{self._root}/commits/{commit}/pulls"))
        except GitHubError as error:
            if error.status not in (409, 422):  # It has no commits, or not this one.
                raise
            return []
        pulls = []
        for page in pages:
            pulls += _parsed(list[Pull], page)
        return [pull for pull in pulls if pull.base.repo == ours]

    def our_comments(self, number: int) -> list[IssueComment]:
        """List our comments on the pull request `number`, oldest first.

        Anyone can copy a marker, so a comment is ours only if its author is too.
        """
        comments = []
        for page in self._client.pages(f"{self._root}/issues/{number}/comments"):
            comments += _parsed(list[IssueComment], page)
        return [comment for comment in comments if comment.marks and self._is_ours(comment)]

    def create(self, number: int, body: str) -> IssueComment:
        """Post `body` once. If GitHub does not confirm it, look whether it is there."""
        author = self._author
        try:
            path = f"{self._root}/issues/{number}/comments"
            created = _parsed(IssueComment, self._client.request("POST", path, self._content(body)))
        except Uncertain:
            time.sleep(_SETTLING_SECONDS)
            with contextlib.suppress(GitHubError):
                for comment in self.our_comments(number):
                    if comment.marks == _marks_in(body):
                        return comment
            raise
        if not self._is_ours(created):  # Else every later command would add another.
            self.delete(created)
            login = created.user.login if created.user else ""
            raise GitHubError(
                f'The token comments as {login}, and not as {author}. Write author = "{login}" in '
                "[github]."
            )
        return created

    def update(self, comment: IssueComment, body: str) -> None:
        path = f"{self._root}/issues/comments/{comment.id}"
        self._client.request("PATCH", path, self._content(body))

    def delete(self, comment: IssueComment) -> None:
        try:
            self._client.request("DELETE", f"{self._root}/issues/comments/{comment.id}")
        except GitHubError as error:
            if error.status != 404:
                raise

    def _content(self, body: str) -> dict[str, str]:
        """Mask the token in `body`, which quotes the log of a build that may have found it."""
        return {"body": re.sub("[\0\ud800-\udfff]", "", body).replace(self._token, "***")}

    def _is_ours(self, comment: IssueComment) -> bool:
        return comment.user is not None and comment.user.login.lower() == self._author.lower()

    @cached_property
    def _id(self) -> int:
        """The repository's id, which stays when the repository is renamed."""
        return _parsed(_Repository, self._client.request("GET", self._root)).id

    @cached_property
    def _author(self) -> str:
        if self.settings.author:
            return self.settings.author
        try:
            return _parsed(_User, self._client.request("GET", "/user")).login
        except GitHubError as error:
            if error.status != 403:  # An app's token has no user, and Actions is an app.
                raise
        if self.environment.get("GITHUB_ACTIONS") == "true":
            return _ACTIONS
        raise GitHubError(
            'GitHub does not tell whose token this is. Write author = "APP[bot]" in [github], with '
            "the name of the app."
        )


def github_for(
    settings: GitHubSettings | None,
    environment: Mapping[str, str],
    mode: str | None,
    pr: int | None = None,
) -> GitHub | None:
    """Return where to comment, or None if comments are off. `mode` overrules `settings`."""
    if mode not in (None, "on", "off", "dry-run"):
        raise UserError(f"--github takes on, off or dry-run, not {mode!r}.")
    if settings is None and mode != "off" and (mode or pr):
        raise UserError('To comment, the config needs [github] with repository = "OWNER/NAME".')
    if settings is None or mode == "off":
        return None
    is_dry = mode == "dry-run" if mode else settings.dry_run
    return GitHub(settings, environment, is_dry)


def _token_in(settings: GitHubSettings, environment: Mapping[str, str]) -> str:
    """Read the token from where `settings` say that it is. It is empty if there is none."""
    source = settings.token_file or settings.token_env
    try:
        if settings.token_file:
            token = settings.read_token_file().strip()
        else:
            token = environment.get(str(source), "").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UserError(f"Cannot read the token in {source}: {error.strerror}.") from None
    if not re.fullmatch(r"[!-~]*", token):
        raise UserError(f"{source} must hold the token alone, which is one word of ASCII.")
    if token and token in environment.get("RAY_JOB_CONFIG_JSON_ENV_VAR", ""):
        raise UserError(
            "Ray gives a job's `env_vars` to every worker, and so the token to every build. Put it "
            "in a file on the head node, and name that as `token_file` in [github]."
        )
    return token


def _parsed(kind: type[_T], value: Any) -> _T:
    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError:
        raise GitHubError("An answer is not like GitHub's. Check `api` in [github].") from None
