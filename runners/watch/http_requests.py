"""Sends one HTTP request, to a webhook or to GitHub, and tries again where that is safe.

A webhook's address and GitHub's token are secrets, so no result or log here holds an address or
a header that was sent.
"""

import logging
import ssl
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ProxyError, ReadTimeoutError

from zoowatch.zoo.config import is_loopback

TIMEOUT = 60
RETRIES = 4
BACKOFF = 1.0  # The pauses between tries are 0, 2, 4 and 8 times this many seconds.
PASSING_STATUSES = frozenset([408, *range(500, 600)])  # Another try may not meet them.

_LONGEST_PAUSE = 60
_NEVER_SENT = (ConnectTimeoutError, ProxyError, ssl.SSLCertVerificationError)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_page: str | None  # from the Link header


class NoAnswer(Exception):
    """Its message is only the name of the error behind it."""

    def __init__(self, causes: list[BaseException]) -> None:
        super().__init__(type(causes[-1]).__name__)
        # If it was sent, the other side may have acted on it.
        self.was_sent = not any(isinstance(cause, _NEVER_SENT) for cause in causes)


class _RetryUnlessSlow(Retry):
    """Does not repeat a request that timed out, since the other side may still be at work on it."""

    def increment(self, *args: Any, **kwargs: Any) -> Self:
        if isinstance(kwargs.get("error"), ReadTimeoutError):
            raise kwargs["error"]
        return super().increment(*args, **kwargs)


class _SystemTrustAdapter(HTTPAdapter):
    """Also trusts the system's certificates, which is where a company installs its own."""

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, settings = super().build_connection_pool_key_attributes(*args, **kwargs)
        if host["scheme"] == "https":
            settings["ssl_context"] = ssl.create_default_context()
        return host, settings


def retrying(methods: Collection[str], *, waits_out_limits: bool) -> Retry:
    """Return the rule that repeats requests with these `methods` after a failure that may pass.

    A request that could not connect is repeated whatever its method. With `waits_out_limits`,
    status 429 is such a failure too, and a Retry-After header sets the pause.
    """
    return _RetryUnlessSlow(
        total=RETRIES,
        other=0,  # urllib3 would repeat any method after such an error.
        allowed_methods=methods,
        status_forcelist=PASSING_STATUSES | {429} if waits_out_limits else PASSING_STATUSES,
        respect_retry_after_header=waits_out_limits,
        retry_after_max=_LONGEST_PAUSE,
        backoff_factor=BACKOFF,
        raise_on_status=False,
    )


def send(
    method: str,
    url: str,
    *,
    body: bytes | None,
    headers: Mapping[str, str],
    retry: Retry,
    most_bytes: int = 0,
) -> Answer:
    """Return the last answer, with at most `most_bytes` of its body, or raise NoAnswer.

    No redirect is followed, as that would turn a POST into a GET that seems to succeed.
    """
    with requests.Session() as session, _urllib3_silenced():
        for scheme in ("http://", "https://"):
            session.mount(scheme, _SystemTrustAdapter(max_retries=retry))
        session.trust_env = not is_loopback(urlsplit(url).hostname)  # No proxy can reach loopback.
        try:
            with session.request(
                method,
                url,
                data=body,
                headers={**headers, "User-Agent": "zoowatch"},
                auth=lambda request: request,  # Else ~/.netrc would replace the token.
                timeout=TIMEOUT,
                allow_redirects=False,
                stream=True,
            ) as response:
                return Answer(
                    status=response.status_code,
                    headers=response.headers,
                    body=response.raw.read(most_bytes, decode_content=True),
                    next_page=response.links.get("next", {}).get("url"),
                )
        except (OSError, ValueError, HTTPError) as error:
            failure = NoAnswer(_causes(error))
    raise failure  # Out here it has no context, which would hold the address.


def _causes(error: BaseException) -> list[BaseException]:
    """List `error` and the errors that led to it, ending with the first of them."""
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        if cause in causes:
            break
        causes.append(cause)
    return causes


@contextmanager
def _urllib3_silenced() -> Iterator[None]:
    """urllib3 logs the address of each request that it sends or repeats."""
    logger = logging.getLogger("urllib3")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
