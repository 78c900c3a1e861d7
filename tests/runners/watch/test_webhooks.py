import ssl
import subprocess
from datetime import datetime, timedelta

import pytest

from tests.support.listener import SECRET, listening
from tests.support.network import free_port
from tests.support.project import system_program, wait_until
from zoowatch.runners.watch import http_requests, schedule
from zoowatch.runners.watch.webhooks import Unanswered, Undelivered, Webhook, webhooks_of
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import UserError

EVENT = {
    "id": "1",
    "event": "regression",
    "title": "<!channel> broke",
    "links": ["https://a.example/1"],
}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http_requests, "RETRIES", 2)
    monkeypatch.setattr(http_requests, "BACKOFF", 0)


def test_it_retries_and_slack_gets_no_mention():
    with listening() as hook:
        hook.first = [500, 429]
        Webhook("team", "slack", hook.url).send(EVENT)
    (message,) = hook.received
    assert message["text"] == "❌ &lt;!channel&gt; broke"
    assert [block["text"]["type"] for block in message["blocks"]] == ["plain_text", "mrkdwn"]


def test_one_that_answers_slowly_gets_one_copy_in_a_round(monkeypatch):
    monkeypatch.setattr(http_requests, "TIMEOUT", 0.5)
    with listening() as hook:
        hook.is_slow = True
        with pytest.raises(Unanswered, match="next round sends it again"):
            Webhook("team", "json", hook.url).send(EVENT)
        wait_until(lambda: hook.received)
    assert hook.received == [EVENT]


@pytest.mark.parametrize(("statuses", "tries"), [([404], 1), ([302], 1), ([503] * 3, 3), (None, 0)])
def test_a_failure_names_the_webhook_and_not_its_address(statuses, tries, caplog):
    caplog.set_level("DEBUG")
    with listening() as hook, pytest.raises(Undelivered, match="webhook team") as failure:
        hook.first = statuses and list(statuses)
        url = hook.url if statuses else f"http://127.0.0.1:{free_port()}/{SECRET}"
        Webhook("team", "json", url).send(EVENT)
    assert (hook.tries, hook.received) == (tries, [])
    assert SECRET not in str(failure.value) and failure.value.__context__ is None
    assert SECRET not in caplog.text


@pytest.mark.system
def test_a_certificate_that_the_system_trusts_is_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hook -addext"
    names = "subjectAltName=IP:127.0.0.1"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([system_program("openssl"), *command.split(), names, *files], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with listening(context) as hook:
        with pytest.raises(Undelivered, match="SSLCertVerificationError"):
            Webhook("team", "json", hook.url).send(EVENT)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        Webhook("team", "json", hook.url).send(EVENT)
    assert hook.received == [EVENT]


@pytest.mark.parametrize(
    "text",
    [
        f'url = "ftp://a/{SECRET}"',
        f"url = https://a/{SECRET}",
        f'url = ["{SECRET}"]',
        'url_env = "UNSET"',
    ],
)
def test_a_mistake_in_the_config_does_not_print_the_secret(project, text):
    with pytest.raises(UserError) as failure:
        webhooks_of(load_config(project.write("zoowatch.toml", f"[webhooks.team]\n{text}")), {})
    assert SECRET not in str(failure.value)


def test_many_missed_times_make_one_round_at_once():
    played = []

    def say(text):
        raise InterruptedError(text)

    with pytest.raises(InterruptedError, match="The next round is at"):
        last = datetime.now() - timedelta(days=4000)
        schedule.keep_schedule("0 0 29 2 *", last, lambda: played.append(1), say)
    assert played == [1]
    with pytest.raises(UserError, match="30 2"):
        schedule.next_time("nightly", datetime.now())
