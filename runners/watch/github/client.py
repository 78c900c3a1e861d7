"""GitHub's REST API: the token, redirects, pages and rate limits. No error here holds the token."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from zoowatch.runners.watch import http_requests
from zoowatch.runners.watch.http_requests import PASSING_STATUSES, Answer, NoAnswer
from zoowatch.zoo.support.words import duration, first_line

# As GitHub's "Best practices for using the REST API" asks.
BETWEEN_WRITES = 1.0
SECONDARY_WAIT = 60.0  # doubled each time

_MOST_BYTES = 64 << 20  # A hundred comments of the greatest length fit.
_MOST_REDIRECTS = 3
_MOST_LIMITS = 5
_MOST_PAGES = 200
_REPEATABLE = ("GET", "PATCH", "DELETE")  # A second POST could make a second comment.
_ADVICE = {
    401: " The token is wrong, or has expired.",
    403: " The token must be allowed to write to pull requests.",
    404: " Check `repository` and `api` in [github], and that the token may read it.",
}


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
    _not_before: float = 0.0  # when a rate limit ends, by time.monotonic()
    _next_write: float = 0.0  # when the next write is allowed, by the same clock
    _given_up: GitHubError | None = None  # Every further request would fail alike, as slowly.

    def request(self, method: str, path: str, content: object = None) -> Any:
        """Send `content` as JSON to `path` below the API's address, and return the answer's."""
        document, _ = self._request(method, self.api + path, content)
        return document

    def pages(self, path: str) -> Iterator[Any]:
        """Yield the JSON of each page of the list at `path`."""
        url = f"{self.api}{path}?per_page=100"
        for _ in range(_MOST_PAGES):
            page, answer = self._request("GET", url, None)
            yield page
            if not answer.next_page:
                return
            url = self._on_our_host(url, answer.next_page)
        raise GitHubError(f"GitHub's list {path} has not ended after {_MOST_PAGES} pages.")

    def _request(self, method: str, url: str, content: object) -> tuple[Any, Answer]:
        """Follow redirects on our host, and return the last answer's JSON with that answer."""
        body = None if content is None else json.dumps(content).encode()
        request_line = f"{method} {urlsplit(url).path}"
        for _ in range(_MOST_REDIRECTS + 1):
            answer = self._final_answer(method, url, body, request_line)
            if answer.status not in (301, 302, 307, 308):
                break
            url = self._on_our_host(url, answer.headers.get("Location", ""))
        if answer.status >= 300:
            raise GitHubError(self._refusal(request_line, answer), answer.status)
        if answer.status == 204:
            return None, answer
        try:
            return json.loads(answer.body), answer
        except (ValueError, RecursionError):
            kind = Uncertain if method == "POST" else GitHubError
            message = f"The answer to {request_line} is no JSON. Check `api` in [github]."
            raise kind(message) from None

    def _final_answer(self, method: str, url: str, body: bytes | None, request_line: str) -> Answer:
        """Return an answer that is neither a rate limit nor a failure that may pass."""
        for limits_met in range(_MOST_LIMITS):
            try:
                answer = self._send(method, url, body)
            except NoAnswer as error:
                may_have_posted = method == "POST" and error.was_sent
                raise self._unanswered(request_line, str(error), may_have_posted) from None
            self._not_before = time.monotonic() + _pause_after(answer, limits_met)
            if answer.status in PASSING_STATUSES:
                raise self._unanswered(request_line, f"status {answer.status}", method == "POST")
            if not _is_rate_limit(answer):
                return answer
        raise self._give_up(f"GitHub's rate limit refused {request_line} {_MOST_LIMITS} times.")

    def _send(self, method: str, url: str, body: bytes | None) -> Answer:
        if self._given_up:
            raise self._given_up
        is_write = method != "GET"
        self._wait_for_our_turn(is_write)
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "Content-Type": "application/json",
        }
        # A rate limit is waited out here instead, as it counts against `patience`.
        retry = http_requests.retrying(_REPEATABLE, waits_out_limits=False)
        try:
            return http_requests.send(
                method, url, body=body, headers=headers, retry=retry, most_bytes=_MOST_BYTES
            )
        finally:
            if is_write:
                self._next_write = time.monotonic() + BETWEEN_WRITES

    def _wait_for_our_turn(self, is_write: bool) -> None:
        wait = max(self._not_before - time.monotonic(), 0)
        if wait > self.patience:
            raise self._give_up(
                f"GitHub's rate limit lasts another {duration(wait)}, which is more than is left "
                "of `wait` in [github]."
            )
        self.patience -= wait
        if is_write:
            wait = max(wait, self._next_write - time.monotonic())
        time.sleep(wait)

    def _on_our_host(self, url: str, link: str) -> str:
        """Resolve `link` against `url`, and refuse it if the token would go to another host."""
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

    def _unanswered(self, request_line: str, reason: str, may_have_posted: bool) -> GitHubError:
        if may_have_posted:
            return Uncertain(f"GitHub did not confirm {request_line} ({reason}).")
        return self._give_up(f"GitHub did not answer {request_line} ({reason}).")

    def _give_up(self, message: str) -> GitHubError:
        self._given_up = GitHubError(message)
        return self._given_up

    def _refusal(self, request_line: str, answer: Answer) -> str:
        try:
            explanation = str(json.loads(answer.body)["message"])
        except (ValueError, LookupError, TypeError, RecursionError):
            explanation = ""
        explanation = first_line(explanation.replace(self.token, "***")).rstrip(".")
        status = f"{answer.status}: {explanation}" if explanation else answer.status
        return f"GitHub refused {request_line} ({status}).{_ADVICE.get(answer.status, '')}"


def _is_rate_limit(answer: Answer) -> bool:
    if answer.status != 403:
        return answer.status == 429
    is_asked_to_wait = _number_in(answer, "Retry-After") is not None
    return is_asked_to_wait or _is_used_up(answer) or b"rate limit" in answer.body.lower()


def _is_used_up(answer: Answer) -> bool:
    return _number_in(answer, "X-RateLimit-Remaining") == 0


def _pause_after(answer: Answer, limits_met: int) -> float:
    """Return the seconds until the next request is allowed, after `limits_met` earlier limits.

    Even a success may have used up the last request that is allowed.
    """
    pauses: list[float] = []
    reset = _number_in(answer, "X-RateLimit-Reset")
    if _is_used_up(answer) and reset is not None:
        pauses.append(reset - _clock_of(answer))
    if not _is_rate_limit(answer):
        return max(pauses, default=0)
    retry_after = _number_in(answer, "Retry-After")
    if retry_after is not None:
        pauses.append(retry_after)
    return max(pauses, default=SECONDARY_WAIT * 2.0**limits_met)


def _number_in(answer: Answer, header: str) -> int | None:
    text = answer.headers.get(header, "").strip()
    return int(text) if text.isdecimal() and len(text) < 20 else None


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return parts.scheme, parts.hostname, port, parts.username


def _clock_of(answer: Answer) -> float:
    """Return GitHub's time at `answer`. A limit ends by that clock, and ours may differ."""
    try:
        return parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()
