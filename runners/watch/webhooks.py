"""Posts to a webhook. Its address is a secret, so no message or error here may hold it."""

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from zoo.config import Config
from zoo.errors import UserError

PAUSES = (1.0, 2.0, 5.0, 10.0)  # seconds between tries
TIMEOUT = 60
_LONGEST_PAUSE = 60
_LONGEST_TEXT = 1_500


class Undelivered(Exception):
    pass


class Unanswered(Exception):
    """The call was sent whole, so another would most likely be a second copy."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and seem to succeed."""

    def redirect_request(self, *_: Any) -> None:
        return None


@dataclass(frozen=True)
class Webhook:
    name: str
    format: str
    url: str = field(repr=False)

    def send(self, event: dict[str, Any]) -> None:
        body = json.dumps(as_slack(event) if self.format == "slack" else event).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": event["id"]}
        is_unanswered = False
        for pause in (*PAUSES, None):
            try:
                request = urllib.request.Request(
                    self.url, body, headers | {"User-Agent": "zoowatch"}
                )
                urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT).close()
                return
            except urllib.error.HTTPError as error:
                reason, asked = f"status {error.code}", error.headers.get("Retry-After", "")
                if error.code < 500 and error.code not in (408, 429):
                    break
                pause = pause and min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause
            except TimeoutError:  # One while connecting or sending comes as a URLError.
                is_unanswered = True
                break
            except (OSError, ValueError, http.client.HTTPException) as error:
                reason = type(getattr(error, "reason", error)).__name__
            if pause is not None:
                time.sleep(pause)
        if is_unanswered:
            raise Unanswered(
                f"The webhook {self.name} got the call {event['id']}, and did not answer in "
                f"{TIMEOUT:g} s. It is not sent again: check that it arrived."
            )
        raise Undelivered(f"The webhook {self.name} failed ({reason}). The next round tries again.")


def webhooks_of(config: Config) -> list[Webhook]:
    """Their variables leave the environment, which build commands would inherit and might print."""
    found = []
    for name, settings in config.webhooks.items():
        url = (
            settings.url.get_secret_value()
            if settings.url
            else os.environ.get(settings.url_env or "")
        )
        if not url:
            raise UserError(
                f"[webhooks.{name}] takes its address from {settings.url_env}, which is not set."
            )
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise UserError(
                f"The address of [webhooks.{name}] must be http(s)://HOST/..., with no user name."
            )
        found.append(Webhook(name, settings.format, url.strip()))
    for settings in config.webhooks.values():
        os.environ.pop(settings.url_env or "", None)
    return found


def as_slack(event: dict[str, Any]) -> dict[str, Any]:
    """As plain text, in which no name can become a mention or a link."""

    def section(text: str, kind: str = "plain_text") -> dict[str, Any]:
        return {"type": "section", "text": {"type": kind, "text": text[:_LONGEST_TEXT]}}

    def escaped(text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    title = f"{'✅' if event['event'] == 'fix' else '❌'} {event['title']}"
    texts = [
        title,
        ", ".join(event.get("models", [])[:20]),
        event.get("message"),
        event.get("command"),
    ]
    links = " ".join(f"<{escaped(link)}>" for link in event["links"])
    blocks = [section(text) for text in texts if text] + (
        [section(links, "mrkdwn")] if links else []
    )
    return {"text": escaped(title), "blocks": blocks}
