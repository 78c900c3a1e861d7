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
class _End:
    sha: str
    repo: _Repository | None = None


@dataclass(frozen=True)
class Pull:
    number: int
    state: str
    head: _End
    base: _End
    merged_at: str | None = None


@dataclass(frozen=True)
class IssueComment:
    id: int
    html_url: str
    user: _User | None = None  # None once that account is deleted
    body: str | None = None

    @property
    def marks(self) -> list[str]:
        """Only at its very start, where no name in a report can be."""
        marker = _MARKER.match(self.body or "")
        return marker[1].split() if marker else []


def marker(marks: list[str]) -> str:
    """A comment's first line, which GitHub does not show."""
    return f"<!-- zoowatch {' '.join(marks)} -->\n\n"


class GitHub:
    """Nothing is asked of GitHub before a method needs it."""

    def __init__(
        self, settings: GitHubSettings, environment: Mapping[str, str], is_dry: bool
    ) -> None:
        self.settings, self.environment, self.is_dry = settings, environment, is_dry
        self._token = _token_in(settings, environment)
        self._client = Client(github_api(settings, environment), self._token, settings.wait)
        self._root = f"/repos/{settings.repository}"

    @property
    def why_no_token(self) -> str | None:
        source = self.settings.token_file or self.settings.token_env
        return None if self._token else f"There is no token in {source}."

    def mark(self, role: str, *about: object) -> str:
        return f"{role}-{digest(self.settings.name, *about)[:16]}"

    def pull(self, number: int) -> Pull:
        return _as(Pull, self._client.request("GET", f"{self._root}/pulls/{number}"))

    def pulls_with(self, commit: str) -> list[Pull]:
        """Only this repository's. A fork also has the commits of its upstream's pull requests."""
        ours = self._id
        try:
            pages = list(self._client.pages(f"{self._root}/commits/{commit}/pulls"))
        except GitHubError as error:
            if error.status not in (409, 422):  # It has no commits, or not this one.
                raise
            return []
        pulls = (each for page in pages for each in _as(list[Pull], page))
        return [each for each in pulls if each.base.repo == _Repository(ours)]

    def our_comments(self, number: int) -> list[IssueComment]:
        """The oldest first. Anyone can copy a marker, so only their author makes them ours."""
        pages = self._client.pages(f"{self._root}/issues/{number}/comments")
        comments = (each for page in pages for each in _as(list[IssueComment], page))
        return [each for each in comments if each.marks and self._is_ours(each)]

    def create(self, number: int, body: str) -> IssueComment:
        """Never sent twice. If GitHub does not confirm it, this looks whether it is there."""
        author = self._author
        try:
            path = f"{self._root}/issues/{number}/comments"
            made = _as(IssueComment, self._client.request("POST", path, self._content(body)))
        except Uncertain:
            time.sleep(_SETTLING_SECONDS)
            marks = IssueComment(0, "", body=body).marks
            with contextlib.suppress(GitHubError):
                for each in self.our_comments(number):
                    if each.marks == marks:
                        return each
            raise
        if not self._is_ours(made):  # Else every later command would add another.
            self.delete(made)
            login = made.user.login if made.user else ""
            raise GitHubError(
                f'The token comments as {login}, and not as {author}. Write author = "{login}" in '
                "[github]."
            )
        return made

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
        """A build's log is quoted, and a build may have found the token by itself."""
        return {"body": re.sub("[\0\ud800-\udfff]", "", body).replace(self._token, "***")}

    def _is_ours(self, comment: IssueComment) -> bool:
        return comment.user is not None and comment.user.login.lower() == self._author.lower()

    @cached_property
    def _id(self) -> int:
        """It stays when the repository is renamed."""
        return _as(_Repository, self._client.request("GET", self._root)).id

    @cached_property
    def _author(self) -> str:
        if self.settings.author:
            return self.settings.author
        try:
            return _as(_User, self._client.request("GET", "/user")).login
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
    """None where it is off. `mode` overrules the config."""
    if mode not in (None, "on", "off", "dry-run"):
        raise UserError(f"--github takes on, off or dry-run, not {mode!r}.")
    if settings is None and mode != "off" and (mode or pr):
        raise UserError('To comment, the config needs [github] with repository = "OWNER/NAME".')
    if settings is None or mode == "off":
        return None
    return GitHub(settings, environment, mode == "dry-run" if mode else settings.dry_run)


def _token_in(settings: GitHubSettings, environment: Mapping[str, str]) -> str:
    """Empty if there is none."""
    source, file = settings.token_file or settings.token_env, settings.token_file
    try:
        text = settings.read_token_file() if file else environment.get(str(source), "")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UserError(f"Cannot read the token in {source}: {error.strerror}.") from None
    if not re.fullmatch(r"[!-~]*", token := text.strip()):
        raise UserError(f"{source} must hold the token alone, which is one word of ASCII.")
    if token and token in environment.get("RAY_JOB_CONFIG_JSON_ENV_VAR", ""):
        raise UserError(
            "Ray gives a job's `env_vars` to every worker, and so the token to every build. Put it "
            "in a file on the head node, and name that as `token_file` in [github]."
        )
    return token


def _as(kind: type[_T], value: Any) -> _T:
    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError:
        raise GitHubError("An answer is not like GitHub's. Check `api` in [github].") from None
