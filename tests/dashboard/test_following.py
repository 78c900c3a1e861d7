"""What following a store may cost, and what the drawings of a page share."""

import gc
import time
import weakref

import pytest

from tests.support.records import add_history, add_result
from zoowatch.dashboard import following
from zoowatch.dashboard.visit import Source
from zoowatch.zoo.history import History
from zoowatch.zoo.reports.overview import state_of
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope


@pytest.fixture
def drawing(tmp_path):
    store = Store.create(tmp_path / "results.duckdb")
    for at, letter in enumerate("PM"):
        add_result(store, "conv", at, letter, " fused", {"pipeline": "fused"})
    add_history(store, conv="PE", relu="PE")
    source = Source("zoowatch", store.path, store.path)
    return following.Drawing(source, following.stamp_of(source))


def test_a_page_that_took_three_seconds_of_cpu_rests_for_twelve(drawing):
    drawing.cpu_before = time.process_time() - 3
    drawing.end()
    assert drawing.rests_until - time.monotonic() == pytest.approx(12, abs=1)


def test_a_filter_does_not_read_the_history_again(drawing, monkeypatch):
    scope = Scope(pipeline="fused")
    (expected,) = History(Store(drawing.source.store), scope).regressions()
    assert len(following.history_of(drawing, Scope()).regressions()) == 2
    monkeypatch.delattr(trends, "turning_points")
    (found,) = following.history_of(drawing, scope).regressions()
    assert (found.id, found.kind, found.models) == (expected.id, "mismatch", ["conv"])


def test_an_outdated_history_goes_with_all_that_was_worked_out_from_it(drawing):
    history = following.history_of(drawing, Scope())
    assert state_of(history, history.lines[0]) is state_of(history, history.lines[0])
    outdated = weakref.ref(history)
    del history
    following.history_of(following.Drawing(drawing.source, "a later stamp"), Scope())
    gc.collect()
    assert outdated() is None


def test_a_drawing_that_a_click_has_overtaken_reads_no_further(drawing, monkeypatch):
    class Overtaken(BaseException):
        pass

    class Context:
        def yield_check(self):
            raise Overtaken

    history = following.history_of(drawing, Scope())
    with monkeypatch.context() as patched, pytest.raises(Overtaken):
        patched.setattr(following, "get_script_run_ctx", lambda suppress_warning: Context())
        history.regressions()
    assert len(history.regressions()) == 2
