"""The dashboard in a real browser, on real results and on a store that changes."""

import csv
import io
import re
import shlex
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browser import (
    choose,
    chromium,
    click,
    comes_to_show,
    go,
    open_page,
    row,
    serving,
)
from tests.support.history import Repo, python_config, save_models
from tests.support.network import LOOPBACK, addresses_in, traced
from tests.support.project import ROOT, ZOOWATCH, Project, wait_until
from zoowatch.dashboard.widgets.tables import as_csv
from zoowatch.zoo.records.results import PassRun, now
from zoowatch.zoo.store.database import Store

pytestmark = pytest.mark.long

OLD, NEW = "tvm@0.25.0.post1", "tvm@0.26.0"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.browser
def test_from_the_overview_of_a_recording_to_the_failing_pass_and_a_pasted_link(browser, project):
    project.env = {"ZOOWATCH_STORE": str(ROOT / "data/examples/qnn")}
    with (
        serving(project, "--url", "https://ci.example/tools/zoo") as server,
        open_page(browser, f"{server.url}/tools/zoo") as page,
    ):
        expect(page.get_by_text("Recorded results")).to_be_visible()
        expect(page.locator(".bars").get_by_text("fixed by PR 7074")).to_be_visible()
        cells = row(page, "ended")
        expect(cells.nth(1)).to_have_text("fixed by PR 7074")  # One row has both ends.
        expect(cells.get_by_role("link", name="PR 6704")).to_have_attribute(
            "href", "https://github.com/apache/tvm/pull/6704"
        )
        expect(page.get_by_text("A shared export cut diagnostics")).to_be_visible()
        click(page, "Ill-typed IR")
        expect(page.get_by_role("heading", name="Signature")).to_be_visible()
        assert not page.get_by_role("heading", name="Diagnostic").count()
        expect(page.locator("h1")).to_contain_text("qnn_residual")
        assert not page.get_by_text("tag residual").count()  # The tag is our own.
        expect(page.get_by_text("10 revisions tested, with 7 native builds")).to_be_visible()
        click(page, "MergeComposite")
        expect(page.get_by_text("A shared export cut the diagnostic")).to_be_visible()
        expect(page.locator(".flag").first).to_have_text("▼ MergeComposite")
        failing = page.locator("table#passes tr", has=page.locator("b"))
        expect(failing.locator("td").nth(0)).to_have_text("MergeComposite")
        expect(failing.locator("td").nth(2)).to_have_text("✖ did not finish")
        expect(failing.locator("td").nth(5)).to_have_text("✓ ok")

        with open_page(browser, page.url) as other:
            parting = other.get_by_text("The builds diverge in InferType (inside MergeComposite)")
            expect(parting).to_be_visible()
            go(other, page.url.replace("qnn_residual", "gone"))
            expect(other.get_by_text("This link is stale.")).to_be_visible()
            expect(click(other, "Go to the overview").locator("#ended")).to_be_visible()


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
@pytest.mark.browser
def test_a_real_sweep_through_every_page(browser, releases):
    with serving(releases) as server, open_page(browser, server.url) as page:
        status = page.get_by_role("status")
        expect(status).to_contain_text("✓ No open regression")
        expect(status).to_contain_text("2 of 8 jobs pass∅ 4 unsupported⊘ 2 invalid")
        expect(page.get_by_text("Last run: complete")).to_be_visible()
        expect(row(page, "ended")).to_contain_text(
            ["Wrong answers", "fixed in 0.26.0", "composite", "1", "the first build"]
        )
        expect(choose(page, "Pipeline", "composite").get_by_role("status")).to_contain_text(
            "4 jobs"
        )

        click(page, "Matrix")  # The filter comes along.
        expect(page.locator("table#matrix tbody tr")).to_have_count(4)
        expect(row(page, "matrix")).to_have_text(
            ["qdq_conv_chain composite", "≠ mismatch", "✓ pass"]
        )
        click(page, "≠ mismatch")
        expect(page.get_by_text("The IR first differs after")).to_be_visible()
        expect(page.get_by_text("zoowatch blame qdq_conv_chain --build")).to_be_visible()
        expect(page.locator("code", has_text="R.nn.conv2d")).to_be_visible()  # not lowered TIR
        click(page, "this model over builds")
        expect(row(page, "history").nth(1)).to_have_text("✓ pass")
        click(click(page, "Passes"), "LowerTVMBuiltin")
        expect(row(page, "failures").nth(3)).to_contain_text("DeclBuffer")
        expect(click(page, "Runs").locator("table#runs")).to_contain_text("16 of 16")
        click(page, "Coverage")
        lstm = page.locator("table#operators tr", has_text="recurrent_lstm").locator("td")
        expect(lstm).to_have_text(["LSTM", "onnx", "∅ unsupported", "0", "recurrent_lstm"])
        expect(page.get_by_text("of operator calls are offloaded")).to_be_visible()
        click(page, "Scoreboard")
        expect(row(page, "totals")).to_contain_text([OLD, "0 of 4"])  # The filter has come along.
        expect(row(page, "scoreboard")).to_contain_text(
            ["qdq_conv_chain", "≠ mismatch", "ms 1.00×"]
        )

        go(page, f"/compare?old={NEW}&new={OLD}&suite=gone")
        expect(page.get_by_text("✖ 2 regressions in 8 jobs")).to_be_visible()
        expect(page.get_by_text("Its suite, gone, is not among the choices")).to_be_visible()
        expect(row(page, "packages")).to_have_text(["apache-tvm", "0.26.0", "0.25.0.post1"])
        taken = releases.zoowatch("dashboard", "--port", server.port, expect=2)
        assert "Choose another --port" in taken.stderr


@pytest.mark.browser
def test_an_open_page_follows_the_store_and_the_clock_and_shows_plain_text(browser, project):
    text = "=1+1 aten.__and__ ![x](http://127.0.0.1:1/x.png) <img src=//127.0.0.1:1> $x$ :red[a]"
    requests = []
    with serving(project) as server, open_page(browser, server.url) as page:
        page.on("request", lambda request: requests.append(request.url))
        expect(page.get_by_text("zoowatch run smoke")).to_contain_text(f"--store {project.store}")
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
        # A run counts as stopped after 90 silent seconds, and nothing is written after this.
        run = {"id": "r", "command": text, "started_at": now() - 86 * 10**6, "planned": 9}
        store.put({"runs": [run]})
        store.ingest()
        comes_to_show(page, "1 open regression, 1 new")
        expect(page.get_by_role("status")).to_contain_text("0 of 2 jobs pass! 1 error? 1 untested")
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV").first.click()
        saved = list(csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
        assert saved[1][4] == f"'{text}"

        click(page, "Runs")
        comes_to_show(page, "✖ stopped")
        expect(row(page, "runs").nth(2)).to_have_text(text)
        expect(row(page, "runs").last).to_have_text("9")  # untested
        expect(row(page, "untested").nth(2)).to_have_text("The node was lost.")
        age = page.get_by_text("Last run: stopped after 0 of 9 jobs").inner_text()
        comes_to_show(page, re.compile(f"^(?!{age})Last run: stopped"))

        click(click(page, "Overview"), "! Error")
        suspect = f"unconfirmed: {records.label(1)[:19]} (PR 101): {text}"
        expect(page.get_by_text(suspect)).to_be_visible()
        expect(page.get_by_text("It cannot be run from here. The model =1+1")).to_be_visible()
        assert not page.locator("a[href^=javascript]").count()
        click(page, "! error", "#models")
        expect(page.get_by_role("heading", name=f"{text} on acme")).to_be_visible()
        expect(row(page, "passes").nth(3)).to_have_text(text)  # from the commit that ran it
    assert all(url.startswith(server.url) for url in requests if url.startswith("http"))


def commands_in(texts):
    return [line for text in texts for line in text.splitlines() if line.startswith(ZOOWATCH)]


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.browser
def test_every_printed_command_works_as_pasted_in_another_folder(
    browser, project, tmp_path_factory
):
    repo = Repo(project.folder / "acme")
    repo.python("good")
    wrong = repo.passes().replace("return module\n", 'return module.replace("relu", "abs")\n')
    repo.commit("bad", {"python/acme_passes.py": wrong})
    repo.commit("later", {"python/acme_passes.py": f"{wrong}# later\n"})
    config = project.write("my zoo.toml", python_config() + 'models.relu.path = "relu.onnx"')
    save_models(project.folder, "Relu")
    flags = ["--config", config.name, "--store", "my results.duckdb"]
    builds = ["--build", repo.spec("good"), "--build", repo.spec("later")]
    project.zoowatch("run", "relu", "--pipeline", "acme", *builds, *flags)
    project.env = {"PATH": "/usr/bin:/bin"}  # So that it has to print its own path.

    with serving(project, *flags) as server, open_page(browser, server.url) as page:

        def printed():
            # Streamlit loads its code blocks late, and has a skeleton for each until then.
            expect(page.locator("code", has_text="--store").last).to_be_visible()
            expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
            return commands_in(page.locator("code").all_text_contents())

        click(page, "Wrong answers")
        found = printed()
        for link, within in [("≠ mismatch", "#models"), ("Coverage", "nav"), ("Scoreboard", "nav")]:
            click(page, link, within)
            found += printed()
        commands = [shlex.split(line)[1:] for line in dict.fromkeys(found)]
        names = [words[0] for words in commands]
        assert names == ["run", "bisect", "blame", "ack", "blame", "coverage", "scoreboard"]
        ack = commands.pop(3)
        elsewhere = Project(tmp_path_factory.mktemp("elsewhere"))
        said = {words[0]: elsewhere.zoowatch(*words).stdout for words in commands}
        assert "acme.Rewrite" in said["blame"] and "PR 101" in said["bisect"]
        assert "1 regression" in said["run"] and not elsewhere.store.exists()
        (coverage,) = [line for line in found if " coverage " in line]
        subprocess.run(coverage, shell=True, check=True, cwd=elsewhere.folder, capture_output=True)

        # The search has placed it on an earlier commit, and it is as new as before.
        expect(click(page, "Overview").get_by_role("status")).to_contain_text(
            "1 open regression, 1 new"
        )
        expect(row(page, "regressions").nth(6)).to_have_text("PR 101")

        # The id was printed before the search.
        ack[ack.index("TEXT")] = "Fix under review"
        elsewhere.zoowatch(*ack, "--owner", "<b>ann</b>", "--link", "https://forge.example/7")
        comes_to_show(page, "≈ 1 open regression, acknowledged or known")
        expect(row(page, "regressions").nth(1)).to_have_text("acknowledged")
        expect(row(page, "regressions").last).to_have_text("<b>ann</b>")
        decision = page.get_by_text("Acknowledged (<b>ann</b>): Fix under review")
        click(page, "Compare")
        expect(decision).to_be_visible()
        click(click(page, "Overview"), "Wrong answers")
        expect(decision).to_be_visible()
        expect(page.get_by_role("link", name="https://forge.example/7")).to_be_visible()
        withdrawal = page.locator("code", has_text="--withdraw").text_content()
        elsewhere.zoowatch(*shlex.split(withdrawal)[1:])
        click(page, "Overview")
        expect(page.get_by_role("status")).to_contain_text("✖ 1 open regression")

        lapsed = '[known.old]\nmodels = ["relu"]\nreason = "Soon"\nuntil = 2020-01-31\n'
        config.write_text(f"{config.read_text()}\n{lapsed}")
        comes_to_show(page, re.compile("^lapsed$"))
        expect(page.get_by_role("status")).to_contain_text("✖ 1 open regression")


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


@pytest.mark.system
def test_the_server_answers_only_to_its_own_names_and_touches_only_loopback(project):
    log = project.folder / "calls.log"
    with serving(project, "--url", "https://ci.example", program=traced(log)) as server:
        assert upgrade(server.port, "ci.example", "https://ci.example") == 101
        assert upgrade(server.port, "elsewhere.example", "http://elsewhere.example") == 403
        assert upgrade(server.port, f"127.0.0.1:{server.port}", "http://elsewhere.example") == 403
        wait_until(lambda: log.read_text().count("403") >= 2)
    assert addresses_in(log) and addresses_in(log) <= LOOPBACK
