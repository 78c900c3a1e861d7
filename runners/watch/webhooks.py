"""Posts to a webhook. Its address is a secret, so no message or error here may hold it."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from zoowatch.runners.watch import calls
from zoowatch.zoo.config import Config
from zoowatch.zoo.support.errors import UserError

_LONGEST_PAUSE = 60
_LONGEST_TEXT = 1_500


class Undelivered(Exception):
    pass


class Unanswered(Exception):
    """The call was sent whole, so another would most likely be a second copy."""


@dataclass(frozen=True)
class Webhook:
    name: str
    format: str
    url: str = field(repr=False)

    def send(self, event: dict[str, Any]) -> None:
        body = json.dumps(as_slack(event) if self.format == "slack" else event).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": event["id"]}
        for pause in (*calls.PAUSES, None):
            answer = calls.call("POST", self.url, body, headers)
            if isinstance(answer, calls.NoAnswer):
                if answer.timed_out:
                    raise Unanswered(
                        f"The webhook {self.name} got the call {event['id']}, and did not answer "
                        f"in {calls.TIMEOUT:g} s. It is not sent again: check that it arrived."
                    )
                reason, asked = answer.reason, None
            elif answer.status < 300:
                return
            else:
                reason, asked = f"status {answer.status}", answer.seconds("Retry-After")
                if not answer.may_pass:
                    break
            if pause is not None:
                time.sleep(pause if asked is None else min(asked, _LONGEST_PAUSE))
        raise Undelivered(f"The webhook {self.name} failed ({reason}). The next round tries again.")


def webhooks_of(config: Config, environment: Mapping[str, str]) -> list[Webhook]:
    found = []
    for name, settings in config.webhooks.items():
        url = (
            settings.url.get_secret_value()
            if settings.url
            else environment.get(settings.url_env or "")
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
