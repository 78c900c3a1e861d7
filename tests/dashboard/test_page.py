"""The dashboard, in a real browser."""

import contextlib
import os
import shutil
import signal
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.network import LOOPBACK, addresses_in, free_port, traced
from tests.support.project import ROOT, ZOOWATCH, system_program, wait_until
from zoo.store.database import Store

OLD, NEW = "tvm@0.25.0.post1", "tvm@0.26.0"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=system_program("chromium"), args=[*QUIET, offline]
        )


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(project, program=(ZOOWATCH,)):
    port = free_port()
    server = project.start("dashboard", "--port", port, program=program, start_new_session=True)
    try:
        wait_until(lambda: listening(port))
        yield port
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()


def test_regressions_and_the_matrix(browser, releases):
    with serving(releases) as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.get_by_text("Nothing got worse in 8 jobs.")).to_be_visible()
        first_row = page.locator("table[role=grid] tbody tr").first
        expect(first_row.locator("td")).to_have_text(
            ["qdq_conv_chain", "composite", "llvm", "≠ mismatch", "✓ pass"]
        )

        page.goto(f"http://127.0.0.1:{port}/?old={NEW}&new={OLD}")
        expect(page.get_by_text("Regressions: 2")).to_be_visible()
        expect(
            page.get_by_text("mismatch at compare (1 model; composite; pass → mismatch)")
        ).to_be_visible()

        page.goto(f"http://127.0.0.1:{port}/?old=tvm@0.1")
        expect(page.get_by_text("old build is not in this store")).to_be_visible()
        assert (
            "Choose another --port"
            in releases.zoowatch("dashboard", "--port", port, expect=2).stderr
        )


def test_an_empty_store_says_what_to_run_and_new_results_appear_as_plain_text(
    browser, project, releases
):
    with serving(project) as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/?old={NEW}&new={OLD}")
        expect(page.get_by_text("zoowatch run smoke")).to_be_visible()
        assert not project.store.exists()

        name = "aten.__and__ ![x](http://127.0.0.1:1/x.png) <b>"
        copy = Store(shutil.copy(releases.store, project.folder / "copy.duckdb"))
        with copy.reading() as connection:
            jobs = (
                connection.sql("SELECT * EXCLUDE (planned_at) FROM raw.jobs")
                .to_arrow_table()
                .to_pylist()
            )
        copy.put(
            {
                "jobs": [
                    job | {"model": name, "planned_at": 0} for job in jobs if "qdq" in job["model"]
                ]
            }
        )
        copy.ingest()
        project.store.parent.mkdir()
        copy.path.rename(project.store)
        expect(page.get_by_text(f"{name}, qdq_conv_chain").first).to_be_visible()


def test_the_server_touches_no_address_but_loopback_even_for_a_foreign_origin(project):
    log = project.folder / "calls.log"
    with (
        serving(project, traced(log)) as port,
        socket.create_connection(("127.0.0.1", port)) as client,
    ):
        headers = [
            "GET /_stcore/stream HTTP/1.1",
            f"Host: 127.0.0.1:{port}",
            "Origin: http://elsewhere.example",
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
        ]
        client.sendall("\r\n".join([*headers, "", ""]).encode())
        assert b" 403 " in client.recv(100)
        wait_until(lambda: "403" in log.read_text())
    assert addresses_in(log) and addresses_in(log) <= LOOPBACK


def test_the_recorded_example_is_labelled_and_names_its_prs(browser, project):
    project.env = {"ZOOWATCH_STORE": str(ROOT / "data/examples/qnn")}
    with serving(project) as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        for text in [
            "Recorded results",
            "Culprit: tvm@git:3cf997acc0, PR 6704",
            "Fixed by: tvm@git:ffb6029de1, PR 7074",
        ]:
            expect(page.get_by_text(text)).to_be_visible()
        expect(page.get_by_text("ill-typed in MergeComposite (2 models")).to_be_visible()
