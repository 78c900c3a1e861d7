"""The address, the boxes and the tables in a real browser, also while the store is written.

No test waits for luck. The store's lock holds a drawing up for just as long as a test wants.
"""

import contextlib
import itertools
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    LAPTOP,
    PHONE,
    choose,
    chromium,
    click,
    go,
    open_page,
    parameters,
    row,
    serving,
    settled,
)
from tests.support.project import Project, wait_until
from tests.support.records import add_commit, add_result, label
from tests.support.two_compilers import Batch, passes
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.locks import turn

pytestmark = pytest.mark.browser

NETS = [f"net_{number:03}" for number in range(110)]
BROKEN = NETS[:20]
NEWCOMERS = (f"late_{number}" for number in itertools.count())
SEARCH = 'input[data-name="name"]'


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    batch = Batch()
    add_commit(batch, 0, -1, 0)
    add_commit(batch, 1, 0, 1)
    add_commit(batch, 2, 1, 2)
    add_commit(batch, "side", 0, 1)
    for at in (0, 1, 2, "side"):
        for model in NETS:
            add_result(batch, model, at, "E" if at == 2 and model in BROKEN else "P")
        add_result(batch, "was_wrong", at, "E" if at == 2 else "M")
        letter = "M" if at == 2 else "P"
        add_result(batch, "net_000", at, letter, " fused", {"pipeline": "fused"}, passes=passes())
    store = Store.create(tmp_path_factory.mktemp("store") / "results.duckdb")
    store.put(batch.tables)
    store.ingest()
    return store


@pytest.fixture(scope="module")
def page(store, tmp_path_factory):
    with (
        serving(Project(tmp_path_factory.mktemp("project")), "--store", store.path) as server,
        chromium() as browser,
        open_page(browser, server.url) as opened,
    ):
        yield opened


def write_a_regression(store):
    """Adds a model that breaks as BROKEN do, and returns its name."""
    batch, model = Batch(), next(NEWCOMERS)
    for at, letter in enumerate("PPE"):
        add_result(batch, model, at, letter)
    store.put(batch.tables)
    store.ingest()
    return model


def poll_until_it_follows(page, before_each=""):
    script = f"""() => {{
        if (document.documentElement.dataset.page === "following") return true;
        {before_each}
        window.poll();
    }}"""
    page.wait_for_function(script, polling=200)


@contextlib.contextmanager
def slow_redraw(page, store):
    """The page follows a change of the store, in a drawing that lasts until the block ends."""
    model = write_a_regression(store)
    with turn(store.path, write=True):
        poll_until_it_follows(page)
        yield model
    settled(page)


def test_a_list_stays_open_while_the_page_and_its_own_choices_change(page, store):
    box = go(page, "/compare").get_by_role("combobox", name="Old build")
    box.click()
    add_commit(store, "another", 0, 1)
    add_result(store, "net_000", "another", "P")
    with slow_redraw(page, store):
        pass
    expect(box.locator(f'option[value="{label("another")}"]')).to_have_count(1)
    assert box.evaluate("box => box.matches(':open')")
    last = box.locator("option").last.get_attribute("value")
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    expect(page.locator("table.facts")).to_contain_text(last[:19])
    assert parameters(settled(page)) == {"old": last, "new": label(2)}


def test_half_a_word_is_neither_submitted_nor_lost(page, store):
    go(page, "/matrix").locator(SEARCH).click()
    page.keyboard.type("net_")
    with slow_redraw(page, store) as model:
        page.keyboard.type("1")
    expect(page.locator("#matrix")).to_contain_text(model)
    assert parameters(page) == {}
    page.keyboard.type("07\n")
    expect(page.locator("#matrix tbody tr")).to_have_text(["net_107 default✓ pass✓ pass✓ pass"])

    page.locator(SEARCH).fill("")  # with no Enter
    expect(page.locator("#matrix tbody tr")).to_have_count(100)
    assert parameters(settled(page)) == {}


def test_a_click_during_a_slow_redraw_wins(page, store):
    go(page, "/matrix")
    with slow_redraw(page, store):
        page.locator("nav").get_by_role("link", name="Runs").click()
    expect(page.locator("h1")).to_have_text("Runs")
    assert page.url.endswith("/runs")


def test_a_drawing_that_arrives_after_a_click_does_not_undo_it(page, store):
    go(page, "/matrix").evaluate("""() => {
        const send = WebSocket.prototype.send;
        window.held = [];
        window.release = (most = Infinity) => held.splice(0, most).forEach((sending) => sending());
        window.mend = () => { WebSocket.prototype.send = send; release(); };
        WebSocket.prototype.send = function (data) {
            const copy = data.slice();
            held.push(() => send.call(this, copy));
        };
    }""")
    model = write_a_regression(store)
    poll_until_it_follows(page, before_each="release();")
    before_the_click = page.evaluate("held.length")
    page.locator("nav").get_by_role("link", name="Runs").click()
    page.evaluate("most => release(most)", before_the_click)
    expect(page.locator("#matrix")).to_contain_text(model)
    address = page.url
    page.evaluate("mend()")
    assert address.endswith("/runs")
    expect(settled(page).locator("h1")).to_have_text("Runs")
    page.go_back()
    expect(page.locator("#matrix")).to_be_visible()


def test_a_download_a_pressed_link_a_scrolled_table_and_selected_text_outlast_a_redraw(page, store):
    grid = go(page, "/matrix").locator(".grid")
    link = grid.get_by_role("link", name="net_050")
    link.scroll_into_view_if_needed()
    link.evaluate("link => getSelection().selectAllChildren(link)")
    with slow_redraw(page, store) as model, page.expect_download() as download:
        page.get_by_role("button", name="CSV").dispatch_event("click")
    assert "net_109" in download.value.path().read_text()
    expect(grid).to_contain_text(model)
    expect(link).to_be_in_viewport()
    assert page.evaluate("getSelection().toString()") == "net_050"

    page.locator("nav").get_by_role("link", name="Runs").hover()
    page.mouse.down()
    with slow_redraw(page, store):
        pass
    page.mouse.up()
    assert settled(page).url.endswith("/runs")


def test_an_opened_list_of_more_stays_open_and_a_waiting_page_says_that_it_is_old(page, store):
    more = go(page, "/compare").locator("details", has_text="net_019")
    more.locator("summary").click()
    # A tab in the background waits, whatever the store does.
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    model = write_a_regression(store)
    notice = page.get_by_text("An update follows.")
    wait_until(lambda: page.evaluate("window.poll()") or notice.count())
    assert not page.get_by_text(model).count()

    page.evaluate("delete document.hidden")
    poll_until_it_follows(page)
    expect(settled(page).get_by_role("link", name=model)).to_be_visible()
    expect(more.get_by_role("link", name="net_019")).to_be_visible()
    expect(notice).to_have_count(0)


def test_filters_a_line_and_a_typed_name_survive_a_trip_through_other_pages(page):
    choose(go(page, "/matrix"), "Pipeline", "fused")
    line = page.get_by_role("combobox", name="History").input_value()
    go(page, f"{page.url}&line={line}").locator(SEARCH).fill("net_000")
    click(page, "Runs", "nav")  # It takes along the text, which no link knows of yet.
    chosen = {"pipeline": "fused", "line": line, "name": "net_000"}
    assert parameters(page) == chosen

    click(click(page, "Matrix", "nav"), "mismatch", "#matrix")
    click(page, "this model over builds")
    choose(page, "Pipeline", "default")  # Here it names a job.
    click(click(page, "Passes", "nav"), "Fuse", "#passes")
    click(page, "Overview", "nav").locator('a[href^="/regression"]').first.click()
    assert parameters(click(settled(page), "Matrix", "nav")) == chosen

    # Nor does the pipeline of a job become a filter.
    go(page, f"/job?model=net_000&build={label(2)}&pipeline=fused&target=llvm")
    assert parameters(click(page, "Matrix", "nav")) == {}


def test_paging_one_table_leaves_the_others_alone(page):
    choose(go(page, "/matrix?other-page=3"), "Rows", "2")
    assert parameters(page) == {"other-page": "3", "matrix-page": "2"}
    last = row(page, "matrix").first.inner_text()
    expect(row(go(page, "/matrix?matrix-page=9"), "matrix").first).to_have_text(last)
    assert parameters(choose(page, "Pipeline", "fused")) == {"pipeline": "fused"}


def test_a_phone_keeps_the_outcomes_of_one_regression_apart(page):
    page.set_viewport_size(PHONE)
    text = go(page, "/compare").locator("#regressions").inner_text()
    page.set_viewport_size(LAPTOP)
    assert re.search(r"→ error\s+\w+ → error", text), text


def test_a_typed_name_is_found_or_the_page_says_why_not(page):
    box = go(page, "/model").locator('input[data-name="model"]')

    def enter(text):
        box.fill(text)
        box.press("Enter")
        return settled(page)

    expect(enter(" zoo.NET 042").locator("h1")).to_have_text("net_042")
    assert not page.get_by_role("alert").count()
    expect(enter("nit").get_by_role("alert")).to_contain_text("Model: Nothing matches “nit”.")
    expect(enter("net 10").get_by_role("alert")).to_contain_text("11 names match “net 10”")
    expect(click(page, "net_104", ".doubt").locator("h1")).to_have_text("net_104")
    expect(box).to_have_value("net_104")
