"""The dashboard's server, and a real browser that reaches nothing else."""

import contextlib
import os
import signal
import socket
from urllib.parse import parse_qsl, urlsplit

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
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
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


def open_page(browser, url, viewport=LAPTOP, **options):
    """In it, `poll()` makes the page look for news at once, as it does every five seconds."""
    page = browser.new_page(viewport=viewport, **options)
    page.set_default_timeout(60_000)
    page.add_init_script("""
        const plain = window.setInterval;
        window.setInterval = (call, ms, ...rest) => {
            if (ms === 5000) window.poll = call;
            return plain(call, ms, ...rest);
        };
    """)
    page.goto(url)
    return settled(page)


def go(page, address):
    """As a link does. Loading Streamlit anew would take seconds."""
    script = """address => {
        History.prototype.pushState.call(history, {}, "", address);
        dispatchEvent(new PopStateEvent("popstate"));
    }"""
    page.evaluate(script, address)
    return settled(page)


def click(page, name, within="body"):
    page.locator(within).get_by_role("link", name=name).first.click()
    return settled(page)


def choose(page, box, value):
    page.get_by_role("combobox", name=box, exact=True).select_option(value)
    return settled(page)


def comes_to_show(page, text):
    """Polls as the page does itself, but without its pauses."""
    wait_until(lambda: page.evaluate("window.poll?.()") or page.get_by_text(text).count())


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def row(page, table, index=0):
    return page.locator(f"table#{table} tbody tr").nth(index).locator("td")


def settled(page):
    """Wait until the page is drawn to its end, and see that it raised nothing."""
    ended = 'html[data-page="drawn"], [data-testid="stException"]'
    page.wait_for_selector(ended, state="attached", timeout=60_000)
    page.wait_for_selector('[data-test-script-state="notRunning"]', timeout=60_000)
    errors = page.get_by_test_id("stException")
    assert not errors.count(), errors.first.inner_text()
    return page
