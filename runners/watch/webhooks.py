"""Posts to a webhook. Its address is a secret, so no message or error here may hold it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from zoowatch.runners.watch import http_requests
from zoowatch.runners.watch.outbox import Outbox
from zoowatch.zoo.config import Config
from zoowatch.zoo.store.outbox import Announcement, Delivery, webhook_recipient
from zoowatch.zoo.support.errors import UserError

_LONGEST_TEXT = 1_500
_MOST_MODELS = 20


class Undelivered(Exception):
    """The webhook could not be reached, or refused the call."""


class Unanswered(Exception):
    """The call was sent and got no answer, so it may have arrived."""


@dataclass(frozen=True)
class Webhook:
    name: str
    format: str
    url: str = field(repr=False)

    def send(self, event: dict[str, Any]) -> None:
        """Post `event`. Raise Undelivered or Unanswered unless the webhook confirms it.

        A repeated call has the same id, so that the receiver can drop it. Slack does not.
        """
        content = as_slack(event) if self.format == "slack" else event
        try:
            answer = http_requests.send(
                "POST",
                self.url,
                body=json.dumps(content).encode(),
                headers={"Content-Type": "application/json", "Idempotency-Key": event["id"]},
                retry=http_requests.retrying(["POST"], waits_out_limits=True),
            )
        except http_requests.NoAnswer as error:
            if error.was_sent:
                raise Unanswered(
                    f"The webhook {self.name} did not answer the call {event['id']} ({error}). "
                    "The next round sends it again, with the same id."
                ) from None
            reason = str(error)
        else:
            if answer.status < 300:
                return
            reason = f"status {answer.status}"
        raise Undelivered(f"The webhook {self.name} failed ({reason}). The next round tries again.")


def call_webhooks(outbox: Outbox, webhooks: Sequence[Webhook]) -> list[str]:
    """Send each of `webhooks` what is due to it in `outbox`, and return what went wrong."""
    failures = []
    for webhook in webhooks:
        failures += _call(outbox, webhook)
    return failures


def _call(outbox: Outbox, webhook: Webhook) -> list[str]:
    recipient = webhook_recipient(webhook.name)
    failures = []
    for announcement in outbox.due(recipient):
        if not announcement.content:
            continue
        may_have_arrived = outbox.state(announcement.id, recipient) == "unconfirmed"
        delivery = Delivery(announcement.id, recipient, "unconfirmed")
        outbox.record([delivery], "unconfirmed")
        try:
            webhook.send(_event(announcement))
        except Unanswered as error:
            failures.append(str(error))
        except Undelivered as error:
            failures.append(str(error))
            if not may_have_arrived:
                outbox.record([delivery], "failed")
            break  # The later calls would fail alike.
        else:
            outbox.record([delivery], "confirmed")
    return failures


def _event(announcement: Announcement) -> dict[str, Any]:
    return announcement.content | {
        "id": announcement.id,
        "regression": announcement.regression,
        "event": announcement.event,
        "follows": announcement.follows,
        "head": announcement.head,
    }


def webhooks_of(config: Config, environment: Mapping[str, str]) -> list[Webhook]:
    """Return the webhooks of `config`, with the addresses that it or `environment` gives them."""
    webhooks = []
    for name, settings in config.webhooks.items():
        if settings.url:
            url = settings.url.get_secret_value()
        else:
            url = environment.get(settings.url_env or "", "")
        if not url:
            raise UserError(
                f"[webhooks.{name}] takes its address from {settings.url_env}, which is not set."
            )
        if not _is_web_address(url.strip()):
            raise UserError(
                f"The address of [webhooks.{name}] must be http(s)://HOST/..., with no user name."
            )
        webhooks.append(Webhook(name, settings.format, url.strip()))
    return webhooks


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.username


def as_slack(event: dict[str, Any]) -> dict[str, Any]:
    """Write `event` as a message of plain text, in which no name can become a mention or a link."""
    symbol = "✅" if event["event"] == "fix" else "❌"
    title = f"{symbol} {event['title']}"
    if event.get("lapsed"):
        title += " (its excuse has ended)"
    models = ", ".join(event.get("models", [])[:_MOST_MODELS])
    texts = [title, models, event.get("message"), event.get("command")]
    blocks = [_slack_section(text, "plain_text") for text in texts if text]
    if event["links"]:
        links = " ".join(f"<{_escaped(link)}>" for link in event["links"])
        blocks.append(_slack_section(links, "mrkdwn"))
    return {"text": _escaped(title), "blocks": blocks}


def _slack_section(text: str, kind: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": kind, "text": text[:_LONGEST_TEXT]}}


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
