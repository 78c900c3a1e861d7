"""GitHub's REST API: the token, redirects, pages and rate limits. No error here holds the token."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from zoowatch.runners.watch import calls
from zoowatch.runners.watch.calls import Answer, NoAnswer
from zoowatch.zoo.support.words import duration, first_line

# As GitHub's "Best practices for using the REST API" asks.
BETWEEN_WRITES = 1.0
SECONDARY_WAIT = 60.0  # doubled each time

_MOST_BYTES = 64 << 20  # A hundred comments of the greatest length fit.
_MOST_REDIRECTS, _MOST_LIMITS, _MOST_PAGES = 3, 5, 200
_NEXT = re.compile(r'<([^>]+)>\s*;\s*rel="next"')


class GitHubError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Uncertain(GitHubError):
    """A POST that GitHub may have acted on. Another could make a second comment."""


@dataclass
class Client:
    api: str
    token: str = field(repr=False)
    patience: float  # the seconds that it may still wait for rate limits
    _not_before: float = 0.0  # by time.monotonic(), as the next one
    _next_write: float = 0.0
    _given_up: GitHubError | None = None  # Every further request would fail alike, as slowly.

    def request(self, method: str, path: str, content: object = None) -> Any:
        return self._request(method, self.api + path, content)[0]

    def pages(self, path: str) -> Iterator[Any]:
        url = f"{self.api}{path}?per_page=100"
        for _ in range(_MOST_PAGES):
            page, answer = self._request("GET", url, None)
            yield page
            if not (link := _NEXT.search(answer.headers.get("Link", ""))):
                return
            url = self._on_our_host(url, link[1])
        raise GitHubError(f"GitHub's list {path} has not ended after {_MOST_PAGES} pages.")

    def _request(self, method: str, url: str, content: object) -> tuple[Any, Answer]:
        body = None if content is None else json.dumps(content).encode()
        what = f"{method} {urlsplit(url).path}"
        for _ in range(_MOST_REDIRECTS + 1):
            answer = self._answer(method, url, body, what)
            if answer.status not in (301, 302, 307, 308):
                break
            url = self._on_our_host(url, answer.headers.get("Location", ""))
        if answer.status >= 300:
            raise GitHubError(self._refusal(what, answer), answer.status)
        try:
            return (None if answer.status == 204 else json.loads(answer.body)), answer
        except (ValueError, RecursionError):
            kind = Uncertain if method == "POST" else GitHubError
            raise kind(f"The answer to {what} is no JSON. Check `api` in [github].") from None

    def _answer(self, method: str, url: str, body: bytes | None, what: str) -> Answer:
        """One that is final: no rate limit, and no failure that may pass."""
        pauses, limits = iter(calls.PAUSES), 0
        while True:
            answer = self._call(method, url, body)
            if isinstance(answer, Answer) and self._is_limited(answer, limits):
                if (limits := limits + 1) == _MOST_LIMITS:
                    raise self._give_up(f"GitHub's rate limit refused {what} {limits} times.")
                continue
            if isinstance(answer, Answer) and not answer.may_pass:
                return answer
            reason = answer.reason if isinstance(answer, NoAnswer) else f"status {answer.status}"
            if method == "POST" and (isinstance(answer, Answer) or answer.was_sent):
                raise Uncertain(f"GitHub did not confirm {what} ({reason}).")
            pause = next(pauses, None)
            if pause is None or (isinstance(answer, NoAnswer) and answer.timed_out):
                raise self._give_up(f"GitHub did not answer {what} ({reason}).")
            time.sleep(pause)

    def _call(self, method: str, url: str, body: bytes | None) -> Answer | NoAnswer:
        if self._given_up:
            raise self._given_up
        wait = max(self._not_before - time.monotonic(), 0)
        if wait > self.patience:
            raise self._give_up(
                f"GitHub's rate limit lasts another {duration(wait)}, which is more than is left "
                "of `wait` in [github]."
            )
        self.patience -= wait
        time.sleep(wait if method == "GET" else max(wait, self._next_write - time.monotonic()))
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "Content-Type": "application/json",
        }
        answer = calls.call(method, url, body, headers, _MOST_BYTES)
        if method != "GET":
            self._next_write = time.monotonic() + BETWEEN_WRITES
        return answer

    def _is_limited(self, answer: Answer, times_before: int) -> bool:
        """Also notes when the next request is allowed. A success may have used up the last one."""
        asked, reset = answer.seconds("Retry-After"), answer.seconds("X-RateLimit-Reset")
        is_used_up = answer.seconds("X-RateLimit-Remaining") == 0
        is_limited = answer.status == 429 or (
            answer.status == 403
            and (asked is not None or is_used_up or b"rate limit" in answer.body.lower())
        )
        waits = [reset - _clock_of(answer)] if is_used_up and reset is not None else []
        if is_limited:
            waits += [asked] if asked is not None else []
            waits = waits or [SECONDARY_WAIT * 2**times_before]
        self._not_before = time.monotonic() + max(waits, default=0)
        return is_limited

    def _on_our_host(self, url: str, link: str) -> str:
        try:
            target = urljoin(url, link)
            if link and _origin(target) == _origin(self.api):
                return target
        except ValueError:
            pass
        raise GitHubError(
            f"{self.api} points to another host, where the token is not sent. Check `api` in "
            "[github]."
        )

    def _give_up(self, message: str) -> GitHubError:
        self._given_up = GitHubError(message)
        return self._given_up

    def _refusal(self, what: str, answer: Answer) -> str:
        try:
            said = str(json.loads(answer.body)["message"])
        except (ValueError, LookupError, TypeError, RecursionError):
            said = ""
        said = first_line(said.replace(self.token, "***")).rstrip(".")
        advice = {
            401: " The token is wrong, or has expired.",
            403: " The token must be allowed to write to pull requests.",
            404: " Check `repository` and `api` in [github], and that the token may read it.",
        }
        status = f"{answer.status}: {said}" if said else answer.status
        return f"GitHub refused {what} ({status}).{advice.get(answer.status, '')}"


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return parts.scheme, parts.hostname, port, parts.username


def _clock_of(answer: Answer) -> float:
    """A limit ends by GitHub's clock, and ours may differ."""
    try:
        return parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()
