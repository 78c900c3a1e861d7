"""What `compare` makes of two builds, on stores of made-up results."""

import sys

from tests.support.records import add_commit, add_history, add_result, label, timing_ends
from tests.support.two_compilers import Batch
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.history.lookup import regressions_named
from zoowatch.zoo.records.timings import COMPILE, Timing
from zoowatch.zoo.reports.content import report_of
from zoowatch.zoo.reports.diff_results import DiffResult
from zoowatch.zoo.reports.entries import entry_in
from zoowatch.zoo.reports.markdown import in_full
from zoowatch.zoo.reports.sections import Topic, sections_of
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope


def compared(store, old, new, scope=None):
    store.ingest()
    history = History(store, scope)
    return compare(history, history.builds[label(old)], history.builds[label(new)])


def test_a_diff_shows_the_regression_that_the_history_has(store):
    add_history(store, early="PEEP", late="PPEE")
    in_the_history = {each.id: each.models for each in History(store).regressions()}
    in_the_diff = compared(store, 0, 2).regressions
    assert {each.id: each.models for each in in_the_diff} == in_the_history
    assert all(each.is_open and not each.fixes for each in in_the_diff)


def test_two_builds_in_any_order_have_a_regression_with_an_id_that_leads_back_to_it(store):
    add_history(store, a="EP")
    (backwards,) = compared(store, 1, 0).regressions
    (named,) = regressions_named(History(store), backwards.id)
    assert (named.id, named.onset.span) == (backwards.id, (label(1), label(0)))


def test_a_diff_says_nothing_of_the_timings_of_jobs_that_it_does_not_hold(store):
    stages = [{"name": "codegen", "wall_ms": 100.0, "cpu_ms": 100.0}]
    for index in range(2):
        add_commit(store, index, index - 1, index)
        for model in ("timed", "other"):
            add_result(store, model, index, "P", stages=stages)
    ends = timing_ends(0, 1)
    timing = Timing(
        COMPILE, "timed", None, **ends, status="same", ratio=1, low=0.98, high=1.02,
        detectable=1.05, rounds=9, old_value=100, new_value=100, passes=[], affected=["timed"],
    )  # fmt: skip
    store.put({"timings": [vars(timing)]})
    assert "1 other measurement" in compared(store, 0, 1, Scope(model="timed")).timing_notes[0]
    assert compared(store, 0, 1, Scope(model="other")).timing_notes == []


def test_the_terminal_and_markdown_print_the_same_sections(project, store):
    add_history(store, broken="PE", too="PE", fine="PP")
    operators = {"broken": ["Pad"], "too": ["Pad"], "fine": ["Add"]}
    store.put({"models": [{"id": name, "operators": operators[name]} for name in operators]})
    comparison = compared(store, 0, 1)
    entry = entry_in(comparison, comparison.regressions[0])
    terminal = project.zoowatch("diff", label(0), label(1), expect=1).stdout
    facts = [each for each in sections_of(entry) if each.lines and each.topic is not Topic.FAILURE]
    topics = [Topic.MODELS, Topic.PASS, Topic.HINTS, Topic.MESSAGE, Topic.ID]
    assert [section.topic for section in facts] == topics
    for section in facts:
        assert section.lines[0][0] in terminal and section.lines[0][0] in in_full(entry)


def calls_to_report(path, jobs):
    """How many Python functions run for the diff and report of jobs that each fail in their way."""
    batch = Batch()
    for index in range(2):
        add_commit(batch, index, index - 1, index)
    for number in range(jobs):
        model = f"m{number}"
        word = str(number).translate(str.maketrans("0123456789", "abcdefghij"))
        batch.put({"models": [{"id": model, "operators": ["Add", f"Op{number % 10}"]}]})
        add_result(batch, model, 0, "P")
        add_result(batch, model, 1, "PE"[number % 2], message=f"Fault {word}")
    store = Store.create(path)
    store.put(batch.tables)
    comparison = compared(store, 0, 1)

    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        assert len(DiffResult.of(comparison).regressions) == jobs // 2
        assert len(report_of(comparison).regressions) == jobs // 2
    finally:
        sys.setprofile(None)
    return len(calls)


def test_the_work_grows_with_the_jobs_and_not_with_regressions_times_jobs(tmp_path):
    few, many = (calls_to_report(tmp_path / f"{jobs}.duckdb", jobs) for jobs in (100, 400))
    assert many < 4.5 * few
