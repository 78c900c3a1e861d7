from types import SimpleNamespace

import pytest

from tests.support.github import TOKEN, serving_github
from zoowatch.runners.watch import http_requests
from zoowatch.runners.watch.github import client, pulls


@pytest.fixture
def github(monkeypatch):
    """A mock, with our token in the environment. Waits take no time, and add up in `slept`."""
    for name in ("GITHUB_ACTIONS", "GITHUB_EVENT_NAME", "GITHUB_REF", "GITHUB_REPOSITORY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setattr(http_requests, "BACKOFF", 0)
    with serving_github() as mock:
        mock.slept = 0

        def sleep(seconds):
            mock.slept += seconds

        clock = SimpleNamespace(sleep=sleep, monotonic=lambda: mock.slept, time=lambda: 0)
        for module in (client, pulls):
            monkeypatch.setattr(module, "time", clock)
        yield mock
