"""The dashboard's server, and a real browser that reaches nothing else."""

import contextlib
import os
import signal
import socket

from playwright.sync_api import expect, sync_playwright

from tests.support.network import free_port
from tests.support.project import ZOOWATCH, system_program, wait_until

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",  # Emulating one costs more than the pages do.
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=system_program("chromium"), args=QUIET)


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(project, *flags, program=(ZOOWATCH,)):
    """Gives the server's process, with its `port` and `url`."""
    port = free_port()
    server = project.start(
        "dashboard", "--port", port, *flags, program=program, start_new_session=True
    )
    server.port, server.url = port, f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: listening(port))
        yield server
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()


def settled(page):
    """Wait until the page is drawn to its end, and see that it raised nothing."""
    page.wait_for_selector(".zw h1, .zw .banner", timeout=60_000)
    page.wait_for_selector('[data-test-script-state="notRunning"]', timeout=60_000)
    errors = page.get_by_test_id("stException")
    assert not errors.count(), errors.first.inner_text()
    return page
