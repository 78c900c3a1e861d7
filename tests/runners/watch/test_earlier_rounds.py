"""What the rounds in a store of format 3 have reported is not new."""

import gzip

import pytest

from tests.support.kept_stores import FOLDER
from tests.support.listener import listening
from zoowatch.runners.watch.earlier_rounds import adopt_earlier_rounds
from zoowatch.runners.watch.news import news_of_round
from zoowatch.runners.watch.outbox import Outbox
from zoowatch.runners.watch.webhooks import Webhook, call_webhooks
from zoowatch.zoo.analysis.reported import match_records, records_to_open
from zoowatch.zoo.history import History
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.watching import stored_records


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "results.duckdb"
    path.write_bytes(gzip.decompress((FOLDER / "003.duckdb.gz").read_bytes()))
    return Store.open(path)


def adopted(store):
    history = History(store)
    last = history.rounds[-1]
    found = history.regressions_watched(last)
    for _ in range(2):  # As after a kill.
        adopt_earlier_rounds(store, found, history.rounds)
    records = stored_records(store, last.follows)
    zoo = [member.incident.case for each in found for member in each.members]
    return history, found, records, records_to_open(found, records, found, zoo, last.follows)


def test_their_regression_is_not_new_and_goes_only_to_a_webhook_that_lacks_it(store):
    history, found, records, new = adopted(store)
    assert ([record.model for record in records], new) == (["relu"], [])
    with listening() as told, listening() as untold:
        webhooks = [Webhook("team", "json", told.url), Webhook("other", "json", untold.url)]
        last = history.rounds[-1]
        outbox = Outbox(store, last.follows)
        outbox.put(news_of_round(history, match_records(records, found), history.rounds), last.head)
        assert call_webhooks(outbox, webhooks) == []
    assert (told.received, [event["event"] for event in untold.received]) == ([], ["regression"])


def test_one_that_they_missed_is_new(store):
    with store.writing() as connection:
        connection.execute("DELETE FROM raw.searches; DELETE FROM raw.format_3_notices")
    _, _, records, new = adopted(store)
    assert (records, [record.model for record in new]) == ([], ["relu"])


def test_their_failures_know_which_passes_ran_before(store):
    history = History(store)
    (regression,) = history.regressions()
    before = regression.change.new.passes_before
    assert before and "Rewrite" not in before
