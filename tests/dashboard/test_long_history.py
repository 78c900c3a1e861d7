"""The dashboard in a real browser, on a made-up store with two compilers and 60 commits."""

import os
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
from tests.support.project import Project
from tests.support.records import commit, label
from tests.support.two_compilers import LAST, NESTED_RUNS, two_compilers
from zoowatch.dashboard.frame import VIEWS

pytestmark = pytest.mark.browser

JOB = f"/job?model=net0&build={label(LAST)}&pipeline=fused&target=llvm"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return two_compilers(tmp_path_factory.mktemp("store") / "results.duckdb")


@pytest.fixture(scope="module")
def opened(store, tmp_path_factory):
    with (
        serving(Project(tmp_path_factory.mktemp("project")), "--store", store.path) as server,
        chromium() as browser,
        open_page(browser, server.url, color_scheme="dark") as page,
    ):
        yield page


@pytest.fixture
def page(opened):
    opened.set_viewport_size(LAPTOP)
    return opened


def column(page, table, number):
    return page.locator(f"table#{table} tbody td:nth-child({number})")


def is_on_top(locator):
    """Whether its middle is on the screen, and nothing covers it."""
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        const there = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return element.contains(there);
    }""")


def test_the_first_screen_has_the_state_the_chart_and_the_worst_rows(page):
    acme, zeta = go(page, "/").get_by_role("status").all()
    # One came with the last sweep, though a search has since placed it two commits earlier.
    expect(acme).to_contain_text("✖ 5 open regressions, 1 new")
    expect(acme).to_contain_text("10 of 20 jobs pass≠ 7 mismatch! 1 error∅ 2 unsupported⚠ 2 pass")
    expect(zeta).to_contain_text("✓ No open regression")
    worse = ["≠ Wrong answers", "! Error", "⚠ Type check fails", "Δ Compile time 1.60×"]
    for table, kinds in [
        ("regressions", [*worse, "Δ Memory 1.32×"]),
        ("never-worked", ["∅ Unsupported"]),
        ("ended", ["! Error", "⚠ Type check fails", "Δ Memory 0.76×"]),
    ]:
        expect(page.locator(f"#{table} .what .badge")).to_have_text(kinds)
    expect(row(page, "regressions")).to_contain_text(
        ["Wrong answers", "new", "fused", "Fuse", "7", commit(57)[:7], "PR 157"]
    )
    expect(row(page, "ended").nth(1)).to_have_text(f"fixed in {commit(25)[:7]}")
    for part in (acme, page.locator(".bars"), row(page, "regressions", 4).first):
        expect(part).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("The loaded compiler takes 27 MiB more")).to_have_count(1)

    page.locator(".bars a").last.click()
    assert parameters(settled(page)) == {"old": label(56), "new": label(LAST)}  # both are sweeps


def test_a_choice_survives_the_poll_and_one_press_on_back_undoes_it(page, store):
    click(go(page, "/?frontend=onnx"), "Compare")
    pinned = {"frontend": "onnx", "old": label(56), "new": label(LAST)}
    assert parameters(page) == pinned
    for older in (55, 54, 53):
        page.wait_for_function("Boolean(window.poll)")
        os.utime(store.path)  # So that the poll asks for the whole page.
        box = page.get_by_role("combobox", name="Old build")
        box.evaluate(
            """(box, value) => {
                poll();
                box.value = value;
                box.dispatchEvent(new Event("change", { bubbles: true }));
                poll();
            }""",
            label(older),
        )
        expect(settled(page).locator("table.facts")).to_contain_text(f"Change {older}")
        assert parameters(page) == pinned | {"old": label(older)}
    for older in (54, 55, 56):
        page.go_back()
        expect(page.locator("table.facts")).to_contain_text(f"Change {older}")
        expect(box).to_have_value(label(older))
    page.go_back()
    expect(page.locator("#regressions")).to_be_visible()
    assert parameters(page) == {"frontend": "onnx"}


def test_a_build_is_never_green_against_itself(page):
    go(page, f"/compare?old={label(3)}&new={label(3)}")
    expect(page.get_by_role("status")).to_have_text(
        "– Nothing to compare: both sides are one build."
    )


def test_no_choice_on_the_model_page_makes_it_stale(page):
    go(page, f"/model?model=conv&line=acme+commits&pipeline=fused&target=llvm&until={label(50)}")
    for box, value in [("History", "zeta releases"), ("Pipeline", "basic"), ("Model", "lstm")]:
        assert not choose(page, box, value).get_by_text("stale").count()
    expect(row(page, "history").nth(1)).to_have_text("∅ unsupported")


def test_the_filters_choose_the_compiler(page):
    go(page, "/matrix?pipeline=basic")
    expect(row(page, "matrix")).to_have_text(["alexnet basic", *["✓ pass"] * 3])
    expect(row(click(page, "Model", "nav"), "history").first).to_have_text("zeta@1.2")
    expect(go(page, "/?pipeline=basic").get_by_role("status")).to_contain_text("zeta@1.2")
    expect(row(go(page, "/model?compiler=acme"), "history").first).to_contain_text("acme@git")
    expect(row(choose(page, "Compiler", "zeta"), "history").first).to_have_text("zeta@1.2")


def test_two_rows_with_one_signature_open_their_own_pages(page):
    for title, after in [("Memory 0.76×", "76"), ("Memory 1.32×", "132")]:
        click(go(page, "/"), title)
        expect(page.locator("h1")).to_contain_text(title)
        expect(row(page, "timings")).to_contain_text(["The typical model", "100", after])


def test_a_slowdown_keeps_the_filters_and_says_which_figure_they_do_not_narrow(page):
    go(page, "/?pipeline=fused")
    expect(row(page, "regressions", 3).first).to_contain_text("of the whole zoo, unfiltered")
    click(page, "Compile time 1.60×")
    expect(column(page, "models", 3)).to_have_text(["fused"] * 7)
    expect(row(page, "shares")).to_contain_text(["Lower", "+60.0"])
    assert parameters(click(page, "Matrix")) == {"pipeline": "fused"}


def test_a_wrong_answer_has_its_pipeline_and_its_ir_diff_under_a_short_commit_id(page):
    address = click(go(page, "/"), "Wrong answers").url
    go(page, address.replace(commit(57), commit(57)[:10]))
    expect(page.get_by_text("Only the pipeline fused: the same 7 models pass")).to_be_visible()
    expect(page.get_by_text("The IR first differs after x.Fuse")).to_be_visible()
    expect(page.locator("code", has_text="-y = relu(x)")).to_contain_text("+y = abs(x)")
    go(page, JOB.replace(commit(LAST), commit(LAST)[:7]) + f"&against={label(56)[:19]}")
    expect(page.get_by_role("combobox", name="Beside")).to_have_value(label(56))
    assert not page.get_by_text("stale").count()


def test_compare_tells_the_pipeline_and_the_outcomes_and_opens_its_list(page):
    go(page, f"/compare?old={label(56)[:19]}&new={label(LAST)[:19]}")
    expect(row(page, "regressions")).to_contain_text(["Wrong answers", "fused", "pass → mismatch"])
    expect(page.get_by_role("link", name="net6")).to_be_hidden()
    page.get_by_text("and 3 more").click()
    expect(click(page, "net6").locator("h1")).to_contain_text("net6 on acme")


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
@pytest.mark.parametrize("address", ["/matrix?builds=50", "/model?model=pad"])
def test_fifty_builds_start_at_the_newest_with_names_pinned_and_warnings_shown(page, address, size):
    go(page, "/runs").set_viewport_size(size)
    cells = go(page, address).locator(".grid tbody tr", has_text="pad").first.locator("td")
    cells.first.evaluate("cell => cell.scrollIntoView({ block: 'center' })")
    expect(cells).to_have_count(51)
    expect(cells.last).to_have_text("⚠")
    assert is_on_top(cells.first) and is_on_top(cells.last)
    page.locator(".grid").evaluate("box => { box.scrollIntoView(); box.scrollTo(-1e5, 1e5) }")
    assert is_on_top(page.locator(".grid th").nth(1))


def test_passes_counts_each_build_alone_and_leaves_empty_cells_dark(page):
    cells = row(go(page, "/passes?builds=40"), "type-checks")
    expect(cells.last).to_have_text("2")
    expect(cells.nth(1)).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(cells.first).to_have_css("background-color", "rgb(14, 17, 23)")
    expect(click(page, "Tidy").get_by_text("Tidy never made the IR ill-formed")).to_be_visible()


def test_the_scoreboard_takes_the_newest_of_each_compiler(page):
    go(page, "/scoreboard?pipeline=default")
    expect(row(page, "totals")).to_contain_text([label(LAST)[:19], "9 of 10", "3.24"])
    expect(row(page, "scoreboard")).to_have_text(["conv default", "1.62 ms 3.24×", "0.5 ms 1.00×"])


def test_a_timeline_of_thousands_of_runs_is_labelled_and_opens_a_level_at_a_time(page):
    go(page, "/job?model=alexnet&build=zeta@1.2&pipeline=default&target=cpu&against=nothing")
    expect(page.get_by_text(f"{NESTED_RUNS:,} pass runs.")).to_be_visible()
    assert page.locator(".block").count() < 400
    expect(page.locator(".block span", has_text="Slow")).to_be_visible()
    expect(row(page, "passes")).to_have_text(["Tidy", "300.00", "3,000"])
    click(page, "phase2", ".timeline")
    expect(page.get_by_text("The whole job › phase2")).to_be_visible()
    expect(row(page, "passes")).to_have_text(["Tidy", "100.00", "1,000"])


def test_a_phone_shows_the_navigation_and_the_outcomes_and_no_page_is_too_wide(page):
    page.set_viewport_size(PHONE)
    regression = go(page, "/").get_by_role("link", name="Wrong answers").get_attribute("href")
    assert all(map(is_on_top, page.locator("nav a").all()))
    assert page.locator(".boxes").first.bounding_box()["height"] < 100
    expect(page.get_by_role("status").first).to_be_in_viewport(ratio=1)
    listed = [f"/{name}" for name in VIEWS if name not in ("overview", "regression", "job")]
    for address in ["/", *listed, JOB, regression]:
        main = go(page, address).get_by_test_id("stMain")
        assert main.evaluate("main => main.scrollWidth") <= PHONE["width"], address
    outcome = page.locator("#models").get_by_role("link", name=re.compile("mismatch")).first
    box = outcome.bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
