"""One HTTP call, for the webhooks and for GitHub. No error here holds an address or a header."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlsplit

from zoowatch.zoo.config import is_loopback

PAUSES = (1.0, 2.0, 5.0, 10.0)  # seconds between tries
TIMEOUT = 60


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def may_pass(self) -> bool:
        """Whether it is a failure that another try may not have."""
        return self.status >= 500 or self.status in (408, 429)

    def seconds(self, header: str) -> int | None:
        text = self.headers.get(header, "").strip()
        return int(text) if text.isdecimal() and len(text) < 20 else None


@dataclass(frozen=True)
class NoAnswer:
    reason: str
    was_sent: bool  # Then the other side may have acted on it.
    timed_out: bool = False


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """It would turn a POST into a GET that seems to succeed, and take our headers anywhere."""

    def redirect_request(self, *_: Any) -> None:
        return None


def call(
    method: str, url: str, body: bytes | None, headers: Mapping[str, str], most_bytes: int = 0
) -> Answer | NoAnswer:
    """Of the answer's body, only `most_bytes` are read."""
    try:
        own = {**headers, "User-Agent": "zoowatch"}
        request = urllib.request.Request(url, body, own, method=method)
        proxies = urllib.request.ProxyHandler({} if is_loopback(urlsplit(url).hostname) else None)
        try:
            response = urllib.request.build_opener(_NoRedirects, proxies).open(
                request, None, TIMEOUT
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Answer(response.status, response.headers, response.read(most_bytes))
    except urllib.error.URLError as error:  # It wraps all that fails while connecting or sending.
        return NoAnswer(type(error.reason).__name__, was_sent=False)
    except (OSError, ValueError, http.client.HTTPException) as error:
        return NoAnswer(type(error).__name__, True, isinstance(error, TimeoutError))
