"""A clock that is days slow or fast for one night changes no verdict."""

import contextlib
import time
from datetime import datetime, timedelta
from unittest import mock

import pytest

from tests.support.records import add_history, add_result, label
from zoowatch.runners.watch import schedule
from zoowatch.zoo.records.timings import COMPILE, Timing
from zoowatch.zoo.store import latency, queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import export_results, import_results
from zoowatch.zoo.store.outbox import Delivery, put_deliveries, stored_deliveries


@contextlib.contextmanager
def clock_off_by(days):
    right = time.time_ns
    with mock.patch.object(time, "time_ns", lambda: right() + days * 86_400 * 10**9):
        yield


@pytest.mark.parametrize("days", [-2, 2])
def test_rounds_keep_their_order(nights, days):
    nights.round(0)
    nights.commit("Relu fuse")
    with clock_off_by(days):
        nights.round(1)
    second = nights.commit("Abs fuse")
    report = nights.round(1)
    assert [entry["models"] for entry in report["regressions"]] == [["abs"]]
    assert not report["fixes"] and nights.run("report")[1]["new"].endswith(second)
    assert nights.calls == ["regression", "regression"]


def test_the_job_and_the_timing_that_the_store_got_last_are_the_latest(project):
    store = add_history(Store.create(project.store), a="PP")
    old, new = queries.stored_builds(store)
    for off_by, version, status in [(2, "first", "slower"), (-2, "second", "same")]:
        with clock_off_by(off_by):
            add_result(store, "a", 1, "P", version=version, message=version)
            timing = Timing(
                COMPILE, "a", None, old.label, new.label, old.id, new.id, status=status, ratio=1,
                low=1, high=1, detectable=1, rounds=9, old_value=1, new_value=1, passes=[],
                affected=["a"],
            )  # fmt: skip
            store.put({"timings": [vars(timing)]})
            store.ingest()
    query = f"SELECT message FROM results WHERE latest AND build = '{label(1)}'"
    assert queries.user_query(store, query)[1] == [("second",)]
    assert [timing.status for timing in latency.timings_among(store, [old, new])] == ["same"]


def test_the_later_row_wins_in_the_spool_and_in_an_import(tmp_path):
    ours, theirs = (Store.create(tmp_path / name) for name in ("ours", "theirs"))

    def copy(source, to):
        source.ingest()
        export_results(source, tmp_path / "export", [], share=False)
        import_results(to, tmp_path / "export")

    put_deliveries(ours, [Delivery("a", "team", "unconfirmed")])
    copy(ours, theirs)
    put_deliveries(theirs, [Delivery("a", "team", "failed")])
    with clock_off_by(-2):
        put_deliveries(theirs, [Delivery("a", "team", "confirmed")])
        theirs.ingest()
    copy(ours, theirs)
    copy(theirs, ours)
    assert [delivery.state for delivery in stored_deliveries(ours)] == ["confirmed"]


def test_a_round_with_a_fast_clock_does_not_put_off_the_next():
    def say(text):
        raise InterruptedError(text)

    with pytest.raises(InterruptedError) as said:
        schedule.keep_schedule("@hourly", datetime.now() + timedelta(days=9), None, say)
    due = datetime.strptime(str(said.value), "The next round is at %Y-%m-%d %H:%M:%S.")
    assert due <= datetime.now() + timedelta(hours=1)
