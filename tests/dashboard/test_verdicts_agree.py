"""The Overview, Compare and Regression pages against the JSON of `report` and `diff`."""

import pytest

from tests.support.drawn_pages import drawn
from tests.support.records import add_commit, add_history, add_result, label
from zoowatch.zoo.store.database import Store

STORIES = {
    "fine": "PPP",
    "broken_before": "PEE",
    "broken": "PPF",
    "never_right": "UUM",
    "never_supported": "VVV",
    "mended": "MMP",
}


def output(digest, value):
    summary = {"name": "y", "digest": digest, "sample": [value], "whole": True}
    return [summary | {"tolerance": 0.5, "error": value}]


@pytest.fixture
def store(project):
    store = add_history(Store.create(project.store), **STORIES)
    for at, (digest, value) in enumerate([("a", 0.0), ("a", 0.0), ("b", 0.25)]):
        add_result(store, "moving", at, "P", outputs=output(digest, value), score=1 - value)
        tokens = {"phase": "prefill", "same": 4, "near_ties": 1, "other": 0}
        add_result(store, "steady", at, "P", outputs=output("a", 0.0), tokens=tokens)
    store.ingest()
    return store


def models_in(page, table):
    return [row["Models"] for row in page.csv(table)]


def models_of(groups):
    return [", ".join(group["models"]) for group in groups]


def test_the_overview_says_what_report_says(project, store):
    report, page = project.json("report"), drawn(project.store, "/")
    new, older = report["regressions"], report["still_open"]
    (banner,) = page.banners
    assert f"✖ {len(new + older)} open regressions, {len(new)} new" in banner
    outcomes = dict(report["outcomes"])
    assert f"{outcomes.pop('pass')} of {sum(report['outcomes'].values())} jobs pass" in banner
    for outcome, jobs in outcomes.items():
        opened = drawn(project.store, page.link(f"{jobs} {outcome}"))
        assert len(opened.rows("matrix")) == jobs

    assert models_of(new + older) == ["broken", "never_right", "broken_before"]
    assert models_in(page, "regressions") == ["broken", "broken_before"]
    assert models_in(page, "never-worked") == ["never_right", "never_supported"]
    assert models_in(page, "ended") == models_of(report["fixes"]) == ["mended"]
    standing = drawn(project.store, page.link("never_supported"))
    assert [row["Model"] for row in standing.csv("matrix")] == ["never_supported"]


@pytest.mark.parametrize("problem", [None, "make failed"])
def test_the_overview_has_no_verdict_where_report_has_none(project, store, problem):
    add_commit(store, 3, 2, 3, problem=problem)
    if not problem:
        add_result(store, "fine", 3, "P")
    store.ingest()
    report, page = project.json("report"), drawn(project.store, "/")
    (banner,) = page.banners
    assert report["verdict"] == "none" and f"? {report['summary']}" in banner
    assert f"{0 if problem else 1} of 8 jobs pass? {report['untested']} untested" in banner
    assert "3 open regressions from before" in banner and "nothing new" not in banner
    assert models_in(page, "never-worked") == ["never_right", "never_supported"]
    untested = drawn(project.store, page.link(f"{report['untested']} untested"))
    assert len(untested.rows("matrix")) == report["untested"]


def test_compare_says_what_diff_says(project, store):
    diff = project.json("diff", label(1), label(2), expect=1)
    address = f"/compare?old={label(1)}&new={label(2)}"
    page = drawn(project.store, address)
    assert page.banners[0].startswith(
        f"✖ {len(diff['regressions'])} regressions in {diff['paired']} jobs · 1 fix ·"
    )
    listed = models_in(page, "regressions") + models_in(page, "worse")
    assert listed == models_of(diff["regressions"]) == ["broken", "never_right"]
    assert models_in(page, "fixes") == models_of(diff["fixes"]) == ["mended"]
    (moved,), (score,) = diff["moved"], diff["scores"]
    assert [(row["Model"], row["Moved by"]) for row in page.csv("moved")] == [
        (moved["model"], moved["moved"])
    ]
    assert page.rows("scores") == [["moving", "default", f"{score['old']:g}", f"{score['new']:g}"]]
    assert f"bit-identical in {diff['identical']} of {diff['paired']} jobs" in page.text
    assert [row[2] for row in page.rows("tokens")] == ["4 of 5"] * len(diff["tokens"]) != []

    searched = drawn(project.store, f"{address}&name=Never+Right")
    assert searched.banners == page.banners and "only 1 of 8 models" in searched.text
    assert set(searched.files) == {"worse.csv"}


def test_outputs_are_counted_among_the_jobs_that_have_run(project, store):
    add_commit(store, 3, 2, 3)
    add_result(store, "moving", 3, "P", outputs=output("a", 0.0))
    add_result(store, "steady", 3, "P", outputs=output("a", 0.0))
    add_result(store, "fine", 3, "?")
    store.ingest()
    page = drawn(project.store, f"/compare?old={label(2)}&new={label(3)}")
    printed = project.zoowatch("diff", label(2), label(3), expect=3).stdout
    for text in (page.text, printed):
        assert "moved in 1 of 2 jobs" in text and "bit-identical in 1 of 2 jobs" in text


def test_a_partly_fixed_regression_lists_what_still_fails_first(project):
    add_history(Store.create(project.store), a_mended="PEP", b_broken="PEE")
    (entry,) = project.json("report")["still_open"]
    page = drawn(project.store, f"/regression?id={entry['id']}")
    assert [row["Model"] for row in page.csv("models")] == ["b_broken", "a_mended"]
    assert "Partly ended" in page.facts() and "Ended" not in page.facts()


def test_a_partly_fixed_regression_is_told_by_what_it_did_and_by_what_still_fails(project):
    store = Store.create(project.store)
    add_history(store, broke="PPMP", mended="UMMP", never="UMMM")
    report = project.json("report")
    titles = {entry["models"][0]: entry["title"] for entry in report["fixes"]}
    assert "broke 1 model" in titles["broke"] and "uncovered a mismatch" in titles["mended"]
    assert "Still failing: `never` (id" in project.zoowatch("report").stdout
    page = drawn(project.store, "/")
    assert models_in(page, "never-worked") == ["mended, never"]
    assert "regressions.csv" not in page.files


def test_a_broken_or_half_run_build_is_no_base_and_no_failure(project, store):
    add_commit(store, 3, 2, 3, problem="make failed")
    add_commit(store, 4, 3, 4)
    add_result(store, "fine", 4, "?")
    add_result(store, "broken", 4, "F")
    store.ingest()
    assert drawn(project.store, "/compare").facts()["Old"].startswith(label(2)[:19])
    failing = drawn(project.store, "/matrix?show=failing+on+the+latest")
    assert [row["Model"] for row in failing.csv("matrix")] == ["broken"]


def test_a_regressions_page_says_what_its_entry_says(project, store):
    entry = project.json("report")["regressions"][0]
    page = drawn(project.store, f"/regression?id={entry['id']}")
    assert entry["title"] in page.text and entry["message"] in page.code
    assert page.facts()["Pass"].startswith(entry["pass"])
    assert [row["Model"] for row in page.csv("models")] == entry["models"]
