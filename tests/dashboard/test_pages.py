"""The dashboard, in a real browser."""

import csv
import io
import socket

import pytest
from playwright.sync_api import expect

from dashboard.tables import as_csv
from tests.support import records
from tests.support.browser import chromium, serving, settled
from tests.support.network import LOOPBACK, addresses_in, traced
from tests.support.project import ROOT, wait_until
from zoo.results import PassRun, now
from zoo.store.database import Store

OLD, NEW = "tvm@0.25.0.post1", "tvm@0.26.0"
LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_page(viewport=LAPTOP) as opened:
        yield opened


def click(page, name):
    page.get_by_role("link", name=name).first.click()


def row(page, table):
    return page.locator(f"table#{table} tbody tr").first.locator("td")


def test_from_the_overview_to_the_failing_pass_and_a_pasted_link(browser, page, project):
    project.env = {"ZOOWATCH_STORE": str(ROOT / "data/examples/qnn")}
    with serving(project, "--url", "https://ci.example/tools/zoo") as server:
        home = f"{server.url}/tools/zoo"
        page.goto(home)
        expect(page.get_by_text("Recorded results")).to_be_visible()
        expect(page.get_by_text("✓ fixed by PR 7074")).to_be_visible()  # on the chart
        click(page, "PR 6704 broke 2 qnn models in MergeComposite; fixed by PR 7074")
        expect(page.get_by_text("tag residual (2 of 2 failing models")).to_be_visible()
        expect(page.get_by_text("10 revisions tested, with 7 native builds")).to_be_visible()
        click(page, "MergeComposite")
        failing = page.locator("table#passes tr", has=page.locator("b"))
        expect(failing.locator("td").nth(0)).to_have_text("MergeComposite")
        expect(failing.locator("td").nth(2)).to_have_text("✖ did not finish")
        expect(failing.locator("td").nth(5)).to_have_text("✓ ok")

        with browser.new_page() as other:
            other.goto(page.url)
            expect(
                other.get_by_text("They part in InferType (inside MergeComposite)")
            ).to_be_visible()
            other.goto(page.url.replace("qnn_residual", "gone"))
            expect(other.get_by_text("This link is stale.")).to_be_visible()


def test_a_real_sweep_through_every_page(page, releases):
    with serving(releases) as server:
        page.goto(server.url)
        expect(page.get_by_role("status")).to_contain_text("✓ No open regression")
        expect(page.get_by_role("status")).to_contain_text("and was complete.")
        page.get_by_role("combobox", name="Pipeline").click()
        page.get_by_role("option", name="composite").click()
        page.wait_for_url("**pipeline=composite")
        expect(page.get_by_role("status")).to_contain_text("4 jobs")

        click(page, "Matrix")  # The filter comes along.
        expect(page.locator("table#matrix tbody tr")).to_have_count(4)
        expect(row(page, "matrix")).to_have_text(
            ["qdq_conv_chain", "composite", "llvm", "≠ mismatch", "✓ pass"]
        )
        click(page, "≠ mismatch")
        expect(page.get_by_text("The IR first differs after")).to_be_visible()
        expect(page.get_by_text("zoowatch blame qdq_conv_chain --build")).to_be_visible()
        expect(page.locator("code", has_text="R.nn.conv2d")).to_be_visible()  # not lowered TIR
        click(page, "this model over builds")
        expect(row(page, "history").nth(1)).to_have_text("✓ pass")
        click(settled(page), "Passes")
        click(page, "LowerTVMBuiltin")
        expect(row(page, "failures").nth(3)).to_contain_text("DeclBuffer")
        click(settled(page), "Runs")
        expect(page.locator("table#runs")).to_contain_text("16 of 16")

        page.goto(f"{server.url}/compare?old={NEW}&new={OLD}&suite=gone")
        expect(page.get_by_text("✖ 2 regressions in 8 jobs")).to_be_visible()
        expect(page.get_by_text("Its suite, gone, is not among the choices")).to_be_visible()
        expect(row(page, "packages")).to_have_text(["apache-tvm", "0.26.0", "0.25.0.post1"])
        taken = releases.zoowatch("dashboard", "--port", server.port, expect=2)
        assert "Choose another --port" in taken.stderr


def test_an_empty_store_says_what_to_run_and_new_results_appear_as_plain_text(page, project):
    text = "=1+1 aten.__and__ ![x](http://127.0.0.1:1/x.png) <img src=//127.0.0.1:1> $x$ :red[a]"
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(project) as server:
        page.goto(server.url)
        expect(page.get_by_text("zoowatch run smoke")).to_be_visible()
        assert not project.store.exists()

        store = Store.create(project.store)
        failure = {"message": text, "pass_name": text, "passes": [PassRun(0, None, 0, text, "", 0)]}
        records.add_commit(store, 0, -1, 0)
        records.add_commit(store, 1, 0, 1, subject=text, link="javascript:alert(1)")
        records.add_commit(store, -1, -2, -1)
        records.add_result(store, text, -1, "P", passes=failure["passes"])
        records.add_result(store, text, 0, "P", inherited_from=records.label(-1))
        records.add_result(store, text, 1, "E", **failure)
        records.add_result(store, "lost", 1, "?")
        store.put(
            {"runs": [{"id": "r", "command": text, "started_at": now() - 10**9, "planned": 9}]}
        )
        store.ingest()
        status = page.get_by_role("status")
        expect(status).to_contain_text("1 open regression, 1 new on the latest build")
        expect(status).to_contain_text("The last run was stopped")
        expect(status).to_contain_text("2 jobs, 1 of them untested")
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV").click()
        saved = list(csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
        assert saved[1][-1] == f"'{text}"

        click(page, "broke 1 model")
        expect(
            page.get_by_text(f"unconfirmed: {records.label(1)[:19]} (PR 101): {text}")
        ).to_be_visible()
        expect(page.get_by_text("zoowatch bisect '=1+1")).to_be_visible()
        assert not page.locator("a[href^=javascript]").count()
        click(page, "! error")
        expect(page.get_by_role("heading", name=f"{text} on acme")).to_be_visible()
        expect(row(page, "passes").nth(3)).to_have_text(text)  # from the commit that ran it
        click(settled(page), "Runs")
        expect(row(page, "runs").nth(2)).to_have_text(text)
        expect(row(page, "untested").nth(2)).to_have_text("The node was lost.")
    assert all(url.startswith(server.url) for url in requests if url.startswith("http"))


@pytest.mark.parametrize("text", ["=A1", "+1", "-1+2", "@SUM(A1)", " =A1", "\t1", "\uff1dA1"])
def test_no_cell_of_a_csv_is_a_formula(text):
    assert as_csv([[text, -1.5, "a;=b"]]).decode("utf-8-sig") == f'"\'{text}",-1.5,"a;=b"\r\n'


def upgrade(port, host, origin):
    headers = [
        "GET /_stcore/stream HTTP/1.1",
        f"Host: {host}",
        f"Origin: {origin}",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
    ]
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall("\r\n".join([*headers, "", ""]).encode())
        return int(client.recv(100).split()[1])


def test_the_server_answers_only_to_its_own_names_and_touches_only_loopback(project):
    log = project.folder / "calls.log"
    with serving(project, "--url", "https://ci.example", program=traced(log)) as server:
        assert upgrade(server.port, "ci.example", "https://ci.example") == 101
        assert upgrade(server.port, "elsewhere.example", "http://elsewhere.example") == 403
        assert upgrade(server.port, f"127.0.0.1:{server.port}", "http://elsewhere.example") == 403
        wait_until(lambda: log.read_text().count("403") >= 2)
    assert addresses_in(log) and addresses_in(log) <= LOOPBACK
